//! `store compact`, and what the other commands do with deltas. The expected answers are what the inputs were made to say.

use std::fmt::Write;

use serde_json::Value;

use crate::common::bucket::{confine, in_folder_and_bucket};
use crate::common::{POSTLINK, Ran, Sandbox, in_repository};

in_folder_and_bucket!(
    it_only_lists_until_yes_and_then_every_answer_stays,
    a_labelled_build_stays_complete_unless_all_its_labels_are_named,
    prune_keeps_a_keyframe_while_it_is_needed,
    a_lost_keyframe_is_named_with_its_builds_and_archiving_repairs_it,
    archiving_again_makes_a_build_whole_with_all_its_labels,
    a_copy_brings_the_keyframe,
    a_store_of_format_2_opens_whole,
    a_served_store_gives_deltas_and_cannot_be_compacted,
);

const FUNCTIONS: u32 = 400;

/// A function's name, which is the same in all builds of one `program`.
fn function(program: u32, number: u32) -> String {
    let scrambled = |salt: u64| (u64::from(program << 16 | number) + salt).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 8;
    format!("f{:x}{:x}{:x}", scrambled(1), scrambled(1 << 40), scrambled(1 << 50))
}

/// Archives a Breakpad file of `m.dll`, in which only the line of the first function tells the build.
fn archive_program(demo: &Sandbox, program: u32, build: u32, options: &str) -> Ran {
    let mut text =
        format!("MODULE windows x86 {build:032X}1 m.pdb\nINFO CODE_ID {build:08X}100000 m.dll\nFILE 0 m.c\n");
    for number in 0..FUNCTIONS {
        let (address, line) = (0x1000 + number * 16, if number == 0 { build } else { 100 + number });
        writeln!(text, "FUNC {address:x} 10 0 {}\n{address:x} 10 {line} 0", function(program, number)).unwrap();
    }
    demo.write(format!("{build}/m.sym"), text);
    demo.json(&format!("archive {build}/m.sym {options}")).exits(0)
}

fn archive(demo: &Sandbox, build: u32, options: &str) -> Ran {
    archive_program(demo, 0, build, options)
}

/// Build 1 is the keyframe of builds 2 and 3, which have the labels `n2` and `n3`.
fn three_compacted(demo: &Sandbox) {
    archive(demo, 1, "");
    archive(demo, 2, "--release n2");
    archive(demo, 3, "--release n3");
    demo.run("store compact --release n* --yes").exits(0).says("Compacted 2 builds");
}

fn question(build: u32) -> String {
    format!("resolve --timestamp {build:#x} m.dll+0x1004")
}

fn answers(demo: &Sandbox, build: u32, options: &str) {
    let stack = demo.json(&format!("{} {options}", question(build))).exits(0).stack();
    assert_eq!(stack, [format!("{} m.c:{build}", function(0, 0))]);
}

fn number_of(build: &Value) -> u64 {
    crate::common::hex(&build["timestamp"])
}

fn deltas(demo: &Sandbox) -> Vec<u64> {
    let builds = demo.json("store list").exits(0).list("builds");
    let mut numbers: Vec<u64> = builds.iter().filter(|build| build["keyframe"].is_string()).map(number_of).collect();
    numbers.sort_unstable();
    numbers
}

/// The names in the store of a build's files that end so.
fn files_of(demo: &Sandbox, build: u32, end: &str) -> Vec<String> {
    let folder = format!("builds/m/{build:08x}/");
    demo.stored_files().into_keys().filter(|name| name.starts_with(&folder) && name.ends_with(end)).collect()
}

