//! Real gdb, and gdbserver on a pipe.

use crate::common::{Ran, Sandbox, manual, marked_line};
use crate::workshop;

const CONNECT: &str = "target remote | gdbserver --once stdio device/host";

fn built() -> Sandbox {
    let lab = workshop();
    lab.shell("bash -e linux.sh; postlink gdb --script >extension.py");
    lab
}

fn session(lab: &Sandbox, commands: &str) -> Ran {
    let start = "set debuginfod enabled off\nset auto-solib-add off\nset confirm off\nsource extension.py";
    lab.write("commands", format!("{start}\n{commands}\n"));
    lab.shell("timeout 100 gdb -nx -batch build/host -x commands")
}

#[test]
fn breakpoints_lines_and_globals_work_in_stripped_libraries() {
    let lab = built();
    let load = format!("add-shared-symbol-files all {}:build", lab.path("device").display());
    let stop = "continue\nbacktrace 2\nprint";
    let ran = session(
        &lab,
        &format!(
            "{CONNECT}\nbreak main\nbreak opened\ncontinue\nadd-shared-symbol-files\n{load}\nbreak add
             {stop} gnu_total\n{stop} lld_total\n{stop} packed_total\ncontinue\n{load}\n{stop} late_total\nkill"
        ),
    );
    let source = lab.text("plugin.c");
    for (name, number) in ["gnu", "lld", "packed", "late"].into_iter().zip(1..) {
        let (add, work) = (marked_line(&source, "add"), marked_line(&source, "work"));
        let frames = format!(
            r"#0  add \(.*\) at plugin.c:{add}\n#1 .* in {name}_work \(.*\) at plugin.c:{work}\n\${number} = 42"
        );
        assert!(regex::Regex::new(&frames).unwrap().is_match(&ran.out), "{name}: {ran}");
    }
    ran.says("libgnu.so: no symbols").says("already loaded");
}

#[test]
fn a_restart_leaves_no_stale_copy() {
    let lab = built();
    let load = "add-shared-symbol-files build/libgnu.so";
    let count = "python print('copies', sum('build/libgnu' in o.filename for o in gdb.objfiles()))";
    let ran = session(
        &lab,
        &format!(
            "set disable-randomization off\nfile device/host\nsymbol-file build/host\nbreak main\nrun\n{load}\nrun\n{load}\n{count}
             break add\ncontinue\nprint gnu_total\nkill"
        ),
    );
    ran.says("copies 1").says("$1 = 42");
}

#[test]
fn a_file_of_another_build_is_refused_by_name() {
    let lab = built();
    lab.copy("build/liblld.so", "build/libgnu.so");
    let load = format!("add-shared-symbol-files all {}:build", lab.path("device").display());
    session(&lab, &format!("{CONNECT}\nbreak main\ncontinue\n{load}\nkill"))
        .says("refused: build/libgnu.so: its build id is");
}

#[test]
fn odd_paths_stay_paths() {
    let lab = built();
    let folder = "a \"b\" \\ $(c); shell touch forged";
    lab.copy("build", folder);
    lab.shell("device/host maps | sed \"s|$PWD/device/\\(.*\\)|/opt/my app/\\1 (deleted)|\" >maps.txt");
    lab.write("load", lab.run(&format!("gdb --maps maps.txt --path '/opt/my app:{folder}'")).exits(0).out);
    session(&lab, "source load\ninfo line gnu_work").says("Line 11 of");
    assert!(!lab.path("forged").exists());

    lab.copy("build", "line\nbreak");
    lab.run("gdb --maps maps.txt --path '/opt/my app:line\nbreak'")
        .exits(1)
        .says("control characters")
        .never_says("add-symbol-file");
}

/// qemu loads each library as a position-independent program, which then says where it is.
#[test]
fn addresses_are_right_for_arm_and_aarch64() {
    for (target, qemu) in [("armv7-linux-gnueabihf -marm", "qemu-arm"), ("aarch64-linux-gnu", "qemu-aarch64")] {
        let lab = workshop();
        lab.shell(&format!(
            "clang-19 --target={target} -g -O1 -fPIE -static-pie -nostdlib -fuse-ld=lld-19 -DNAME=arm where.c -o libarm.so
             {qemu} libarm.so >maps.txt 2>addresses"
        ));
        let command = lab.run("gdb --maps maps.txt --symbols .").exits(0).out;
        let bias = u64::from_str_radix(command.trim().rsplit("-o 0x").next().unwrap(), 16).unwrap();
        let symbols = lab.shell("llvm-nm-19 libarm.so").out;
        for (name, loaded) in ["arm_work", "arm_total"].iter().zip(lab.read("addresses").as_chunks().0) {
            let linked = symbols.lines().find(|row| row.ends_with(name)).unwrap().split(' ').next().unwrap();
            assert_eq!(bias + u64::from_str_radix(linked, 16).unwrap(), u64::from_le_bytes(*loaded), "{target} {name}");
        }
    }
}

#[test]
fn the_linux_page_shows_what_really_happens() {
    let lab = built();
    lab.shell("device/host maps | sed \"s|$PWD/device|/opt/app|\" >maps.txt; ! device/host crash 2>backtrace.txt");
    manual::follow("docs/linux.md", |command| lab.try_shell(command));
}
