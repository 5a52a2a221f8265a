//! What is read from PDBs and from MinGW's DWARF.

use crate::{LINK_DLL, cl, workshop};

#[test]
fn folded_names_and_inlined_methods_are_kept() {
    for cpu in ["i686", "x86_64", "thumbv7", "aarch64"] {
        let lab = workshop();
        lab.shell(&format!("{} /Z7 shapes.cpp; {LINK_DLL} /DEBUG /OPT:REF,ICF /MAP shapes.obj", cl(cpu)));
        lab.run("archive shapes.dll").exits(0);
        let answer = lab.json("resolve shapes!shapes::doubled").exits(0).first();
        assert_eq!(answer["aliases"].as_array().unwrap().len(), 1, "{answer}");
        let (frame, alias) = (&answer["frames"][0], &answer["aliases"][0]);
        let pair = (frame["function"].as_str().unwrap(), frame["line"].as_u64().unwrap(), alias.as_str().unwrap());
        assert!(
            [
                ("shapes::twice(int)", 3, "?doubled@shapes@@YAHH@Z"),
                ("shapes::doubled(int)", 4, "?twice@shapes@@YAHH@Z")
            ]
            .contains(&pair),
            "{answer}"
        );
        let stack = lab.json("resolve shapes!shapes::Box::volume").exits(0).stack();
        assert!(
            stack[0] == "shapes::Box::area shapes.cpp:8" && stack[1].starts_with("shapes::Box::volume(void)"),
            "{stack:?}"
        );
    }
}

#[test]
fn mingws_dwarf_resolves_after_a_rebase() {
    for cpu in ["i686", "x86_64"] {
        let lab = workshop();
        lab.shell(&format!("{cpu}-w64-mingw32-gcc -g -O2 -shared codec.c -o codec.dll"));
        let before = lab.json("resolve --in codec.dll codec!decode_pixel").exits(0);
        let rva = before.first()["rva"].as_str().unwrap().to_owned();
        let ran = lab.json("run --rebase codec.dll").exits(0);
        assert_eq!([ran.verdict("", "PL1002"), ran.verdict("", "PL1001")], ["pass", "not-applicable"]);
        assert_eq!(ran.list("rebased")[0]["action"], "rebased");
        lab.remove("codec.dll");
        let stack = lab.json(&format!("resolve codec.dll+{rva}")).exits(0).stack();
        assert!(
            stack == before.stack() && ["decode_pixel codec.c:6", "decode_pixel codec.c:7"].contains(&&*stack[0]),
            "{stack:?}"
        );
    }
}
