//! `cargo postlink`: builds, and then runs the step on what Cargo linked.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use cargo_metadata::{Artifact, Message, Metadata, MetadataCommand, Package, PackageId, TargetKind};
use clap::Parser;
use walkdir::WalkDir;

use super::console::exit_with_usage;
use super::step::{self, Run};
use super::{CommandError, Console, Context, Global, execute};
use crate::files::{self, FileError};
use crate::model::error::{InFile, Result};
use crate::pipeline::Outcome;
use crate::settings::Settings;

const HELP: &str = "\
Builds, then checks and archives what Cargo linked.

Usage: cargo postlink [cargo build options] [-- postlink run options]

Settings come from [package.metadata.postlink], [workspace.metadata.postlink] and postlink.toml,
in that order. An optimised build is archived with its package's version as the release label,
unless the settings have `version-label = false`. Labelled builds are pruned only by name.
";

#[derive(Parser)]
#[command(name = "cargo postlink --")]
struct StepArguments {
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    global: Global,
}

/// Binaries with one label and the same settings. They are checked together, so that their overlaps show.
struct Group<'a> {
    /// The first of their packages.
    package: &'a Package,
    label: Option<String>,
    binaries: Vec<PathBuf>,
}

fn manifest_path(build_options: &[OsString]) -> Option<PathBuf> {
    let mut options = build_options.iter();
    while let Some(option) = options.next() {
        if option == "--manifest-path" {
            return options.next().map(PathBuf::from);
        }
        if let Some(path) = option.to_string_lossy().strip_prefix("--manifest-path=") {
            return Some(path.into());
        }
    }
    None
}

fn metadata(build_options: &[OsString]) -> Result<Metadata> {
    let mut command = MetadataCommand::new();
    if let Some(path) = manifest_path(build_options) {
        command.manifest_path(path);
    }
    Ok(command.no_deps().exec().map_err(CommandError::CargoMetadata)?)
}

fn build(options: &[OsString]) -> Result<Vec<Artifact>> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(["build", "--message-format=json-render-diagnostics"])
        .args(options)
        .stdout(Stdio::piped())
        .spawn()
        .map_err(CommandError::CannotRunCargo)?;
    let mut artifacts = Vec::new();
    if let Some(output) = cargo.stdout.take() {
        for message in Message::parse_stream(BufReader::new(output)) {
            if let Ok(Message::CompilerArtifact(artifact)) = message {
                artifacts.push(artifact);
            }
        }
    }
    if !cargo.wait().map_err(CommandError::CannotRunCargo)?.success() {
        return Err(CommandError::BuildFailed.into());
    }
    Ok(artifacts)
}

/// An artifact's executables and libraries, without its PDBs and import libraries.
fn binaries(artifact: &Artifact) -> Vec<PathBuf> {
    use TargetKind::{Bin, CDyLib, DyLib, Example};
    if !artifact.target.kind.iter().any(|kind| matches!(kind, Bin | CDyLib | DyLib | Example)) {
        return Vec::new();
    }
    let here = std::env::current_dir().unwrap_or_default();
    let mut binaries = Vec::new();
    for path in &artifact.filenames {
        if matches!(path.extension(), Some("dll" | "so")) || artifact.executable.as_ref() == Some(path) {
            let path = path.as_std_path();
            binaries.push(path.strip_prefix(&here).unwrap_or(path).to_owned());
        }
    }
    binaries
}

fn groups<'a>(workspace: &'a Metadata, artifacts: &[Artifact]) -> Vec<Group<'a>> {
    let mut groups: BTreeMap<(Option<String>, Option<&PackageId>), Group<'a>> = BTreeMap::new();
    for artifact in artifacts {
        let Some(package) = workspace.packages.iter().find(|package| package.id == artifact.package_id) else {
            continue;
        };
        let label = (!artifact.profile.debug_assertions).then(|| package.version.to_string());
        let own_settings = package.metadata.get("postlink").map(|_| &package.id);
        for binary in binaries(artifact) {
            let new_group = Group { package, label: label.clone(), binaries: Vec::new() };
            groups.entry((label.clone(), own_settings)).or_insert(new_group).binaries.push(binary);
        }
    }
    groups.into_values().collect()
}

