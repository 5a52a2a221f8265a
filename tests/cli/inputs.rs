//! Finding modules, and refusing what is none.

use crate::common::{Sandbox, demo_stack, utf16};

#[test]
fn the_store_answers_after_the_originals_are_gone() {
    let demo = Sandbox::demo();
    demo.run("check bin").exits(1).says("PL2001");
    let ran = demo.json("run --rebase bin").exits(0).says("must outlive the build folder");
    assert_eq!((ran.list("rebased").len(), ran.list("archived").len()), (3, 4));
    demo.remove("bin");
    for report in ["dialog.txt", "event.txt"] {
        assert_eq!(demo.json(&format!("resolve crashes/{report}")).exits(0).stack(), demo_stack()[..2]);
    }
    assert_eq!(demo.json("resolve crashes/viewer.dmp").exits(0).stack(), demo_stack());
}

#[test]
fn a_bad_input_is_named_and_the_others_are_still_done() {
    let demo = Sandbox::demo();
    demo.write("bad/empty.dll", "");
    demo.write("bad/text.dll", "hello");
    demo.write("bad/lfs.pdb", "version https://git-lfs.github.com/spec/v1\n");
    demo.write("bad/cut.dll", &demo.read("bin/codec.dll")[..1100]);
    demo.write("bad/cut.pdb", &demo.read("bin/codec.pdb")[..9000]);
    demo.write("bad/cut.map", &demo.read("bin/codec.map")[..200]);
    for (file, cause) in [
        ("missing.dll", "no such file"),
        ("empty.dll", "is empty"),
        ("text.dll", "not a Windows or ELF binary"),
        ("lfs.pdb", "git lfs pull"),
        ("cut.dll", "truncated"),
        ("cut.pdb", "truncated"),
        ("cut.map", "copy the whole file"),
        ("*.ocx", "no file matches"),
    ] {
        let ran = demo.json(&format!("run bad/{file} bin/filter.dll")).exits(2).says(file).says(cause);
        assert_eq!(ran.list("archived").len(), 1, "{ran}");
    }
}

#[test]
fn binaries_are_known_by_content_and_paired_in_any_case() {
    let demo = Sandbox::demo();
    demo.copy("bin/codec.dll", "out dir/模块/Codec.node");
    demo.copy("bin/codec.pdb", "out dir/模块/CODEC.PDB");
    demo.write("out dir/模块/codec.MAP", utf16(&demo.text("bin/codec.map").replace('\n', "\r\n")));
    for path in ["'out dir'", "'out dir/*/*.NODE'"] {
        let ran = demo.json(&format!("check {path}")).exits(0);
        assert_eq!([ran.verdict("Codec.node", "PL1001"), ran.verdict("Codec.node", "PL1005")], ["pass", "pass"]);
    }
}

#[test]
fn symbols_are_found_in_a_named_folder() {
    let demo = Sandbox::demo();
    demo.copy("bin/codec.dll", "package/codec.dll");
    assert_eq!(demo.json("check package/codec.dll").exits(1).verdict("codec.dll", "PL1002"), "fail error");
    assert_eq!(demo.json("check package").exits(0).says("third-party").verdict("codec.dll", "PL1002"), "fail warning");
    demo.run("check package").says("0 errors, 1 warning.");
    assert_eq!(demo.json("check package --symbols bin").exits(0).verdict("codec.dll", "PL1002"), "pass");
}

#[test]
fn input_past_a_limit_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("long.map", " Preferred load address is 00400000\n".to_owned() + &"x".repeat(2 << 20));
    sandbox.run("check long.map").exits(2).says("longer than the limit");
    let row = "0x1 ".repeat(5 << 20);
    sandbox.write("bases.txt", row);
    sandbox.copy(crate::common::in_repository("examples/demo/bin/codec.dll"), "codec.dll");
    sandbox.run("rebase codec.dll").exits(2).says("larger than the limit of 16 MiB");
}

#[test]
fn names_cannot_act_on_a_terminal_or_forge_a_build_error() {
    let demo = Sandbox::demo();
    let map = demo.text("bin/codec.map").replace("_widen", "x\u{1b}[2J\u{9b}:error:##[error]");
    demo.write("odd/codec.map", map.replace(" codec\n", " ../../a : error PL1: \u{7}\n"));
    demo.run("archive odd/codec.map").exits(0);
    for command in ["resolve 0x10001030", "resolve 0x10001030 --format tsv", "store list", "resolve --symbol *"] {
        let ran = demo.run(command).exits(0).never_says("\u{1b}").never_says("\u{9b}").never_says("\u{7}");
        if !command.contains("tsv") {
            ran.never_says(": error").never_says(":error:").never_says("##[error]");
        }
    }
    assert!(demo.files(".postlink").keys().all(|path| path.starts_with("store/builds")));
}

#[test]
fn a_refused_argument_does_not_act_on_a_build_log() {
    for command in ["resolve --format", "cargo -- --format"] {
        let refusal = Sandbox::new().run(&format!("{command} ##vso[task.complete]"));
        refusal.exits(2).says("invalid value '## vso[task.complete]'").never_says("##vso[");
    }
}