fn it_only_lists_until_yes_and_then_every_answer_stays(demo: &Sandbox) {
    for build in 1..=3 {
        archive(demo, build, &format!("--commit {build:040} --meta job={build}"));
    }
    let listed = || {
        let mut builds = demo.json("store list").exits(0).list("builds");
        for build in &mut builds {
            build.as_object_mut().unwrap().retain(|key, _| !["bytes", "database", "keyframe"].contains(&key.as_str()));
        }
        builds
    };
    let exported = |folder: &str| {
        demo.run(&format!("store export --as breakpad {folder}")).exits(0);
        demo.files(folder)
    };
    let (files, builds, breakpad) = (demo.stored_files(), listed(), exported("before"));
    let planned = demo.json("store compact").exits(0).list("builds");
    demo.run("store compact").exits(0).says("With --yes, this would compact 2 builds");
    assert!(demo.stored_files() == files);

    let done = demo.json("store compact --yes").exits(0).list("builds");
    for (planned, done) in planned.iter().zip(&done) {
        assert_eq!((&planned["bytes"], &planned["keyframe"]), (&done["bytes"], &done["keyframe"]));
        let [database] = &files_of(demo, number_of(done) as u32, ".pldb")[..] else { panic!("{done}") };
        assert_eq!(done["bytes"], demo.stored_files()[database].len());
        assert!(done["bytes"].as_u64().unwrap() * 4 <= done["bytes_before"].as_u64().unwrap());
    }
    assert_eq!(deltas(demo), [2, 3]);
    assert_eq!(listed(), builds);
    assert!(exported("after") == breakpad);
    for build in 1..=3 {
        answers(demo, build, "");
    }
    demo.run("store verify").exits(0).says("Verified 3 databases: no damage").never_says("warning");

    let files = demo.stored_files();
    demo.run("store compact --yes").exits(0).says("Compacted 0 builds").says("2 builds compacted already");
    assert!(demo.stored_files() == files);
}

fn a_labelled_build_stays_complete_unless_all_its_labels_are_named(demo: &Sandbox) {
    for (build, label) in [(1, "1.0"), (2, "n2"), (3, "n3"), (3, "1.1")] {
        archive(demo, build, &format!("--release {label}"));
    }
    archive(demo, 4, "");
    demo.run("store compact --yes").exits(0).says("Kept 3 builds complete: with a label");
    assert_eq!(deltas(demo), [4]);
    demo.run("store compact --yes --release x*").exits(2).says("no label matches x*");
    demo.run("store compact --yes --release x").exits(0).says("no build has the label x");
    demo.run("store compact --yes --release n*").exits(0);
    assert_eq!(deltas(demo), [2, 4]);

    demo.run("store label --release n2 --add 2.0").exits(0);
    demo.run("store label --remove n2").exits(0);
    answers(demo, 2, "--release 2.0");
    demo.run("store verify").exits(0).never_says("warning");
}

fn prune_keeps_a_keyframe_while_it_is_needed(demo: &Sandbox) {
    three_compacted(demo);
    let pruned = demo.json("store prune --keep 0 --yes").exits(0);
    assert!(pruned.list("builds").is_empty());
    assert!(pruned.list("kept").iter().any(|build| number_of(build) == 1 && build["reason"] == "keyframe"));
    demo.run("store prune --release n2 --yes").exits(0).says("Removed 1 build");
    demo.run("store prune --keep 0 --yes").exits(0).says("Kept 1 build: needed as a keyframe");
    answers(demo, 3, "");

    assert_eq!(files_of(demo, 1, ".json").len(), 2);
    demo.run("store prune --release n3 --yes").exits(0).says("Removed 1 build");
    assert_eq!(files_of(demo, 1, ".json").len(), 1, "the pin goes with the last delta");

    archive(demo, 2, "");
    demo.run("store compact --yes").exits(0).says("Compacted 1 build");
    demo.run("store prune --keep 0").exits(0).says("would remove 2 builds");
    demo.run("store prune --keep 0 --yes").exits(0).says("Removed 2 builds");
    assert!(demo.stored_files().keys().all(|name| name.ends_with(".keep")));
}

