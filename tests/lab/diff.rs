//! `diff` on real links, each of which differs from the last by a known option.

use serde_json::{Value, json};

use crate::common::Sandbox;

const SOURCE: &str = "int one(void) { return 1; } int two(void) { return 2; } int unused(void) { return 3; }";

fn compiled() -> Sandbox {
    let lab = Sandbox::new();
    lab.write("a.c", SOURCE);
    lab.shell("clang-19 --target=x86_64-pc-windows-msvc -O1 -g -gcodeview -ffunction-sections -c a.c");
    lab
}

fn link(lab: &Sandbox, folder: &str, options: &str) {
    lab.shell(&format!("mkdir {folder}; lld-link-19 /dll /noentry /debug /opt:ref a.o /out:{folder}/a.dll {options}"));
}

/// The one module's changes, which its files and their releases must agree on.
fn compare(lab: &Sandbox, old: &str, new: &str) -> Value {
    for folder in [old, new] {
        lab.run(&format!("archive {folder} --release r-{folder}")).exits(0);
    }
    let mut modules = lab.json(&format!("diff {old} {new}")).exits(0).list("modules");
    assert_eq!(lab.json(&format!("diff r-{old} r-{new}")).exits(0).list("modules"), modules);
    assert_eq!(modules.len(), 1);
    modules.remove(0)
}

#[test]
fn a_rebuild_in_another_folder_is_no_change() {
    let lab = compiled();
    link(&lab, "old", "/export:one /timestamp:1000");
    link(&lab, "a-much-longer-name-for-a-folder", "/export:one /timestamp:2000");
    let module = compare(&lab, "old", "a-much-longer-name-for-a-folder");
    assert_eq!((&module["change"], &module["same_build"]), (&json!("same"), &json!(false)), "{module}");
}

#[test]
fn each_option_shows_as_its_setting() {
    let lab = compiled();
    link(&lab, "old", "/export:one");
    for (number, (option, expected)) in [
        ("/opt:noref", "/OPT:REF off, /OPT:ICF off"),
        ("/opt:noicf", "/OPT:ICF off"),
        ("/opt:icf", ""),
        ("/dynamicbase:no", "ASLR off"),
        ("/nxcompat:no", "/NXCOMPAT off"),
        ("/highentropyva:no", "/HIGHENTROPYVA off"),
        ("/cetcompat", "/CETCOMPAT on"),
        ("/subsystem:console", "/SUBSYSTEM console"),
    ]
    .into_iter()
    .enumerate()
    {
        link(&lab, &format!("new{number}"), &format!("/export:one {option}"));
        let module = compare(&lab, "old", &format!("new{number}"));
        let spell = |setting: &Value| format!("{} {}", setting["name"], setting["new"]).replace('"', "");
        let settings: Vec<String> = module["settings"].as_array().unwrap().iter().map(spell).collect();
        assert_eq!(settings.join(", "), expected, "{option}");
    }
}

#[test]
fn exports_go_by_name_or_else_by_ordinal_and_delayed_imports_count() {
    let lab = compiled();
    lab.write("b.c", "int far(void); int near(void) { return far(); } void __delayLoadHelper2(void) {}");
    lab.write("late.def", "LIBRARY Late.dll\nEXPORTS\nfar\n");
    lab.shell(
        "clang-19 --target=x86_64-pc-windows-msvc -c b.c; llvm-dlltool-19 -m i386:x86-64 -d late.def -l late.lib",
    );
    link(&lab, "old", "/export:one,@1 /export:two,@2,NONAME /export:unused,@3,NONAME");
    link(&lab, "new", "/export:one,@5 /export:two,@2 /export:near,@7,NONAME b.o late.lib /delayload:late.dll");
    let module = compare(&lab, "old", "new");
    assert_eq!((&module["exports_removed"], &module["exports_added"]), (&json!(["#3"]), &json!(["two", "#7"])));
    assert_eq!(module["ordinals_changed"], json!([{ "name": "one", "old": 1, "new": 5 }]));
    assert_eq!(module["imports_added"], json!(["late.dll"]));
}

#[test]
fn an_elf_library_is_followed_across_its_versions() {
    let lab = Sandbox::new();
    lab.write("a.c", SOURCE);
    lab.shell(
        "mkdir old new; gcc -g -shared -fPIC a.c -o old/liba.so.1.0 -Wl,--no-as-needed,-z,relro
         gcc -g -shared -fPIC -Dtwo=three a.c -o new/liba.so.1.1 -Wl,--no-as-needed,-z,norelro -lm",
    );
    let module = compare(&lab, "old", "new");
    assert_eq!((&module["exports_removed"], &module["exports_added"]), (&json!(["two"]), &json!(["three"])));
    assert_eq!(module["imports_added"], json!(["libm.so.6"]));
    assert_eq!(module["settings"], json!([{ "name": "RELRO", "old": "on", "new": "off" }]));
}

#[test]
fn a_release_that_was_archived_before_and_after_strip_has_the_stripped_binary() {
    let lab = Sandbox::new();
    lab.write("a.c", SOURCE);
    lab.shell(
        "mkdir bin; x86_64-w64-mingw32-gcc -g -shared a.c -o bin/a.dll; postlink archive bin --release 1.0
         SOURCE_DATE_EPOCH=1000 x86_64-w64-mingw32-strip bin/a.dll; postlink archive bin --release 1.0",
    );
    let modules = lab.json("diff 1.0 bin").exits(0).list("modules");
    assert_eq!((modules.len(), &modules[0]["change"]), (1, &json!("same")), "{modules:?}");
}
