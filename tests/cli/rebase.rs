//! Moving DLLs, and refusing to.

use std::fs;
use std::io::{BufRead, BufReader};

use crate::common::{POSTLINK, Ran, Sandbox, in_repository, pe};

#[test]
fn a_second_run_touches_nothing_and_the_way_back_restores_every_byte() {
    let demo = Sandbox::demo();
    let original = demo.read("bin/codec.dll");
    demo.run("rebase bin").exits(0);
    let times =
        || ["bin/codec.dll", "bases.txt"].map(|file| fs::metadata(demo.path(file)).unwrap().modified().unwrap());
    let before = times();
    demo.run("rebase bin").exits(0).says("3 already in place");
    assert_eq!(times(), before);
    assert_ne!(demo.read("bin/codec.dll"), original);
    demo.run("rebase bin/codec.dll --base 0x10000000").exits(0);
    assert_eq!(demo.read("bin/codec.dll"), original);
}

#[test]
fn the_map_from_the_old_base_still_resolves() {
    let demo = Sandbox::demo();
    demo.remove("bin/filter.pdb");
    demo.run("rebase bin").exits(0);
    assert_eq!(demo.json("resolve --in bin 0x61001060").exits(0).first()["symbol"], "_sharpen");
}

#[test]
fn what_cannot_be_moved_safely_is_left_untouched() {
    const RELOCATIONS: usize = 5;
    fn first_relocation(image: &mut [u8]) -> &mut [u8] {
        let table = pe::directory(image, RELOCATIONS);
        &mut image[table..]
    }
    type Change = fn(&mut Vec<u8>);
    let cases: [(Change, &str); 9] = [
        (|image| pe::set(image, pe::DIRECTORIES + 4 * 8, &[0, 4, 0, 0, 8]), "rebase before signing"),
        (|image| pe::set(image, pe::CHARACTERISTICS, &[3]), "/FIXED:NO"),
        (|image| pe::set(image, pe::DIRECTORIES + RELOCATIONS * 8, &[0; 8]), "no relocations"),
        (|image| pe::set(image, pe::SUBSYSTEM, &[1]), "driver"),
        (|image| pe::set(image, pe::CHARACTERISTICS, &[2, 1]), "EXE"),
        (|image| first_relocation(image)[9] = 0x90, "unknown type 9"),
        (|image| first_relocation(image)[2] = 0x70, "outside the file"),
        (|image| first_relocation(image).copy_within(8..10, 10), "overlap"),
        (|image| first_relocation(image)[4] = 3, "damaged"),
    ];
    for (change, reason) in cases {
        let demo = Sandbox::demo();
        demo.edit("bin/codec.dll", change);
        let before = demo.files("bin");
        assert_eq!(demo.json("rebase bin/codec.dll").exits(1).says(reason).list("rebased")[0]["action"], "refused");
        assert!(demo.files("bin") == before);
    }
}

#[test]
fn a_dll_that_others_are_bound_to_stays() {
    let demo = Sandbox::demo();
    demo.edit("bin/viewer.exe", |image| {
        let render_import = pe::directory(image, 1);
        image[render_import + 4] = 1;
    });
    demo.run("rebase bin").exits(1).says("rebase first, then bind").says("Rebased 2 DLLs, 1 refused");
}

