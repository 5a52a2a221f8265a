//! A comparison as text and Markdown, and as the server gives it.

use crate::common::{Sandbox, in_repository};

/// In `new`, codec.dll is gone, and filter.dll has render.c's code. Both folders are archived, as 1.0 and 1.1.
fn two_releases() -> Sandbox {
    let demo = Sandbox::demo();
    demo.copy("bin/viewer.exe", "new/viewer.exe");
    demo.copy("bin/viewer.pdb", "new/viewer.pdb");
    demo.copy("bin/viewer.map", "new/viewer.map");
    demo.copy("bin/render.dll", "new/filter.dll");
    demo.copy("bin/render.pdb", "new/render.pdb");
    for extension in ["dll", "pdb", "map"] {
        demo.remove(format!("bin/render.{extension}"));
    }
    demo.run("archive --store s --release 1.0 bin").exits(0);
    demo.run("archive --store s --release 1.1 new").exits(0);
    demo
}

#[test]
fn text_leads_with_the_verdict_and_what_breaks() {
    let demo = two_releases();
    let ran = demo.run("diff --store s 1.0 1.1 --fail-on removed-export").exits(1).never_says("viewer.exe");
    assert!(
        ran.out.starts_with("1.0 to 1.1: 1 module changed, 1 removed, 1 unchanged; 1 export removed"),
        "{}",
        ran.out
    );
    let parts = [
        "Fails the gate\n  filter.dll lost an export",
        "Removed modules\n  codec.dll",
        "Removed exports\n  filter.dll: filter_row",
        "New imports",
        "Code by function",
        "Added exports\n  filter.dll: draw_frame",
    ];
    assert!(parts.map(|part| ran.out.find(part).unwrap_or_else(|| panic!("no {part} in {}", ran.out))).is_sorted());
    assert_eq!(demo.run("diff --store s 1.0 1.0").exits(0).out, "1.0 to 1.0: No change in 3 modules\n");
}

#[test]
fn the_rows_of_markdown_add_up_to_the_change_in_code() {
    let demo = two_releases();
    let modules = demo.json("diff --store s 1.0 1.1").list("modules");
    let code = &modules.iter().find(|module| module["module"] == "filter.dll").unwrap()["code"];
    let growth = code["new_size"].as_i64().unwrap() - code["old_size"].as_i64().unwrap();
    let ran = demo.run("diff --store s 1.0 1.1 --format markdown").exits(0).says("- `filter.dll`: `filter_row`");
    for title in ["Code by function", "Code by file"] {
        let table = ran.out.split("<details>").find(|table| table.contains(title)).unwrap();
        let cells = table.lines().filter_map(|row| row.split('|').nth(1));
        assert_eq!(cells.filter_map(|cell| cell.trim().replace(',', "").parse::<i64>().ok()).sum::<i64>(), growth);
    }
}

#[test]
fn what_the_first_release_did_not_record_is_said_and_not_called_removed() {
    let demo = Sandbox::demo();
    demo.copy(in_repository("tests/data/format-1/store"), "s");
    let ran = demo.run("diff --store s bin/codec.dll 1.0").exits(0).never_says("Removed exports");
    ran.says("compared only in part").says("Not compared").says("archive it again");
}

#[test]
fn the_server_compares_labels_and_never_paths() {
    let demo = two_releases();
    let server = demo.serve("--store s");
    let expected: serde_json::Value = serde_json::from_str(&demo.json("diff --store s 1.0 1.1").out).unwrap();
    assert_eq!(server.get("/api/v1/diff?old=1.0&new=1.1").has_status(200).json(), expected);
    server.get("/api/v1/diff?old=1.0").has_status(400);
    server.get("/api/v1/diff?old=bin&new=new").has_status(404).says("no release bin");
    server.get("/diff?old=1.0&new=1.1").has_status(200).says("Removed exports").says("id=\"treemap\"");
    server.get("/diff?new=1.1").has_status(200).says("\"1.0\" selected").never_says("Removed exports");
}