#[test]
fn mutated_files_never_cost_a_byte_of_a_binary_or_of_the_store() {
    let (demo, mut random) = (Sandbox::demo(), fastrand::Rng::with_seed(4));
    demo.run("archive bin").exits(0);
    let originals = ["filter.dll", "filter.pdb", "filter.map"].map(|name| (name, demo.read(format!("bin/{name}"))));
    for round in 0..90 {
        for (name, bytes) in &originals {
            demo.write(format!("odd/{name}"), bytes);
        }
        demo.edit(&format!("odd/{}", originals[round % 3].0), |bytes| {
            let used: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
            for _ in 0..3 {
                bytes[used[random.usize(..used.len())]] = random.u8(..);
            }
        });
        let before = demo.read("odd/filter.dll");
        let ran = demo.json("run odd/filter.dll --base 0x61000000").never_says("a fault in postlink");
        if let Some(dll) = ran.list("rebased").iter().find(|dll| dll["action"] == "rebased") {
            demo.run(&format!("rebase odd/filter.dll --base {}", dll["old_base"].as_str().unwrap())).exits(0);
        }
        assert!(demo.read("odd/filter.dll") == before, "{ran}");
    }
    demo.run("store verify").exits(0);
}

#[test]
fn a_page_never_replaces_a_binary() {
    let demo = Sandbox::demo();
    let before = demo.files("");
    for command in ["run", "check", "bases"] {
        demo.run(&format!("{command} --html bin/codec.dll bin/filter.dll")).exits(2).says("not overwritten");
    }
    assert!(demo.files("") == before);
}

/// A cabinet as `symstore /compress` makes them.
pub fn cabinet(name: &str, contents: &[u8]) -> Vec<u8> {
    let mut builder = cab::CabinetBuilder::new();
    builder.add_folder(cab::CompressionType::MsZip).add_file(name);
    let mut writer = builder.build(std::io::Cursor::new(Vec::new())).unwrap();
    std::io::Write::write_all(&mut writer.next_file().unwrap().unwrap(), contents).unwrap();
    writer.finish().unwrap().into_inner()
}

#[test]
fn a_compressed_pdb_is_read_and_published_unpacked() {
    for (place, arguments) in [
        ("alone/codec.pd_", "alone/codec.pd_"),
        ("alone/codec.pd_", "alone"),
        ("package/CODEC.PD_", "package"),
        ("server/codec.pdb/1234/codec.pd_", "package --symbols server"),
    ] {
        let demo = Sandbox::demo();
        let pdb = demo.read("bin/codec.pdb");
        demo.copy("bin/codec.dll", "package/codec.dll");
        demo.write(place, cabinet("codec.pdb", &pdb));
        let archived = demo.json(&format!("archive {arguments} --symstore out")).exits(0).list("archived");
        assert_eq!(archived[0]["sources"][0], "pdb", "{arguments}");
        let published = demo.files("out/codec.pdb");
        assert!(published.iter().any(|(path, bytes)| path.ends_with("codec.pdb") && *bytes == pdb), "{arguments}");
    }
}

#[test]
fn other_compressed_files_are_called_that() {
    let demo = Sandbox::demo();
    let sound = cabinet("codec.pdb", &demo.read("bin/codec.pdb"));
    demo.write("cut.pd_", &sound[..sound.len() / 2]);
    demo.write("codec.dl_", cabinet("codec.dll", &demo.read("bin/codec.dll")));
    demo.write("old.pd_", b"SZDD\x88\xf0\x27\x33Ab\0\0\0\0");
    for file in ["cut.pd_", "codec.dl_", "old.pd_"] {
        demo.run(&format!("archive {file}")).exits(2).says(file).says("unpack it with `expand");
    }
}

#[test]
fn a_git_lfs_pointer_is_called_that_wherever_it_is_met() {
    const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";
    for (pointer, arguments, exit_code) in [
        ("package/codec.pdb", "package/codec.dll", 2),
        ("package/codec.pdb", "package", 2),
        ("package/codec.map", "package", 2),
        ("package/other.dll", "package", 2),
        ("symbols/codec.pd_", "package --symbols symbols", 2),
        ("symbols/codec.pdb", "symbols", 2),
        ("bin/libother.so", "bin", 0),
    ] {
        let demo = Sandbox::demo();
        demo.copy("bin/codec.dll", "package/codec.dll");
        demo.write(pointer, POINTER);
        let name = pointer.rsplit('/').next().unwrap();
        demo.run(&format!("archive {arguments}")).exits(exit_code).says(name).says("Git LFS pointer");
    }
}

#[test]
fn a_pdb_and_a_map_of_one_link_are_one_module() {
    // The demo's linker does not take the PDB's signature from the clock, so the maps are given it here.
    let demo = Sandbox::demo();
    let pdb = demo.read("bin/codec.pdb");
    let info_version = 20_000_404_u32.to_le_bytes();
    let info_stream = pdb.chunks(4096).find(|page| page.starts_with(&info_version)).unwrap();
    let signature = crate::common::pe::word(info_stream, 4);
    for (map, timestamp, modules) in
        [("codec", signature, 1), ("codec", signature.wrapping_add(1), 2), ("filter", signature, 2)]
    {
        let text = demo.text(format!("bin/{map}.map"));
        let (before, after) = text.split_once("Timestamp is ").unwrap();
        demo.write("lone/codec.map", format!("{before}Timestamp is {timestamp:08x}{}", &after[8..]));
        demo.write("lone/codec.pdb", &pdb);
        assert_eq!(demo.json("archive lone").exits(0).list("archived").len(), modules, "{map}, {timestamp:08x}");
    }
}
