//! A scratch folder to run postlink and other programs in.
#![allow(dead_code, reason = "each test program uses its own part of this")]

pub mod bucket;
pub mod manual;
pub mod schema;
pub mod served;
pub mod server;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const POSTLINK: &str = env!("CARGO_BIN_EXE_postlink");

pub fn in_repository(path: &str) -> PathBuf {
    // Under Wine this adds the drive.
    std::path::absolute(env!("CARGO_MANIFEST_DIR")).unwrap().join(path)
}

/// The number of the line that ends in `/* step: NAME */`.
pub fn marked_line(source: &str, name: &str) -> u64 {
    source.lines().position(|line| line.ends_with(&format!("step: {name} */"))).unwrap() as u64 + 1
}

/// The demo's crash as its sources have it: each function with its file and line, innermost first.
pub fn demo_stack() -> Vec<String> {
    let files = ["filter.c", "filter.c", "filter.c", "render.c", "render.c", "viewer.c"];
    let step = |(function, file)| {
        let source = fs::read_to_string(in_repository("examples/demo/src").join(file)).unwrap();
        format!("{function} {file}:{}", marked_line(&source, function))
    };
    ["weigh", "sharpen", "filter_row", "draw_row", "draw_frame", "start"].into_iter().zip(files).map(step).collect()
}

pub fn utf16(text: &str) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

/// With a no-break space at the start of each of `spaces`, as an editor saves it for "ANSI".
pub fn with_windows_1252_spaces(text: &str, spaces: &str) -> Vec<u8> {
    encoding_rs::WINDOWS_1252.encode(&text.replace(spaces, &spaces.replacen(' ', "\u{a0}", 1))).0.into_owned()
}

pub fn hex(value: &Value) -> u64 {
    u64::from_str_radix(&value.as_str().unwrap()[2..], 16).unwrap()
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    bucket: Option<bucket::Bucket>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), bucket: None }
    }

    /// With the demo's `bin`, `crashes` and `src`.
    pub fn demo() -> Self {
        let sandbox = Self::new();
        sandbox.copy(in_repository("examples/demo"), "");
        sandbox
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn read(&self, path: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(path)).unwrap()
    }

    pub fn text(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8(self.read(path)).unwrap()
    }

    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    pub fn edit(&self, path: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.read(path);
        change(&mut bytes);
        self.write(path, bytes);
    }

    pub fn remove(&self, path: impl AsRef<Path>) {
        let path = self.path(path);
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
    }

    /// Every file under a folder, by its path from there.
    pub fn files(&self, folder: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
        let root = self.path(folder);
        let entries = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
        files.map(|path| (path.strip_prefix(&root).unwrap().to_owned(), fs::read(path).unwrap())).collect()
    }

    pub fn copy(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        match self.path(&from).is_dir() {
            true => self.files(from).into_iter().for_each(|(path, bytes)| self.write(to.as_ref().join(path), bytes)),
            false => self.write(to, self.read(from)),
        }
    }

    /// Words are split at spaces, except inside 'single quotes'.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        let mut quoted = false;
        let words = arguments.split(|c| {
            quoted ^= c == '\'';
            c == ' ' && !quoted
        });
        command.args(words.filter(|word| !word.is_empty()).map(|word| word.replace('\'', "")));
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"POSTLINK_")) {
            command.env_remove(name);
        }
        // Neither the CI that runs the tests nor a checkout around the sandbox may give a build its commit.
        for name in ["GITHUB_SHA", "CI_COMMIT_SHA", "BUILD_SOURCEVERSION", "BITBUCKET_COMMIT", "GIT_COMMIT"] {
            command.env_remove(name);
        }
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        let ceilings = [self.folder.path().parent().unwrap().to_owned(), in_repository("")];
        command.env("GIT_CEILING_DIRECTORIES", std::env::join_paths(ceilings).unwrap());
        if let Some(bucket) = &self.bucket {
            bucket.set_variables(&mut command, &self.path("home"));
        }
        command.current_dir(self.folder.path()).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(POSTLINK, arguments))
    }

    /// Any output is held to the schema.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Ran {
        let ran = self.run(&format!("{arguments} --format json"));
        if !ran.out.is_empty() {
            let output = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("no JSON: {ran}"));
            assert_eq!(schema::departure(&schema::definition_for(arguments), &output), None, "{arguments}");
        }
        ran
    }

    pub fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(POSTLINK, arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        Ran::from(arguments.to_owned(), child.wait_with_output().unwrap())
    }

    /// Runs a bash script, with postlink on the PATH.
    pub fn try_shell(&self, script: &str) -> Ran {
        let path = format!("{}:{}", Path::new(POSTLINK).parent().unwrap().display(), std::env::var("PATH").unwrap());
        Ran::of(self.command("bash", "-ec").arg(script).env("PATH", path).env("REPOSITORY", in_repository("")))
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> Ran {
        self.try_shell(script).exits(0)
    }
}

