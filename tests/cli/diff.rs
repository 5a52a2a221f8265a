//! `diff`: its sides, what they cannot tell, and its gate. The demo's headers are edited as editbin would.

use serde_json::{Value, json};

use crate::common::{Ran, Sandbox, in_repository, pe};
use crate::packages::zip_of;

const EVERY_LIMIT: &str = "--max-growth 0 --fail-on removed-export,removed-module,new-import,setting";

fn changes(ran: &Ran) -> Vec<String> {
    let spell = |module: Value| format!("{} {}", module["module"], module["change"]).replace('"', "");
    ran.list("modules").into_iter().map(spell).collect()
}

/// With `new`, in which filter.dll is gone and viewer.exe is a page larger and has no console.
fn two_folders() -> Sandbox {
    let demo = Sandbox::demo();
    demo.copy("bin", "new");
    ["dll", "map", "pdb"].iter().for_each(|extension| demo.remove(format!("new/filter.{extension}")));
    demo.edit("new/viewer.exe", |image| {
        let size = pe::get(image, pe::IMAGE_SIZE) + 0x1000;
        pe::set(image, pe::IMAGE_SIZE, &size.to_le_bytes());
        pe::set(image, pe::SUBSYSTEM, &[2, 0]);
    });
    demo
}

/// Makes a copy another link, as far as its header tells. Its map would no longer fit.
fn relinked(demo: &Sandbox, folder: &str, timestamp: u32) {
    demo.copy("bin/codec.dll", format!("{folder}/codec.dll"));
    demo.copy("bin/codec.pdb", format!("{folder}/codec.pdb"));
    demo.edit(&format!("{folder}/codec.dll"), |image| pe::set(image, pe::TIMESTAMP, &timestamp.to_le_bytes()));
}

#[test]
fn folders_packages_and_releases_give_one_comparison() {
    let demo = two_folders();
    demo.write(
        "new.zip",
        zip_of(demo.files("new").into_iter().map(|(name, bytes)| (name.display().to_string(), bytes))),
    );
    demo.run("archive bin --release 1.0").exits(0);
    demo.run("archive new --release 1.1").exits(0);
    let ran = demo.json("diff bin new").exits(0);
    assert_eq!(changes(&ran), ["codec.dll same", "filter.dll removed", "render.dll same", "viewer.exe changed"]);
    let expected = ran.list("modules");
    assert_eq!(expected[3]["settings"], json!([{ "name": "/SUBSYSTEM", "old": "console", "new": "windows" }]));
    for sides in ["1.0 1.1", "1.0 new", "bin 1.1", "bin new.zip"] {
        assert_eq!(demo.json(&format!("diff {sides}")).exits(0).list("modules"), expected, "{sides}");
    }
    demo.run(&format!("diff 1.0 bin {EVERY_LIMIT}")).exits(0);
    demo.run("diff 1.0 1.1 --format markdown --html page.html").exits(0).says("filter.dll");
    assert!(demo.text("page.html").contains("viewer.exe"));
}

#[test]
fn limits_come_from_flags_variables_and_settings() {
    let demo = two_folders();
    for (limit, code) in [("--max-growth 4KiB", 0), ("--max-growth 4095", 1), ("--max-growth lots", 2)] {
        demo.run(&format!("diff bin new {limit}")).exits(code);
    }
    let mut command = demo.command(crate::common::POSTLINK, "diff bin new");
    Ran::of(command.env("POSTLINK_FAIL_ON", "new-import,setting")).exits(1);
    demo.write("postlink.toml", "max-growth = '1%'\nfail-on = 'removed-module'");
    assert_eq!(demo.json("diff bin new").exits(1).list("violations").len(), 2);
    demo.run("diff bin new --max-growth 100% --fail-on new-import").exits(0);
    demo.run("diff bin new --module codec").exits(0);
    demo.run("diff bin new --module nonesuch").exits(2).says("neither side has");
    demo.write("postlink.toml", "fail-on = ['removed-module']\nthird-party = 'filter.dll'");
    demo.run("diff bin new").exits(0).says("filter.dll");
}

