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

/// Has the kernel kill postlink at an exact point: when its first file is written, and not yet renamed.
#[cfg(target_os = "linux")]
mod killed_inside_a_write {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_ulong, sock_filter, sock_fprog};

    use super::{POSTLINK, Sandbox};
    use crate::store::unfinished_files;

    /// Makes `fsync` fatal to the calling process, with a seccomp filter, and turns its core dump off.
    #[allow(unsafe_code)]
    fn die_at_fsync() -> std::io::Result<()> {
        let step =
            |code: u32, k: u32, skip_if_false: u8| sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
        let mut steps = [
            step(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(libc::seccomp_data, nr) as u32, 0),
            step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_fsync as u32, 1),
            step(BPF_RET | BPF_K, libc::SECCOMP_RET_TRAP, 0),
            step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
        ];
        let filter = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        let [off, on]: [c_ulong; 2] = [0, 1];
        // SAFETY: each pointer is to a value that outlives its call.
        let installed = unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &no_core) == 0
                && libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, off, off, off) == 0
                && libc::prctl(libc::PR_SET_SECCOMP, c_ulong::from(libc::SECCOMP_MODE_FILTER), &filter) == 0
        };
        if installed { Ok(()) } else { Err(std::io::Error::last_os_error()) }
    }

    #[allow(unsafe_code)]
    fn kill(demo: &Sandbox, arguments: &str) {
        let mut command = demo.command(POSTLINK, arguments);
        // SAFETY: the function makes only system calls, which are allowed between fork and exec.
        unsafe { command.pre_exec(die_at_fsync) };
        assert_eq!(command.output().unwrap().status.signal(), Some(libc::SIGSYS));
    }

    #[test]
    fn of_a_database_or_of_its_note_the_store_is_sound() {
        let demo = Sandbox::demo();
        let builds = |options| demo.json(&format!("store list --store s {options}")).exits(0).list("builds").len();
        kill(&demo, "archive bin/filter.dll --store s");
        assert_eq!(unfinished_files(&demo, "s"), 1);
        demo.run("store verify --store s").exits(0).says("Verified 0 databases");
        demo.run("archive bin/filter.dll --store s").exits(0);

        // The database is there now, so the first file to be written is the label's note.
        kill(&demo, "archive bin/filter.dll --store s --release 1");
        assert_eq!(unfinished_files(&demo, "s"), 2);
        demo.run("store verify --store s").exits(0).says("Verified 1 database");
        assert_eq!([builds(""), builds("--release 1")], [1, 0]);
        demo.run("archive bin/filter.dll --store s --release 1").exits(0);
        assert_eq!([builds(""), builds("--release 1")], [1, 1]);
    }

    #[test]
    fn of_a_dll_the_dll_is_as_it_was() {
        let demo = Sandbox::demo();
        let original = demo.read("bin/codec.dll");
        kill(&demo, "rebase bin/codec.dll --base 0x61000000");
        assert!(demo.read("bin/codec.dll") == original);
        demo.run("rebase bin/codec.dll --base 0x61000000").exits(0);
        assert!(demo.read("bin/codec.dll") != original);
        assert_eq!(unfinished_files(&demo, "bin"), 0);
    }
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

/// Every stream starts a page, and has its counts and sizes at its start.
#[test]
#[cfg(target_os = "linux")]
fn no_count_in_a_pdb_is_believed() {
    const PAGE: usize = 4096;
    let demo = Sandbox::demo();
    let pdb = demo.read("bin/filter.pdb");
    let is_count = |at: &usize| (1..0x2000).contains(&u32::from_le_bytes(*pdb[*at..].first_chunk().unwrap()));
    let places: Vec<usize> = (0..pdb.len()).step_by(4).filter(|at| at % PAGE < 64).filter(is_count).collect();
    assert!(places.len() > 50, "{places:?}");
    for at in places {
        demo.write(format!("damaged/{at}.pdb"), [&pdb[..at], &i32::MAX.to_le_bytes(), &pdb[at + 4..]].concat());
    }
    let each = r#"postlink resolve --jobs 2 --in "$pdb" --rva 0x1060 || [ $? -le 2 ] || exit 9"#;
    let ran = demo.shell(&format!("ulimit -v 1000000; for pdb in damaged/*; do {each}; done"));
    ran.says("is damaged").says("filter.c").never_says("allocat");
}