#[test]
fn a_read_only_dll_stays() {
    let demo = Sandbox::demo();
    let mut permissions = fs::metadata(demo.path("bin/codec.dll")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(demo.path("bin/codec.dll"), permissions).unwrap();
    demo.run("rebase bin/codec.dll").exits(1).says("make it writable");
}

#[test]
fn a_kill_at_any_moment_leaves_each_dll_wholly_old_or_wholly_new() {
    let demo = Sandbox::demo();
    demo.edit("bin/codec.dll", |image| image.resize(1 << 20, 7));
    let old = demo.read("bin/codec.dll");
    let names: Vec<String> = (0..12).map(|number| format!("out/acme{number}.dll")).collect();
    let reset = || names.iter().for_each(|name| demo.write(name, &old));
    reset();
    let started = std::time::Instant::now();
    demo.run("rebase out").exits(0);
    let (whole_run, new) = (started.elapsed(), names.iter().map(|name| demo.read(name)).collect::<Vec<_>>());
    for step in 0..20 {
        reset();
        let mut child = demo.command(POSTLINK, "rebase out").spawn().unwrap();
        std::thread::sleep(whole_run * step / 20);
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(names.iter().zip(&new).all(|(name, new)| [&old, new].contains(&&demo.read(name))));
    }
    assert_eq!(demo.json("rebase out").exits(0).list("rebased").len(), names.len());
    assert_eq!(demo.files("out").len(), names.len());
}

#[test]
fn what_a_killed_rebase_left_is_named_and_then_removed() {
    let demo = Sandbox::demo();
    demo.write("bin/.postlink-tmp-a1B2c3", "MZ and no more");
    demo.run("check bin").says(".postlink-tmp-a1B2c3: passed over").says("delete it before you ship");
    demo.run("rebase --dry-run bin").exits(0);
    assert!(demo.path("bin/.postlink-tmp-a1B2c3").exists());
    demo.run("rebase bin/codec.dll").exits(0);
    assert!(!demo.path("bin/.postlink-tmp-a1B2c3").exists());
}

#[test]
fn a_long_wait_for_the_lock_is_told() {
    let demo = Sandbox::demo();
    let lock = fs::File::create(demo.path("bases.txt.lock")).unwrap();
    lock.lock().unwrap();
    let mut child = demo.command(POSTLINK, "rebase bin").spawn().unwrap();
    let mut said = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    assert!(said.contains("waiting for another postlink") && said.contains("bases.txt.lock"), "{said}");
    drop(lock);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_lock_file_that_cannot_be_opened_is_named() {
    let demo = Sandbox::demo();
    demo.write("blocked", "");
    demo.run("rebase --base-file blocked/bases.txt bin").exits(2).says("bases.txt.lock: cannot lock");
}

#[test]
fn parallel_runs_over_one_folder_all_succeed() {
    let alone = Sandbox::demo();
    alone.run("rebase bin").exits(0);
    for _ in 0..4 {
        let demo = Sandbox::demo();
        let commands = ["run --rebase bin", "archive bin", "rebase bin"].repeat(2);
        let children: Vec<_> = commands.iter().map(|line| demo.command(POSTLINK, line).spawn().unwrap()).collect();
        for (line, child) in commands.iter().zip(children) {
            Ran::from((*line).to_owned(), child.wait_with_output().unwrap()).exits(0);
        }
        assert!(demo.files("bin").into_values().eq(alone.files("bin").into_values()));
        assert_eq!(demo.json("store list").list("builds").len(), 4);
    }
}

#[test]
fn a_dll_finds_its_slot_whatever_its_name_and_folder_hold() {
    for path in [
        "bin/codec (x86).dll",
        "bin/codec (2) (x64, debug).dll",
        "bin/codec [old].dll",
        "bin/codec).dll",
        "bin/codec (pinned).dll",
        "Program Files (x86)/codec.dll",
        "out (old/codec.dll",
    ] {
        let demo = Sandbox::demo();
        demo.copy("bin/codec.dll", path);
        demo.run(&format!("rebase '{path}'")).exits(0);
        let planned = demo.text("bases.txt");
        let again = demo.json(&format!("rebase --locked '{path}'")).exits(0);
        assert_eq!(again.list("rebased")[0]["action"], "unchanged", "{path}");
        assert_eq!(demo.text("bases.txt"), planned);
    }
}

#[test]
fn a_64_bit_dll_that_is_not_large_address_aware_stays_under_2_gib() {
    const LARGE_ADDRESS_AWARE: u8 = 0x20;
    let sandbox = Sandbox::new();
    for name in ["large.dll", "small.dll"] {
        sandbox.copy(in_repository("tests/data/seeds/x86_64.dll"), format!("bin/{name}"));
    }
    let forget = |image: &mut Vec<u8>| {
        let characteristics = pe::get(image, pe::CHARACTERISTICS) as u8;
        pe::set(image, pe::CHARACTERISTICS, &[characteristics & !LARGE_ADDRESS_AWARE]);
    };
    let base = |name: &str| {
        let image = sandbox.read(format!("bin/{name}"));
        u64::from(pe::get(&image, pe::BASE)) << 32 | u64::from(pe::get(&image, pe::BASE - 4))
    };
    sandbox.edit("bin/small.dll", forget);
    sandbox.run("rebase bin").exits(0);
    assert_eq!([base("large.dll"), base("small.dll")], [0x1_6300_0000, 0x6600_0000]);
    sandbox.run("rebase bin/small.dll --base 0x170000000").says("/LARGEADDRESSAWARE:NO");
    assert_eq!(base("small.dll"), 0x6600_0000);

    // A slot that was planned for an earlier link is given up.
    sandbox.edit("bin/large.dll", forget);
    sandbox.run("rebase bin").exits(0);
    assert_eq!(base("large.dll"), 0x6300_0000);
}
