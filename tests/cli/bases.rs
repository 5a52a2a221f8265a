//! Plans and the base file.

use crate::common::{POSTLINK, Sandbox, hex, in_repository, pe};

fn base(sandbox: &Sandbox, dll: &str) -> u32 {
    pe::get(&sandbox.read(dll), pe::BASE)
}

#[test]
fn bases_follow_the_alphabet_and_proposing_writes_nothing() {
    let demo = Sandbox::demo();
    let before = demo.files("");
    demo.run("bases bin").exits(0).says("-> 0x65000000");
    demo.run("rebase bin --dry-run").exits(0).says("Would move 3 DLLs");
    demo.run("run --rebase --dry-run bin").exits(1);
    assert!(demo.files("") == before);
    demo.run("rebase bin").exits(0);
    let bases = ["codec.dll", "filter.dll", "render.dll", "viewer.exe"].map(|name| base(&demo, &format!("bin/{name}")));
    assert_eq!(bases, [0x6000_0000, 0x6100_0000, 0x6500_0000, 0x40_0000]);
}

#[test]
fn hand_edits_and_comments_survive() {
    let demo = Sandbox::demo();
    let mine = b"; r\xe9serv\xe9\r\nCODEC\t0x20000000  ; by hand\r\n\r\nabsent 0x61000000 0x100000\r\n";
    demo.write("bases.txt", mine);
    demo.run("rebase bin").exits(0);
    assert!(demo.read("bases.txt").starts_with(mine));
    assert_eq!([base(&demo, "bin/codec.dll"), base(&demo, "bin/filter.dll")], [0x2000_0000, 0x6110_0000]);
}

#[test]
fn a_bad_line_is_named_and_nothing_moves() {
    let demo = Sandbox::demo();
    for (text, message) in [
        ("\ncodec 60000000\n", "line 2"),
        ("codec 0x60000000\nCodec 0x61000000\n", "already on line 1"),
        ("<<<<<<< HEAD\n", "line 1"),
        ("codec 0x60000000 0x20000\nfilter 0x60010000 0x10000\n", "lines 1 and 2"),
    ] {
        demo.write("bases.txt", text);
        demo.run("rebase bin").exits(2).says("bases.txt").says(message);
        assert_eq!(base(&demo, "bin/render.dll"), 0x1000_0000);
    }
}

#[test]
fn locked_only_reads_the_base_file() {
    let demo = Sandbox::demo();
    demo.run("bases --write bin/codec.dll bin/render.dll").exits(0);
    demo.edit("bin/render.dll", |image| pe::set(image, pe::IMAGE_SIZE, &0x20000_u32.to_le_bytes()));
    let before = demo.read("bases.txt");
    demo.run("rebase --locked bin").exits(1).says("has no slot").says("outgrown").says("Rebased 1 DLL, 2 refused");
    assert_eq!(demo.read("bases.txt"), before);
}

#[test]
fn a_lone_dll_is_compared_with_the_base_file() {
    let demo = Sandbox::demo();
    let verdicts =
        || ["PL2001", "PL2002", "PL2003"].map(|code| demo.json("check bin/codec.dll").verdict("codec.dll", code));
    assert_eq!(verdicts(), ["not-applicable", "pass", "not-applicable"]);
    demo.run("rebase bin").exits(0);
    assert_eq!(verdicts(), ["pass"; 3]);
    demo.run("rebase bin/codec.dll --base 0x61000000").exits(0);
    assert_eq!(verdicts(), ["fail error", "pass", "fail warning"]);
    demo.run("rebase bin/codec.dll --base 0x70000000").exits(0);
    assert_eq!(verdicts(), ["pass", "fail warning", "fail warning"]);
}

#[test]
fn copies_share_a_slot_and_namesakes_do_not() {
    let demo = Sandbox::demo();
    demo.copy("bin/codec.dll", "set/a/codec.dll");
    demo.copy("bin/codec.dll", "set/b/codec.dll");
    assert_eq!(demo.json("check set").verdict("codec.dll", "PL2001"), "pass");
    demo.copy("bin/filter.dll", "set/c/codec.dll");
    for folder in ["a", "c", "b", "a"] {
        demo.run(&format!("rebase set/{folder}/codec.dll")).exits(0);
    }
    let bases = ["a", "b", "c"].map(|folder| base(&demo, &format!("set/{folder}/codec.dll")));
    assert_eq!(bases, [0x6000_0000, 0x6000_0000, 0x6001_0000]);
}

#[test]
fn a_set_that_cannot_fit_changes_no_file() {
    let demo = Sandbox::demo();
    demo.edit("bin/render.dll", |image| pe::set(image, pe::IMAGE_SIZE, &0x6000_0000_u32.to_le_bytes()));
    let before = demo.files("");
    demo.run("rebase bin").exits(2).says("no room for render.dll");
    assert!(demo.files("") == before);
}

#[test]
fn sixteen_processes_share_one_base_file() {
    let demo = Sandbox::demo();
    let dlls: Vec<String> = (0..16).map(|number| format!("out/acme{number}.dll")).collect();
    dlls.iter().for_each(|dll| demo.copy("bin/codec.dll", dll));
    let start = |dll: &String| demo.command(POSTLINK, &format!("rebase {dll}")).spawn().unwrap();
    for child in dlls.iter().map(start).collect::<Vec<_>>() {
        crate::common::Ran::from(String::new(), child.wait_with_output().unwrap()).exits(0);
    }
    let mut bases: Vec<u32> = dlls.iter().map(|dll| base(&demo, dll)).collect();
    bases.sort_unstable();
    assert_eq!(bases, (0..16).map(|slot| 0x6000_0000 + slot * 0x10000).collect::<Vec<_>>());
    demo.run("rebase --locked out").exits(0).says("16 already in place");
}

#[test]
fn a_base_file_of_format_1_still_holds() {
    let demo = Sandbox::demo();
    demo.copy(in_repository("tests/data/format-1/bases.txt"), "bases.txt");
    let moved = demo.json("rebase --locked bin").exits(0).list("rebased");
    assert_eq!(
        moved.iter().map(|dll| hex(&dll["new_base"])).collect::<Vec<_>>(),
        [0x6000_0000, 0x6100_0000, 0x6500_0000]
    );
}

#[test]
fn a_dll_that_only_a_link_can_move_is_told_its_base() {
    let demo = Sandbox::demo();
    demo.edit("bin/render.dll", |image| pe::set(image, pe::CHARACTERISTICS, &[3]));
    demo.run("rebase bin").exits(1).says("/BASE at its planned base, 0x65000000");
    demo.edit("bin/render.dll", |image| pe::set(image, pe::BASE, &0x6500_0000_u32.to_le_bytes()));
    demo.run("rebase --locked bin").exits(0);
    demo.run("check bin --base-file bsaes.txt").says("no such base file");
}
