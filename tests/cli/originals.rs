//! The files that `--originals` keeps and `--symstore` publishes.

use std::path::PathBuf;

use crate::common::{Sandbox, pe};

/// Appends a certificate table, as the PE specification lays it out.
pub fn sign(image: &mut Vec<u8>) {
    let entry = [u32::try_from(image.len()).unwrap().to_le_bytes(), 16_u32.to_le_bytes()].concat();
    pe::set(image, pe::DIRECTORIES + 4 * 8, &entry);
    image.extend([16, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
}

/// The files under `folder` whose names end so, the least deep first.
pub fn ending_in(demo: &Sandbox, folder: &str, end: &str) -> Vec<String> {
    let mut paths: Vec<PathBuf> = demo.files(folder).into_keys().collect();
    paths.retain(|path| path.to_string_lossy().ends_with(end));
    paths.sort_by_key(|path| path.components().count());
    paths.iter().map(|path| format!("{folder}/{}", path.display())).collect()
}

fn contents(demo: &Sandbox, folder: &str, end: &str) -> Vec<Vec<u8>> {
    ending_in(demo, folder, end).iter().map(|path| demo.read(path)).collect()
}

#[test]
fn kept_files_come_back_byte_for_byte() {
    let demo = Sandbox::demo();
    demo.write("postlink.toml", "originals = true");
    demo.run("archive bin --store s").exits(0);
    demo.run("store export --store s --as originals back").exits(0).says("Exported 4 builds");
    for (name, bytes) in demo.files("bin") {
        assert!(contents(&demo, "back", name.to_str().unwrap()) == [bytes], "{}", name.display());
    }
    demo.run("archive bin --store none --originals=false").exits(0);
    demo.run("store export --store none --as originals back").exits(0).says("without --originals");
}

#[test]
fn a_signed_copy_follows_the_unsigned_one() {
    let demo = Sandbox::demo();
    let archive =
        || demo.run("archive bin/filter.dll --store s --originals --symstore ss").exits(0).never_says("warning");
    let unsigned = demo.read("bin/filter.dll");
    archive();
    let copies = ending_in(&demo, "s", ".gz").len();
    demo.edit("bin/filter.dll", sign);
    let signed = demo.read("bin/filter.dll");
    archive();
    assert_eq!(ending_in(&demo, "s", ".gz").len(), copies + 1);
    demo.run("store export --store s --as originals back").exits(0);
    assert!(contents(&demo, "back", "filter.dll") == [signed.clone(), unsigned.clone()]);
    demo.write("bin/filter.dll", unsigned);
    archive();
    assert!(contents(&demo, "ss", "filter.dll") == [signed]);
}

#[test]
fn a_damaged_or_missing_copy_is_reported_never_exported_and_repaired() {
    let damages: [fn(&Sandbox, &str); 3] = [
        |demo, path| demo.edit(path, |bytes| bytes[40] ^= 1),
        |demo, path| demo.edit(path, |bytes| bytes.truncate(bytes.len() - 3)),
        |demo, path| demo.remove(path),
    ];
    for damage in damages {
        let demo = Sandbox::demo();
        demo.run("archive bin/codec.map --store s --originals").exits(0);
        damage(&demo, &ending_in(&demo, "s", ".gz")[0]);
        demo.run("store verify --store s").exits(1).says("codec.map").says("--originals");
        demo.write("back/other", "");
        demo.run("store export --store s --as originals back").exits(2);
        assert!(ending_in(&demo, "back", ".map").is_empty());
        demo.run("archive bin/codec.map --store s --originals").exits(0);
        demo.run("store verify --store s").exits(0);
    }
}

#[test]
fn originals_go_before_their_database_or_with_it() {
    let demo = Sandbox::demo();
    demo.run("archive bin/codec.dll --store s --originals --release 1.0").exits(0);
    let of_release = ending_in(&demo, "s", ".gz");
    demo.run("archive bin/filter.dll --store s --originals").exits(0);
    let before = demo.files("s");
    demo.run("store prune --store s --originals --keep 0").exits(0).says("With --yes").says("filter.dll");
    demo.run("store prune --store s --originals --older-than 1d --yes").exits(0);
    assert!(demo.files("s") == before);

    let pruned = demo.json("store prune --store s --originals --keep 0 --yes").exits(0);
    assert_eq!(pruned.list("builds").len(), 1);
    assert_eq!(ending_in(&demo, "s", ".gz"), of_release);
    demo.run("store verify --store s").exits(0).says("2 databases");
    demo.run("store prune --store s --release 1.0 --yes").exits(0);
    assert!(demo.files("s").keys().all(|path| !path.starts_with("originals")));
}

#[test]
fn originals_that_outlived_their_build_go_by_age() {
    let demo = Sandbox::demo();
    demo.run("archive bin/codec.dll --store s --originals").exits(0);
    demo.run("archive bin/filter.dll --store s --originals --release 1.0").exits(0);
    std::fs::remove_dir_all(demo.path("s/builds/codec")).unwrap();
    demo.run("store prune --store s --originals --older-than 2999-01-01 --yes").exits(0);
    let copies = ending_in(&demo, "s", ".gz");
    assert!(!copies.is_empty() && copies.iter().all(|path| path.contains("filter")), "{copies:?}");
}

#[test]
fn a_torn_published_file_is_replaced_and_a_different_one_is_not() {
    let demo = Sandbox::demo();
    let archive = || demo.run("archive bin/filter.dll --symstore ss").exits(0);
    archive();
    for name in ["filter.pdb", "filter.dll"] {
        let (published, whole) = (&ending_in(&demo, "ss", name)[0], demo.read(format!("bin/{name}")));
        for torn in [Vec::new(), whole[..1000].to_vec(), [&whole[..900], &[0xff; 100]].concat()] {
            demo.write(published, torn);
            archive().never_says("warning");
            assert!(demo.read(published) == whole);
        }
        let longer = [&whole[..], &[0; 4096]].concat();
        demo.write(published, &longer);
        archive().says("same key");
        assert!(demo.read(published) == longer);
        demo.write(published, whole);
    }
}

#[test]
fn prune_withdraws_only_what_is_proven_to_be_the_removed_builds() {
    let demo = Sandbox::demo();
    demo.copy("bin/filter.dll", "bin/renamed.dll");
    demo.run("archive bin/filter.dll --symstore ss").exits(0);
    demo.run("archive bin/renamed.dll --symstore ss --release 1.0").exits(0);
    let (dll, pdb) = (ending_in(&demo, "ss", "filter.dll").remove(0), ending_in(&demo, "ss", "filter.pdb").remove(0));
    let withdrawn =
        |options: &str| demo.json(&format!("store prune --symstore ss {options}")).exits(0).list("symstore").len();

    // The release still needs the PDB.
    assert_eq!(withdrawn("--keep 0"), 1);
    assert!(demo.path(&dll).exists());
    assert_eq!(withdrawn("--keep 0 --yes"), 1);
    assert!(!demo.path(&dll).exists() && demo.path(&pdb).exists());

    // Another build has taken the binary's key.
    let renamed = &ending_in(&demo, "ss", "renamed.dll")[0];
    demo.copy("bin/render.dll", renamed);
    assert_eq!(withdrawn("--release 1.0 --yes"), 1);
    assert!(demo.path(renamed).exists() && !demo.path(&pdb).exists());
}
