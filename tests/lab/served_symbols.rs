//! Real debuggers and stack walkers as clients of `serve`. Each has an empty home and that one server.

use std::io::{BufRead, BufReader};
use std::process::Child;

use serde_json::Value;

use crate::common::served::Served;
use crate::common::{Ran, Sandbox, demo_stack, marked_line};
use crate::workshop;

const TOKEN: &str = "open-sesame";

const ISOLATE: &str = "export HOME=$(mktemp -d -p $PWD) no_proxy=127.0.0.1 NO_PROXY=127.0.0.1; export TMPDIR=$HOME
    unset _NT_SYMBOL_PATH ${!XDG_@} ${!DEBUGINFOD_@}";

fn client(lab: &Sandbox, script: &str) -> Ran {
    lab.try_shell(&format!("{ISOLATE}\n{script}"))
}

fn with_password(server: &Served) -> String {
    server.url.replace("://", &format!("://anyone:{TOKEN}@"))
}

/// Only the store has the symbols: those of libgnu.so in a debug file, and the others' in the binaries.
fn linux_store() -> Sandbox {
    let lab = workshop();
    lab.shell(
        "bash -e linux.sh
         objcopy --only-keep-debug build/libgnu.so build/libgnu.so.debug
         strip build/libgnu.so; objcopy --add-gnu-debuglink=build/libgnu.so.debug build/libgnu.so
         postlink archive --store s --originals build; mv build out-of-reach",
    );
    lab
}

#[test]
fn gdb_shows_source_lines_of_stripped_libraries_under_gdbserver() {
    let lab = linux_store();
    lab.write("headers", format!("Authorization: Bearer {TOKEN}\n"));
    let commands = "target remote | gdbserver --once stdio device/host\nbreak main\ncontinue\nbreak add
        continue\nbacktrace 2\nprint gnu_total\ncontinue\nbacktrace 2\nkill";
    lab.write("commands", commands);
    let gdb = |variables: String| {
        let options = "-nx -batch -iex 'set debuginfod enabled on' -iex 'set breakpoint pending off'";
        client(&lab, &format!("{variables} timeout 100 gdb {options} device/host -x commands"))
    };
    let (open, guarded) = (lab.serve("--store s"), lab.serve_with_token("--store s", TOKEN));
    let source = lab.text("plugin.c");
    let (add, work) = (marked_line(&source, "add"), marked_line(&source, "work"));
    for variables in [
        format!("DEBUGINFOD_URLS={}", open.url),
        format!("DEBUGINFOD_URLS={} DEBUGINFOD_HEADERS_FILE=$PWD/headers", guarded.url),
        format!("DEBUGINFOD_URLS={}", with_password(&guarded)),
    ] {
        let ran = gdb(variables).exits(0).says("$1 = 42").says("/* step: add */");
        for name in ["gnu", "lld"] {
            let frames = format!(r"#0  add \(.*\) at plugin.c:{add}\n#1 .* in {name}_work \(.*\) at plugin.c:{work}");
            assert!(regex::Regex::new(&frames).unwrap().is_match(&ran.out), "{name}: {ran}");
        }
    }
    gdb(format!("DEBUGINFOD_URLS={}", guarded.url)).never_says("plugin.c").says("\"main\" not defined");
}

#[test]
fn debuginfod_find_gets_each_part_and_never_a_stripped_binary_for_dwarf() {
    let lab = linux_store();
    lab.shell(
        "gcc -shared -fPIC -DNAME=bare plugin.c -Wl,--build-id -o libbare.so
         strip -g out-of-reach/liblld.so -o liblld.so
         postlink archive --store s --originals libbare.so liblld.so",
    );
    let server = lab.serve("--store s");
    let find = |part: &str, binary: &str, expected: &str| {
        client(
            &lab,
            &format!("cmp {expected} $(DEBUGINFOD_URLS={} debuginfod-find {part} {binary}) </dev/null", server.url),
        )
    };
    find("debuginfo", "device/libgnu.so", "out-of-reach/libgnu.so.debug").exits(0);
    find("executable", "device/libgnu.so", "out-of-reach/libgnu.so").exits(0);
    find("debuginfo", "device/liblld.so", "out-of-reach/liblld.so").exits(0);
    find("executable", "./libbare.so", "libbare.so").exits(0);
    find("debuginfo", "./libbare.so", "libbare.so").says("No such file");
}

/// It is killed when it is dropped.
struct Samply(Child);

impl Drop for Samply {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// What samply says is at the start of `sharpen`, which filter.map has at 0x1020.
fn samply_frame(lab: &Sandbox, options: &str) -> Value {
    lab.write("profile.json", "{}");
    let script = format!("{ISOLATE}\nexec $LAB/samply/bin/samply load profile.json --no-open {options} 2>&1");
    let mut samply = Samply(lab.command("bash", "-ec").arg(script).spawn().unwrap());
    let mut lines = BufReader::new(samply.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| Some(line.split_once("symbolServer=")?.1.to_owned())).unwrap();
    let address = percent_encoding::percent_decode_str(address.trim()).decode_utf8().unwrap();
    let question = r#"{"memoryMap":[["filter.pdb","ACFEEFF0E5E3E5FB4C4C44205044422E1"]],"stacks":[[[0,4128]]]}"#;
    let ran = client(lab, &format!("curl -sS -m 100 --data '{question}' {address}/symbolicate/v5")).exits(0);
    ran.first()["stacks"][0][0].clone()
}

#[test]
fn samply_reads_the_pdb_and_the_sym_file() {
    let lab = Sandbox::demo();
    lab.shell("postlink archive --store s --originals bin; rm -r bin");
    let (open, guarded) = (lab.serve("--store s"), lab.serve_with_token("--store s", TOKEN));
    for option in ["--windows-symbol-server", "--breakpad-symbol-server"] {
        for url in [open.url.clone(), with_password(&guarded)] {
            let frame = samply_frame(&lab, &format!("{option} {url}/symbols"));
            assert!(frame["function"].as_str().is_some_and(|name| name.starts_with("sharpen")), "{option}: {frame}");
            assert!(frame["file"].as_str().unwrap().ends_with("filter.c"), "{option}: {frame}");
        }
        assert_eq!(samply_frame(&lab, &format!("{option} {}/symbols", guarded.url))["function"], Value::Null);
    }
}

/// The demo's dump was made under Wine and has no debug ids, so this takes the redirect too.
#[test]
fn minidump_stackwalk_gives_the_demos_stack() {
    let lab = Sandbox::demo();
    lab.shell("postlink archive --store s bin; rm -r bin");
    let (open, guarded) = (lab.serve("--store s"), lab.serve_with_token("--store s", TOKEN));
    for url in [open.url.clone(), with_password(&guarded)] {
        let stackwalk = "$LAB/clients/bin/minidump-stackwalk --json crashes/viewer.dmp";
        let ran = client(&lab, &format!("{stackwalk} --symbols-url {url}/symbols")).exits(0);
        let report: Value = serde_json::from_str(&ran.out).unwrap();
        let mut stack = Vec::new();
        for frame in report["crashing_thread"]["frames"].as_array().unwrap() {
            for call in frame["inlines"].as_array().into_iter().flatten().chain([frame]) {
                let text = |field: &str| call[field].as_str().unwrap_or("?");
                let function = text("function").split('(').next().unwrap();
                stack.push(format!("{function} {}:{}", text("file").rsplit('\\').next().unwrap(), call["line"]));
            }
        }
        assert!(stack.starts_with(&demo_stack()), "{stack:?}\n{}{}", open.log(), guarded.log());
    }
}
