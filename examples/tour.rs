//! `cargo run --example tour`: postlink's main job, on a copy of the product in examples/demo.

use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

/// Runs this same program with arguments, which makes it postlink.
fn show(folder: &Path, story: &str, arguments: &str, expected: i32) -> Result<(), Box<dyn Error>> {
    println!("\n# {story}\n$ postlink {arguments}");
    let status = Command::new(env::current_exe()?).args(arguments.split(' ')).current_dir(folder).status()?;
    match status.code() == Some(expected) {
        true => Ok(()),
        false => Err(format!("postlink {arguments} ended with {status}").into()),
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    if env::args_os().len() > 1 {
        return Ok(postlink::main());
    }
    let (demo, copy) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/demo"), tempfile::tempdir()?);
    let here = copy.path();
    for folder in ["bin", "crashes", "src"] {
        fs::create_dir(here.join(folder))?;
        for entry in fs::read_dir(demo.join(folder))? {
            let entry = entry?;
            fs::copy(entry.path(), here.join(folder).join(entry.file_name()))?;
        }
    }

    show(here, "Three DLLs were linked at one base address.", "check bin", 1)?;
    show(here, "Give each its own, and archive the symbols.", "run --rebase --release 1.0 --store symbols bin", 0)?;
    fs::remove_dir_all(here.join("bin"))?;
    let story = "The binaries, maps and PDBs are now deleted. A customer sends an Event Viewer entry.";
    show(here, story, "resolve --store symbols --source src crashes/event.txt", 0)?;
    show(here, "Another sends a minidump.", "resolve --store symbols crashes/viewer.dmp", 0)?;
    Ok(ExitCode::SUCCESS)
}
