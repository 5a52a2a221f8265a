//! Links, permissions, pipes, signals and full disks.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::common::{POSTLINK, Ran, Sandbox};

#[test]
fn a_rebase_keeps_permissions_follows_a_symbolic_link_and_breaks_a_hard_one() {
    let demo = Sandbox::demo();
    let original = demo.read("bin/codec.dll");
    fs::set_permissions(demo.path("bin/codec.dll"), fs::Permissions::from_mode(0o751)).unwrap();
    symlink("bin/codec.dll", demo.path("codec.dll")).unwrap();
    fs::hard_link(demo.path("bin/codec.dll"), demo.path("cached")).unwrap();
    demo.run("rebase codec.dll").exits(0);
    assert!(
        demo.path("codec.dll").is_symlink()
            && demo.read("bin/codec.dll") != original
            && demo.read("cached") == original
    );
    assert_eq!(fs::metadata(demo.path("codec.dll")).unwrap().permissions().mode() & 0o777, 0o751);
}

/// A limit on the size of files makes writes fail half-way, as a full disk does.
#[test]
fn a_write_that_fails_at_any_point_loses_nothing() {
    let demo = Sandbox::demo();
    demo.run("bases --write bin").exits(0);
    let before = demo.files("bin");
    for kibibytes in 0..2 {
        let ran = demo.try_shell(&format!("ulimit -f {kibibytes}; postlink run --rebase bin"));
        ran.exits(2).says("left unchanged").says("what it held is unchanged");
        assert!(demo.files("bin") == before);
        demo.run("store verify").exits(0);
    }
    demo.remove("bases.txt");
    demo.try_shell("ulimit -f 0; postlink rebase bin").exits(2).says("no DLL was moved");
}

#[test]
fn a_store_that_cannot_be_written_is_an_error_and_the_check_still_runs() {
    let demo = Sandbox::demo();
    demo.write("store", "a file");
    demo.run("run bin --store store").exits(2).says("cannot write to the store").says("PL2001");
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_one_is_an_error() {
    let demo = Sandbox::demo();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Ran::of(demo.command(POSTLINK, "check bin/viewer.exe").stdout(writer)).exits(0).err, "");
    if cfg!(target_os = "linux") {
        demo.try_shell("postlink check bin >/dev/full").exits(2).says("cannot write the output");
    }
}

#[test]
fn a_link_loop_is_noted_and_passed_over() {
    let demo = Sandbox::demo();
    symlink("..", demo.path("bin/up")).unwrap();
    symlink("self", demo.path("bin/self")).unwrap();
    demo.run("run --rebase bin").exits(0).says("loop").says("Archived 4 modules");
}

#[test]
fn a_huge_file_is_refused_without_being_read() {
    let demo = Sandbox::demo();
    for (file, command) in [("bin/codec.map", "check"), ("crashes/event.txt", "resolve --in bin/viewer.exe")] {
        fs::File::options().write(true).open(demo.path(file)).unwrap().set_len(5 << 30).unwrap();
        let script = format!("ulimit -v 1000000 -t 10; postlink {command} {file} --jobs 1");
        demo.try_shell(&script).exits(2).says("larger than the limit");
    }
}

/// Holds the base file's lock, which stops a rebase after it has read the DLLs.
fn paused_rebase(demo: &Sandbox) -> (fs::File, std::process::Child) {
    use std::io::BufRead;
    let lock = fs::File::create(demo.path("bases.txt.lock")).unwrap();
    lock.lock().unwrap();
    let mut child = demo.command(POSTLINK, "rebase bin missing.dll").spawn().unwrap();
    // The missing file is reported once all inputs are read.
    std::io::BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    (lock, child)
}

#[test]
fn ctrl_c_says_that_nothing_is_lost() {
    let demo = Sandbox::demo();
    let (_lock, child) = paused_rebase(&demo);
    demo.shell(&format!("kill -INT {}", child.id()));
    Ran::from(String::new(), child.wait_with_output().unwrap()).exits(130).says("interrupted");
}

#[test]
fn a_dll_that_is_linked_again_meanwhile_is_not_overwritten() {
    let demo = Sandbox::demo();
    let (lock, child) = paused_rebase(&demo);
    demo.copy("bin/filter.dll", "bin/codec.dll");
    let relinked = demo.read("bin/codec.dll");
    drop(lock);
    Ran::from(String::new(), child.wait_with_output().unwrap()).exits(2).says("another program changed it");
    assert_eq!(demo.read("bin/codec.dll"), relinked);
}

#[test]
fn another_systems_store_is_not_made_here() {
    for store in [r"\\server\symbols", r"C:\symbols", "C:/symbols", "~/symbols"] {
        let demo = Sandbox::demo();
        demo.write("postlink.toml", format!("store = '{store}'"));
        demo.run("check bin/viewer.exe").exits(0);
        demo.run("archive bin").exits(2).says("is no place on this system");
    }
}