fn settings(global: &Global, workspace: &Metadata, group: &Group<'_>) -> Result<Settings> {
    let root = workspace.workspace_root.as_std_path();
    let of_workspace = Settings::from_cargo_metadata(&workspace.workspace_metadata, &root.join("Cargo.toml"))?;
    let of_file = global.read_settings(root)?;
    let of_package = Settings::from_cargo_metadata(&group.package.metadata, group.package.manifest_path.as_std_path())?;
    let mut settings = of_package.over(of_workspace.over(of_file));
    if settings.version_label != Some(false) {
        settings.release = settings.release.or(group.label.clone());
    }
    Ok(settings)
}

/// Cargo's own copy of a DLL, which the next build would put back over a rebased one.
fn cargo_copy_of(dll: &Path) -> Option<PathBuf> {
    let (name, bytes) = (dll.file_name()?, fs::read(dll).ok()?);
    let folders = ["deps", "build"].map(|folder| dll.with_file_name(folder));
    let entries = folders.into_iter().flat_map(|folder| WalkDir::new(folder).follow_links(true).sort_by_file_name());
    let mut namesakes = entries.flatten().filter(|entry| entry.file_name() == name).map(|entry| entry.into_path());
    namesakes.find(|path| fs::read(path).is_ok_and(|copy| copy == bytes))
}

fn update_copy(dll: &Path, copy: &Path) -> Result<()> {
    let read = |path: &Path| fs::read(path).map_err(FileError::System).in_file(path);
    let bytes = read(dll)?;
    if read(copy)? != bytes {
        files::replace(copy, &bytes).map_err(CommandError::CannotUpdateCargoCopy).in_file(copy)?;
    }
    Ok(())
}

fn run_on(binaries: &[PathBuf], run: &Run, context: &Context<'_>) -> Result<Outcome> {
    let dlls = binaries.iter().filter(|path| files::has_extension(path, "dll"));
    let copies: Vec<_> = dlls.filter_map(|dll| Some((dll, cargo_copy_of(dll)?))).collect();
    let outcome = run.run_on(binaries, context)?;
    for (dll, copy) in copies {
        update_copy(dll, &copy)?;
    }
    Ok(outcome)
}

fn build_and_run(build_options: &[OsString], arguments: &StepArguments, console: &Console) -> Result<()> {
    let workspace = metadata(build_options)?;
    let mut all = Outcome::default();
    let mut last_context = None;
    for mut group in groups(&workspace, &build(build_options)?) {
        let context = Context::new(&arguments.global, console, settings(&arguments.global, &workspace, &group)?)?;
        group.binaries.sort();
        all.append(run_on(&group.binaries, &arguments.run, &context)?);
        last_context = Some(context);
    }
    step::print(&last_context.ok_or(CommandError::NothingLinked)?, &all)
}

/// `words` are the arguments after the program's name. Cargo puts `postlink` first.
pub(super) fn main(words: Vec<OsString>) -> ExitCode {
    let mut words = words.into_iter().peekable();
    words.next_if(|word| word == "postlink");
    let build_options: Vec<OsString> = words.by_ref().take_while(|word| word != "--").collect();
    // The paths are not known until the build has ended, so `.` stands in for them.
    let words = ["cargo postlink --".into(), ".".into()].into_iter().chain(words);
    let arguments = StepArguments::try_parse_from(words).unwrap_or_else(|error| exit_with_usage(&error));
    execute(&arguments.global, |console| {
        for option in &build_options {
            let answer = match option.to_str() {
                Some("-h" | "--help") => HELP,
                Some("-V" | "--version") => concat!("cargo-postlink ", env!("CARGO_PKG_VERSION"), "\n"),
                _ => continue,
            };
            console.print(answer);
            return Ok(());
        }
        build_and_run(&build_options, &arguments, console)
    })
}