fn a_lost_keyframe_is_named_with_its_builds_and_archiving_repairs_it(demo: &Sandbox) {
    three_compacted(demo);
    let keyframe = files_of(demo, 1, ".pldb").remove(0);
    let mut damaged = demo.stored_files()[&keyframe].clone();
    *damaged.last_mut().unwrap() ^= 1;
    for state in ["damaged", "missing"] {
        match state {
            "damaged" => demo.write_in_store(&keyframe, damaged.clone()),
            _ => demo.remove_from_store(&keyframe),
        }
        let verified = demo.run("store verify").exits(1).says(&format!("this keyframe is {state}"));
        verified.says("m.dll 0x00000002 (n2); m.dll 0x00000003 (n3)").says("1 damaged file");
        demo.run(&question(2)).says("its keyframe 00000001/").says(&format!("is {state}")).never_says("m.c");
        archive(demo, 1, "");
        answers(demo, 2, "");
        demo.run("store verify").exits(0);
    }

    demo.remove_from_store(&keyframe);
    archive(demo, 2, "");
    answers(demo, 2, "--release n2");
    demo.run("store verify").exits(1).says("0x00000003").never_says("0x00000002");
}

fn archiving_again_makes_a_build_whole_with_all_its_labels(demo: &Sandbox) {
    three_compacted(demo);
    demo.write_in_store(&files_of(demo, 3, ".pldb")[0], b"torn".to_vec());
    for build in [2, 3] {
        assert_eq!(archive(demo, build, "").list("archived")[0]["added"], true);
        assert_eq!(files_of(demo, build, ".pldb").len(), 1);
        answers(demo, build, &format!("--release n{build}"));
        assert_eq!(archive(demo, build, "").list("archived")[0]["added"], false);
    }
    assert!(deltas(demo).is_empty());
    demo.run("store verify").exits(0).never_says("warning");
}

fn a_copy_brings_the_keyframe(demo: &Sandbox) {
    three_compacted(demo);
    demo.run("store copy all").exits(0).says("Copied 3 builds");
    assert_eq!(demo.files("all").len(), demo.stored_files().len());

    demo.run("store copy --release n3 one").exits(0).says("Copied 1 build");
    demo.run("store verify --store one").exits(0).says("Verified 2 databases").never_says("warning");
    answers(demo, 3, "--store one");
    demo.remove("one/builds/m/00000001");
    demo.run("store copy --release n3 one").exits(0);
    answers(demo, 3, "--store one");
    demo.run("store prune --store one --release n3 --yes").exits(0).says("Removed 2 builds");
    assert!(demo.files("one").is_empty());
}

fn a_served_store_gives_deltas_and_cannot_be_compacted(demo: &Sandbox) {
    three_compacted(demo);
    let server = demo.serve("");
    let through = |arguments: &str| {
        let mut command = demo.command(POSTLINK, &format!("{arguments} --store {}", server.url));
        confine(&mut command, &server.url, &demo.path("client"));
        Ran::of(&mut command)
    };
    through(&question(3)).exits(0).says("m.c:3");
    through("store verify").exits(0).never_says("warning");
    through("store compact --yes").exits(2);
    through("diff n2 n3").exits(0).says("m.dll");
}

#[test]
fn a_build_that_differs_much_starts_a_group_and_branches_keep_their_own() {
    let demo = Sandbox::new();
    for (build, program) in (1..).zip([0, 1, 0, 1, 0]) {
        archive_program(&demo, program, build, "");
    }
    let done = demo.json("store compact --yes --keep 1").exits(0);
    let reasons: Vec<Value> = done.list("kept").iter().map(|build| build["reason"].clone()).collect();
    assert_eq!(reasons, ["new-keyframe", "new-keyframe", "newest"]);
    for (build, keyframe) in done.list("builds").iter().zip(["00000001", "00000002"]) {
        assert!(build["keyframe"].as_str().unwrap().contains(keyframe), "{build}");
    }
    assert_eq!(deltas(&demo), [3, 4]);
}

#[test]
fn a_group_has_at_most_32_builds_over_several_runs() {
    let demo = Sandbox::new();
    for build in 1..=34 {
        archive(&demo, build, "");
        if build == 20 {
            demo.run("store compact --yes").exits(0);
        }
    }
    demo.run("store compact --yes").exits(0);
    assert_eq!(deltas(&demo), (2..=32).chain([34]).collect::<Vec<_>>());
    answers(&demo, 34, "");
}