#[test]
fn an_argument_is_never_guessed() {
    let demo = two_folders();
    demo.run("diff bin 1.0").exits(2).says("no file or folder");
    demo.run("archive bin --release new").exits(0);
    demo.run("diff bin nwe").exits(2).says("the nearest labels are `new`");
    demo.run("diff bin new").exits(2).says("both a path and a release");
    demo.run("diff bin release:new --fail-on removed-module").exits(0);
    demo.run("diff bin ./new --fail-on removed-module").exits(1);
}

#[test]
fn one_binary_is_compared_with_its_own_module_or_with_any_other_binary() {
    let demo = Sandbox::demo();
    assert_eq!(changes(&demo.json("diff bin bin/codec.dll").exits(0)), ["codec.dll same"]);
    let module = demo.json("diff bin/codec.dll bin/render.dll").exits(0).list("modules").remove(0);
    assert_eq!(module["imports_added"], json!(["codec.dll", "filter.dll"]));
}

#[test]
fn several_builds_of_a_module_go_by_folder_or_are_named() {
    let demo = Sandbox::demo();
    for (timestamp, folder) in (1..).zip(["old/a", "old/b", "new/a", "new/b", "moved/c", "moved/d"]) {
        relinked(&demo, folder, timestamp);
    }
    assert_eq!(changes(&demo.json("diff old new").exits(0)), ["a/codec.dll same", "b/codec.dll same"]);
    demo.run("diff old moved").exits(2).says("codec.dll (x86) was not compared");
    demo.run("archive old --release 1.0").exits(0);
    demo.run("diff 1.0 new/a").exits(2).says("several builds");
    demo.run("diff 1.0 old/a").exits(2).says("several builds");
    assert_eq!(changes(&demo.json("diff 1.0 old").exits(0)), ["a/codec.dll same", "b/codec.dll same"]);
}

#[test]
fn damage_is_no_removed_module() {
    for (extension, is_lost) in [("pldb", false), ("json", false), ("pldb", true), ("json", true)] {
        let demo = Sandbox::demo();
        demo.run("archive bin --store st --release 1.0").exits(0);
        let mut files = demo.files("st/builds/filter").into_keys();
        let file = std::path::Path::new("st/builds/filter")
            .join(files.find(|path| path.extension().unwrap() == extension).unwrap());
        if is_lost {
            demo.remove(file)
        } else {
            demo.write(file, "damaged")
        }
        demo.run("diff bin 1.0 --store st").exits(2).says("filter").never_says("1 module removed");
    }
    let demo = two_folders();
    demo.edit("new/codec.dll", |image| image.truncate(600));
    assert_eq!(demo.json("diff bin new").exits(2).out, "");
}

#[test]
fn a_module_without_symbols_is_compared_and_is_not_missed_in_a_release() {
    let demo = Sandbox::demo();
    demo.remove("bin/filter.pdb");
    demo.remove("bin/filter.map");
    let filter = demo.json(&format!("diff bin bin {EVERY_LIMIT}")).exits(0).list("modules").remove(1);
    assert_eq!((&filter["exports_removed"], &filter["functions"]), (&json!([]), &Value::Null));
    demo.run("archive bin --release 1.0").exits(0);
    let ran = demo.json("diff bin 1.0 --fail-on removed-module").exits(1);
    assert_eq!(
        ran.list("modules")[1]["unknown"],
        json!([{ "what": "presence", "side": "new", "why": "not-archived" }])
    );
    assert_eq!(ran.list("violations")[0]["unknown"], true);
    demo.run("diff bin 1.0").exits(0).says("archived as third-party");
}

#[test]
fn the_first_release_did_not_record_exports_until_it_is_archived_again() {
    let demo = Sandbox::demo();
    demo.copy(in_repository("tests/data/format-1/store"), "st");
    relinked(&demo, "new", 7);
    let compare = || demo.json("diff 1.0 new/codec.dll --store st --fail-on removed-export");
    let ran = compare().exits(1);
    let codec = &ran.list("modules")[0];
    assert_eq!((&codec["exports_added"], &codec["imports_removed"]), (&Value::Null, &Value::Null));
    assert_eq!(codec["unknown"][0], json!({ "what": "exports", "side": "old", "why": "not-recorded" }));
    assert_eq!(ran.list("violations")[0]["unknown"], true);
    demo.run("archive bin --store st").exits(0);
    assert_eq!(compare().exits(0).list("modules")[0]["unknown"], json!([]));
}
