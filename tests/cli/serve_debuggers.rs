//! The files that `serve` gives debuggers. The keys are those that llvm-readobj and readelf print.

use crate::common::{Sandbox, in_repository, pe};
use crate::inputs::cabinet;
use crate::originals::{ending_in, sign};

const DLL: &str = "/symbols/filter.dll/6955B9005000/filter.dll";
const PDB: &str = "/symbols/filter.pdb/ACFEEFF0E5E3E5FB4C4C44205044422E1/filter.pdb";
const SYM: &str = "/symbols/filter.pdb/ACFEEFF0E5E3E5FB4C4C44205044422E1/filter.sym";
const SYM_BY_CODE_ID: &str = "/symbols/filter.dll/6955B9005000/filter.sym";
/// Of libfilter.so.
const BUILD_ID: &str = "9145f58b31e5a9eb5b6a545cae0d9ee48aa8e4fe";
const ELF_SYM: &str = "/symbols/libfilter.so/8BF54591E531EBA95B6A545CAE0D9EE40/libfilter.so.sym";

fn demo() -> Sandbox {
    let demo = Sandbox::demo();
    demo.copy(in_repository("tests/data/seeds/libfilter.so"), "bin/libfilter.so");
    demo
}

fn archived(arguments: &str) -> Sandbox {
    let demo = demo();
    demo.run(&format!("archive --store s {arguments}")).exits(0);
    demo
}

#[test]
fn originals_come_back_under_their_keys_in_any_letter_case() {
    let demo = archived("bin --originals");
    let server = demo.serve("--store s");
    for (path, file) in [
        (DLL, "filter.dll"),
        (PDB, "filter.pdb"),
        (&format!("/buildid/{BUILD_ID}/debuginfo"), "libfilter.so"),
        (&format!("/buildid/{BUILD_ID}/executable"), "libfilter.so"),
        (&format!("/symbols/libfilter.so/elf-buildid-{BUILD_ID}/libfilter.so"), "libfilter.so"),
        (&format!("/symbols/_.debug/elf-buildid-sym-{BUILD_ID}/_.debug"), "libfilter.so"),
    ] {
        let bytes = demo.read(format!("bin/{file}"));
        let (route, key) = path.split_at("/symbols/".len());
        for key in [key.to_owned(), key.to_lowercase(), key.to_uppercase()] {
            assert!(server.get(&format!("{route}{key}")).has_status(200).body == bytes, "{key}");
        }
        let head = server.ask("HEAD", path, &[], b"").has_status(200);
        assert_eq!((head.header("content-length"), head.body.len()), (Some(&*bytes.len().to_string()), 0));
    }
}

#[test]
fn all_else_that_debuggers_try_is_a_miss() {
    let demo = archived("bin --originals");
    let server = demo.serve("--store s");
    for path in [
        "/symbols/index2.txt".to_owned(),
        PDB.replace("1/filter.pdb", "1/filter.pd_"),
        PDB.replace("1/filter.pdb", "1/file.ptr"),
        PDB.replace("E1/", "E2/"),
        PDB.replace("filter", "codec"),
        SYM.replace("E1/", "E2/"),
        DLL.replace("5000", "6000"),
        DLL.replace("B900", "B901"),
        DLL.replace(".dll", ".exe"),
        DLL.replace("filter.dll", "..%2F..%2Fbin%2Ffilter%00"),
        format!("/buildid/{}/debuginfo", &BUILD_ID[..32]),
        format!("/buildid/{}ff/debuginfo", &BUILD_ID[..38]),
        format!("/buildid/{BUILD_ID}/source/demo/filter.c"),
        format!("/buildid/{}/debuginfo", "ab".repeat(2000)),
    ] {
        assert_eq!(server.get(&path).status, 404, "{path}");
    }
}

#[test]
fn a_miss_says_what_to_archive_and_the_file_is_there_at_once() {
    let demo = archived("bin/filter.dll");
    let server = demo.serve("--store s");
    for path in [DLL, PDB] {
        server.get(path).has_status(404).says("archive it again with --originals");
    }
    demo.copy("bin/filter.pdb", "alone/filter.pdb");
    demo.run("archive --store s alone --originals").exits(0);
    assert!(server.get(PDB).has_status(200).body == demo.read("bin/filter.pdb"));
    server.get(DLL).has_status(404).says("--originals");
}