#[test]
fn a_note_that_cannot_be_read_keeps_its_build_complete() {
    let demo = Sandbox::new();
    archive(&demo, 1, "");
    archive(&demo, 2, "");
    demo.write_in_store("builds/m/00000002/0123456789abcdef01234567.json", b"{".to_vec());
    demo.run("store compact --yes").says("this note is damaged").says("Compacted 0 builds");
    assert_eq!(files_of(&demo, 2, ".pldb").len(), 1);
}

#[test]
fn a_lost_pin_is_reported_and_repaired() {
    let demo = Sandbox::new();
    three_compacted(&demo);
    let files = demo.stored_files();
    let (pin, _) = files.iter().find(|(_, bytes)| bytes.starts_with(br#"{"keyframe":"#)).unwrap();
    demo.remove_from_store(pin);
    demo.run("store verify").exits(0).says("lost its pin");
    demo.run("store prune --keep 0 --yes").exits(0).says("Removed 0 builds");
    demo.run("store verify --repair").exits(0);
    assert!(demo.stored_files() == files);
}

/// The fixture is never to be made again. Its `answers.tsv` has what llvm-symbolizer said of the binaries.
fn a_store_of_format_2_opens_whole(demo: &Sandbox) {
    demo.copy(in_repository("tests/data/format-2"), "");
    demo.copy_into_store("store");
    demo.run("store verify").exits(0).says("Verified 8 databases").never_says("warning");
    let builds = demo.json("store list").exits(0).list("builds");
    assert_eq!(builds.iter().filter(|build| build["keyframe"].is_string()).count(), 4);
    for row in demo.text("answers.tsv").lines() {
        let [release, query, frames @ ..] = &row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        assert_eq!(demo.json(&format!("resolve --release {release} {query}")).exits(0).stack(), frames, "{row}");
    }
    assert_eq!(demo.json("store list --release 1.0").list("builds").len(), 4);
    demo.run("diff nightly-2 nightly-3 --module paint.dll").exits(0).says("newcomer");

    let build = |module: &str| builds.iter().find(|build| build["module"] == module).unwrap();
    assert_eq!(build("codec.dll")["third_party"], true);
    assert_eq!(build("filter.dll")["commit"], "0123456789abcdef0123456789abcdef01234567");
    assert_eq!(build("paint.dll")["meta"]["job"], "1");
    demo.run("store export --as originals --module filter.dll back").exits(0);
    assert!(demo.files("back").into_values().any(|bytes| bytes == demo.read("bin/filter.pdb")));
    demo.run("store export --as breakpad --module libpaint.so --release candidate breakpad").exits(0);
    let exported = demo.files("breakpad").into_values().next().unwrap();
    assert!(String::from_utf8(exported).unwrap().contains("STACK CFI INIT"));
}

#[test]
fn a_build_with_two_equal_databases_keeps_its_answer() {
    let demo = Sandbox::new();
    archive(&demo, 1, "");
    archive(&demo, 2, "");
    demo.write("2/m.sym", demo.text("2/m.sym").replace("\n1000 10 2 0", "\n1000 10 5 0"));
    demo.run("archive 2/m.sym").exits(0);
    let before = demo.json(&question(2)).stack();
    let kept = demo.json("store compact --yes").exits(0).list("kept");
    assert!(kept.iter().any(|build| number_of(build) == 2 && build["reason"] == "several-databases"), "{kept:?}");
    assert_eq!(demo.json(&question(2)).stack(), before);
}

#[test]
fn a_keyframe_whose_copying_was_cut_off_is_not_pruned() {
    let demo = Sandbox::new();
    three_compacted(&demo);
    for (name, bytes) in demo.stored_files() {
        let is_record = String::from_utf8_lossy(&bytes).contains("\"archived\"");
        if name.starts_with("builds/m/00000001/") && !is_record {
            demo.write(format!("part/{name}"), bytes);
        }
    }
    assert_eq!(demo.json("store prune --store part --keep 0 --yes").exits(0).list("kept")[0]["reason"], "no-record");
}
