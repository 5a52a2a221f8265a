//! Paths, quoting and open files as Windows has them.

use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::process::CommandExt;

use crate::common::{POSTLINK, Ran, Sandbox};

#[test]
fn drive_letters_backslashes_case_spaces_and_chinese() {
    let demo = Sandbox::demo();
    demo.copy("bin", "My 产品/Release");
    let root = demo.path("").display().to_string();
    assert_eq!(root.as_bytes()[1], b':');
    demo.run(&format!(r"run --rebase '{root}my 产品\RELEASE\*.DLL' --store '{root}符号 库'"))
        .exits(0)
        .says("Rebased 3");
    demo.run(r"resolve --store '.\符号 库\' CRASHES\Event.txt").exits(0).says("filter.c:5");
}

#[test]
fn the_quote_that_outdir_leaves_is_mended() {
    let demo = Sandbox::demo();
    demo.copy("bin", "out dir");
    let line = format!(r#"run "{}\" --rebase"#, demo.path("out dir").display());
    Ran::of(demo.command(POSTLINK, "").raw_arg(line)).exits(0).says("Rebased 3");
}

#[test]
fn a_dll_that_is_held_open_is_left_whole() {
    const SHARE_READ: u32 = 1;
    let demo = Sandbox::demo();
    let before = demo.files("bin");
    let held = std::fs::File::options().read(true).share_mode(SHARE_READ).open(demo.path("bin/codec.dll")).unwrap();
    demo.run("rebase bin/codec.dll").exits(2).says("close the program");
    assert!(demo.files("bin") == before);
    drop(held);
    demo.run("rebase bin/codec.dll").exits(0);
}
