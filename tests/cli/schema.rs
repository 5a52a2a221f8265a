//! `Sandbox::json` holds every test's output to the schema. These add the outputs that others do not ask for.

use serde_json::json;

use crate::common::schema::departure;
use crate::common::{Sandbox, in_repository};

#[test]
fn the_rarer_outputs_meet_the_schema() {
    let demo = Sandbox::demo();
    demo.run("archive bin --release 1").exits(0);
    demo.copy(in_repository("tests/data/seeds/libcodec.so"), "lib/libcodec.so");
    demo.write(
        "maps",
        "1000-2000 r-xp 00000000 08:01 12 /a/libcodec.so\n3000-4000 r-xp 00000000 08:01 13 /b/libz.so\n",
    );
    for (arguments, list) in [
        ("store label --release 1 --add 2", "builds"),
        ("store copy other", "builds"),
        ("store export --as breakpad out", "exported"),
        ("resolve --source src --verbose crashes", "sites"),
        ("gdb --maps maps --path /a:lib", "libraries"),
    ] {
        assert!(!demo.json(arguments).list(list).is_empty(), "{arguments}");
    }
    let server = demo.serve("");
    assert_eq!(departure("store-list", &server.get("/api/v1/builds").json()), None);
    assert_eq!(departure("diff", &server.get("/api/v1/diff?old=1&new=2").json()), None);
    assert_eq!(departure("resolve", &server.post("/api/v1/resolve", demo.read("crashes/viewer.dmp")).json()), None);
}

#[test]
fn a_missing_unknown_or_mistyped_field_is_noticed() {
    assert_eq!(departure("store-verify", &json!({"databases": 1, "damage": ["a"], "warnings": []})), None);
    for output in [
        json!({"databases": 1, "damage": []}),
        json!({"databases": 1, "damage": [], "warnings": [], "more": 1}),
        json!({"databases": 1, "damage": [1], "warnings": []}),
    ] {
        assert!(departure("store-verify", &output).is_some(), "{output}");
    }
}