#[derive(Debug)]
pub struct Ran {
    command: String,
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ended with {:?}\n{}\n{}", self.command, self.code, self.out, self.err)
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self::from(format!("{:?}", command.get_args().collect::<Vec<_>>()), output)
    }

    pub fn from(command: String, output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { command, code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected {code}, but {self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "expected {text:?}, but {self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.out.contains(text) && !self.err.contains(text), "did not expect {text:?}, but {self}");
        self
    }

    #[track_caller]
    pub fn list(&self, key: &str) -> Vec<Value> {
        let object: Value = serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("no JSON: {self}"));
        object[key].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn first(&self) -> Value {
        self.list("results").remove(0)
    }

    #[track_caller]
    pub fn finding(&self, file: &str, code: &str) -> Value {
        let is_it = |finding: &Value| finding["code"] == code && finding["file"].as_str().unwrap().ends_with(file);
        self.list("findings").into_iter().find(is_it).unwrap_or_else(|| panic!("no {code} for {file}: {self}"))
    }

    /// A rule's status, with the severity if there is one: `pass`, `fail warning`.
    #[track_caller]
    pub fn verdict(&self, file: &str, code: &str) -> String {
        let finding = self.finding(file, code);
        [&finding["status"], &finding["severity"]].iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Every frame of every result, as `function file:line`.
    #[track_caller]
    pub fn stack(&self) -> Vec<String> {
        let spell = |frame: Value| {
            let file = frame["file"].as_str().unwrap_or("?").rsplit(['/', '\\']).next().unwrap();
            format!("{} {file}:{}", frame["function"].as_str().unwrap(), frame["line"])
        };
        self.list("results").iter().flat_map(|result| result["frames"].as_array().unwrap().clone()).map(spell).collect()
    }
}

/// Offsets in a 32-bit PE file, from the PE specification.
pub mod pe {
    pub const TIMESTAMP: usize = 8;
    pub const CHARACTERISTICS: usize = 22;
    pub const LINKER: usize = 26;
    pub const BASE: usize = 52;
    pub const IMAGE_SIZE: usize = 80;
    pub const SUBSYSTEM: usize = 92;
    pub const DIRECTORIES: usize = 120;

    pub fn word(image: &[u8], at: usize) -> u32 {
        u32::from_le_bytes(*image[at..].first_chunk().unwrap())
    }

    pub fn get(image: &[u8], field: usize) -> u32 {
        word(image, word(image, 0x3c) as usize + field)
    }

    pub fn set(image: &mut [u8], field: usize, bytes: &[u8]) {
        let at = word(image, 0x3c) as usize + field;
        image[at..at + bytes.len()].copy_from_slice(bytes);
    }

    /// Where a data directory's contents lie in the file.
    pub fn directory(image: &[u8], index: usize) -> usize {
        let rva = get(image, DIRECTORIES + index * 8);
        let sections = (0..get(image, 6) as usize & 0xffff).map(|number| DIRECTORIES + 128 + number * 40);
        let section = sections.rev().find(|section| get(image, section + 12) <= rva).unwrap();
        (rva - get(image, section + 12) + get(image, section + 20)) as usize
    }
}