#[test]
fn sym_files_are_those_that_are_exported_and_need_no_originals() {
    let demo = archived("bin");
    demo.run("store export --store s --as breakpad symbols").exits(0);
    let server = demo.serve("--store s");
    for path in [SYM, ELF_SYM] {
        assert!(server.get(&path.to_lowercase()).has_status(200).body == demo.read(&path[1..]), "{path}");
    }
    let by_build_id = format!("/symbols/libfilter.so/{BUILD_ID}/libfilter.so.sym");
    for (path, target) in [(SYM_BY_CODE_ID, SYM), (&by_build_id, ELF_SYM)] {
        let redirect = server.get(&format!("{path}?code_file=x")).has_status(302);
        assert_eq!(redirect.header("location").unwrap(), target.replace("/symbols", "../.."));
    }
}

#[test]
fn a_key_of_two_builds_gives_neither() {
    let demo = archived("bin/filter.dll --originals");
    demo.copy("bin/codec.dll", "other/filter.dll");
    demo.copy("bin/codec.pdb", "other/codec.pdb");
    demo.edit("other/filter.dll", |image| pe::set(image, pe::IMAGE_SIZE, &0x5000_u32.to_le_bytes()));
    demo.run("archive --store s other/filter.dll").exits(0);
    let server = demo.serve("--store s");
    for path in [DLL, SYM_BY_CODE_ID] {
        server.get(path).has_status(404).says("several builds");
    }
    server.get(PDB).has_status(200);
}

#[test]
fn the_latest_binary_with_the_key_answers() {
    let demo = archived("bin/filter.dll --originals");
    demo.edit("bin/filter.dll", sign);
    let signed = demo.read("bin/filter.dll");
    demo.run("archive --store s bin/filter.dll --originals").exits(0);
    demo.edit("bin/filter.dll", |image| pe::set(image, pe::IMAGE_SIZE, &0x6000_u32.to_le_bytes()));
    demo.run("archive --store s bin/filter.dll --originals").exits(0);
    let server = demo.serve("--store s");
    assert!(server.get(DLL).has_status(200).body == signed);
    assert!(server.get(&DLL.replace("5000", "6000")).has_status(200).body == demo.read("bin/filter.dll"));
}

#[test]
fn a_pdb_is_served_unpacked_and_under_the_name_that_its_binary_records() {
    let demo = demo();
    demo.copy("bin/filter.dll", "other/my filter.dll");
    demo.write("other/filter.pd_", cabinet("filter.pdb", &demo.read("bin/filter.pdb")));
    demo.run("archive --store s other --originals").exits(0);
    let server = demo.serve("--store s");
    assert!(server.get(PDB).has_status(200).body == demo.read("bin/filter.pdb"));
    server.get(&DLL.replace("filter", "My%20Filter")).has_status(200);
}

#[test]
fn a_damaged_original_never_arrives_whole() {
    for overlay_bytes in [0, 1 << 20] {
        let demo = demo();
        demo.edit("bin/libfilter.so", |bytes| bytes.resize(bytes.len() + overlay_bytes, 7));
        demo.run("archive --store s bin/libfilter.so --originals").exits(0);
        let server = demo.serve("--store s");
        let path = format!("/buildid/{BUILD_ID}/executable");
        let mut bytes = demo.read("bin/libfilter.so");
        assert!(server.get(&path).body == bytes);

        // A sound gzip file of the right length, which only the hash tells from the right one.
        *bytes.last_mut().unwrap() ^= 1;
        let mut other = Vec::new();
        std::io::copy(&mut flate2::read::GzEncoder::new(&bytes[..], flate2::Compression::fast()), &mut other).unwrap();
        let copy = &ending_in(&demo, "s", ".gz")[0];
        demo.write(copy, other);
        let response = server.get(&path).has_status(if overlay_bytes == 0 { 500 } else { 200 });
        assert!(response.body.len() < bytes.len());
        assert!(server.log().contains("--originals"), "{}", server.log());

        demo.remove(copy);
        server.get(&path).has_status(500).never_says("originals");
    }
}

#[test]
fn a_store_that_cannot_be_read_gives_no_miss() {
    let demo = archived("bin --originals");
    let server = demo.serve("--store s");
    server.get(DLL).has_status(200);
    std::fs::rename(demo.path("s"), demo.path("away")).unwrap();
    for path in [DLL, PDB, SYM, &format!("/buildid/{BUILD_ID}/debuginfo")] {
        server.get(path).has_status(503);
    }
}

/// A scan would meet the damage, and report it.
#[test]
fn a_miss_reads_no_other_build() {
    let demo = archived("bin --originals");
    for database in ending_in(&demo, "s", ".pldb") {
        demo.write(database, "damaged");
    }
    let server = demo.serve("--store s");
    server.get(PDB).has_status(500);
    for path in [DLL.replace("B900", "B901"), PDB.replace("E1/", "E2/"), ELF_SYM.replace("8BF5", "8BF6")] {
        server.get(&path).has_status(404);
    }
    server.get("/buildid/00112233/debuginfo").has_status(404);
}
