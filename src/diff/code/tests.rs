use super::*;
use crate::model::address::{Rva, Section};
use crate::model::symbols::{Outline, PublicSymbol, Symbols};
use crate::symdb::Meta;

const START: u32 = 0x1000;
const PADDING: u32 = 3;

/// Functions are written `NAME SIZE [FILE:LINE]`, with `;` between them. A name from the linker starts
/// with `+`, folded names are joined by `=`, and `-` is no name.
fn build(functions: &str) -> Database {
    let mut symbols = Symbols::default();
    let mut outline = Outline::default();
    let mut address = START;
    for function in functions.split(';').filter(|function| !function.is_empty()) {
        let words: Vec<&str> = function.split_whitespace().collect();
        let mut name = |name: &str| match name.strip_prefix('+') {
            Some(name) => symbols.linker_name(name.as_bytes()).unwrap(),
            None => symbols.plain_name(name.trim_start_matches('-').as_bytes()).unwrap(),
        };
        let names: Vec<_> = words[0].split('=').map(&mut name).collect();
        let code = address..address + words[1].parse::<u32>().unwrap();
        outline.add_code(code.clone());
        if let Some((path, line)) = words.get(2).and_then(|place| place.rsplit_once(':')) {
            let file = symbols.add_file(path.as_bytes(), b"").unwrap();
            outline.set_line(code.clone(), None, Some(file), line.parse().unwrap());
        }
        outline.finish(&mut symbols, address, names[0], true);
        symbols.aliases.extend(names[1..].iter().map(|&name| PublicSymbol { address, name, size: 0 }));
        address = code.end + PADDING;
    }
    let text = Section { number: 1, name: ".text".to_owned(), start: Rva(START), size: address - START, code: true };
    let data = Section { number: 2, name: ".data".to_owned(), start: Rva(address), size: 500, code: false };
    let meta = Meta { sections: vec![text, data], ..Meta::default() };
    Database::from_bytes(crate::symdb::write(meta, symbols, None).unwrap()).unwrap()
}

fn between(old: &str, new: &str) -> CodeChange {
    compare(&build(old), &build(new)).unwrap()
}

fn listed(change: &CodeChange) -> String {
    let size = |size: Option<u32>| size.map_or("-".to_owned(), |size| size.to_string());
    let rows = change.functions.iter().map(|f| format!("{} {} {}", f.function, size(f.old_size), size(f.new_size)));
    rows.collect::<Vec<_>>().join("; ")
}

#[test]
fn another_spelling_is_no_change() {
    for (old, new) in [
        ("+_ZN3app4draw17h0123456789abcdefE 10", "+_ZN3app4draw17hfedcba9876543210E 10"),
        ("+_RNvCs1234_3app4draw 10", "+_RNvCs9876_3app4draw 10"),
        ("+_ZN3app4draw17h0123456789abcdefE 10", "+_RNvCs9876_3app4draw 10"),
        ("+draw.llvm.123 10; +_Z1fi.isra.0 20", "+draw.llvm.987 10; +_Z1fi.constprop.1.isra.0 20"),
        ("+draw 10; +draw.part.0 20", "+draw.part.3 20; +draw 10"),
        ("+?f@?A0x1234abcd@@YAXXZ 10", "+?f@?A0x9999ffff@@YAXXZ 10"),
        ("<lambda_12ab>::operator() 10 a.c:1", "<lambda_34cd>::operator() 10 a.c:5"),
        ("+_ZZ4mainENKUlvE_clEv 10", "+_ZZ4mainENKUlvE0_clEv 10"),
        ("+_ZZ4mainENK3$_0clEv 10", "+_ZZ4mainENK3$_1clEv 10"),
        ("app::impl$0::f::closure$0 10", "app::impl$2::f::closure$1 10"),
        ("f 10 a.c:1; f 20 a.c:5", "f 20 a.c:1; f 10 a.c:9"),
        ("f 10 /1/a.c:1; f 20 /1/b.c:1", r"f 20 D:\2\B.C:1; f 10 D:\2\A.C:1"),
        ("- 10 a.c:1; - 20", "- 20; - 10 a.c:7"),
        ("+f=+g 10 a.c:1", "+g=+f 10 b.c:1"),
        ("+f=+g 10 a.c:1", "+g 10 b.c:1"),
        ("+_ZN3app4keep17h0123456789abcdefE 10", "app::keep<u8> 10 a.rs:1"),
        ("+??R<lambda_1>@?0??f@@YAXH@Z@QEBA?A?<auto>@@XZ 10", "f::<lambda_0>::operator() 10 a.c:1"),
        ("`f'::`2'::<lambda_1>::operator() 10", "+??R<lambda_1>@?1??f@@YAXH@Z@QEBA@XZ 10"),
        ("+?unreadable@?A0x1234abcd@ 10", "+?unreadable@?A0x9999ffff@ 10"),
        ("+f 30", "+f.cold 10; +f 20"),
        ("+?add@?$List@VRow@@@@QEAAXH@Z 10; +?f@@YAXH@Z 20", "List<Row>::add 10 a.c:1; f 20 a.c:2"),
    ] {
        for change in [between(old, new), between(new, old)] {
            assert_eq!(listed(&change), "", "{old}");
            assert!(change.files.is_empty() && change.folders.is_empty() && change.templates.is_empty(), "{old}");
        }
    }
}

#[test]
fn a_change_is_shown_at_its_function() {
    for (old, new, expected) in [
        ("f 10; g 10", "f 15; h 10", "g 10 -; h - 10; f 10 15"),
        ("+?f@@YAXH@Z 10", "+?f@@YAXN@Z 10", "f(double) - 10; f(int) 10 -"),
        ("f<int> 10", "f<long> 10", "f<int> 10 -; f<long> - 10"),
        ("f 10 a.c:1; f 20 b.c:1", "f 20 a.c:1; f 10 b.c:1", "f 10 20; f 20 10"),
        ("f 10 a.c:1; f 20 a.c:5", "f 20 a.c:2; f 10 a.c:6", "f 10 20; f 20 10"),
        ("f 10 a.c:1; f 20 a.c:5", "f 20 a.c:1; f 35 a.c:9", "f 20 35; f 10 20"),
        ("f 9 a.c:1; a 1 a.c:2; b 1 b.c:2", "f 9 b.c:1; a 1 a.c:2; b 1 b.c:2", "f 9 -; f - 9"),
        ("+f 9 a.c:1; a 1 a.c:2; b 1 b.c:2", "+f 12 b.c:1; a 1 a.c:2; b 1 b.c:2", "f 9 12"),
        ("f 9 old.c:1", "f 12 renamed.c:1", "f 9 12"),
        ("f::<lambda_1> 10 a.c:5", "f::<lambda_1> 30 a.c:4; f::<lambda_2> 10 a.c:6", "f::<lambda_1> - 30"),
        ("+f 10; +g 10", "+f=+g 10", "g 10 0"),
        ("+f=+g 10", "+f 25; +g 10", "f 0 25"),
        ("+f=+g 10", "+f=+g 12", "f 10 12"),
        ("+f 10; +f.cold 5", "+f 10; +f.cold.1 9", "f 15 19"),
        ("- 10 a.c:1; - 5", "- 12 a.c:1; - 50", "[unnamed function] 10 12"),
    ] {
        assert_eq!(listed(&between(old, new)), expected, "{old}");
    }
}

#[test]
fn a_static_function_is_not_removed_where_the_symbols_leave_them_out() {
    let (old, mut new) = (build("+f 10; helper 20; +gone 5"), build("+f 10; - 20"));
    new.meta.may_lack_functions = true;
    let change = compare(&old, &new).unwrap();
    assert_eq!(listed(&change), "gone 5 -");
    assert_eq!(change.unattributed, Sizes { old_size: 29, new_size: 26 });
}

#[test]
fn a_template_has_all_its_instances() {
    let rust = |hash: u32, size: u32| format!("+_ZN3app4sort17h{hash:016x}E {size}");
    let old = format!("f<int> 10; +??$f@D@@YAXXZ 20; g<int> 5; {}", rust(1, 7));
    let new = format!("f<int> 10; +??$f@D@@YAXXZ 20; f<long> 40; g<int> 5; {}; {}", rust(2, 8), rust(3, 7));
    let templates = between(&old, &new).templates;
    let rows = templates.iter().map(|t| (&*t.template, t.old_instances, t.new_instances, t.sizes.new_size));
    assert_eq!(Vec::from_iter(rows), [("f<>", 2, 3, 70), ("app::sort", 1, 2, 15)]);
}

#[test]
fn the_parts_add_up() {
    let names = ["f", "+f", "+g", "+g.cold", "+g.part.1", "-", "t<int>", "t<long>", "+?f@@YAXH@Z", "<lambda_1>"];
    let places = ["", "/1/a.c:1", "/1/a.c:7", "/1/x/a.c:1", "/2/a.c:3", "/2/x/b.c:1", "b.c:2"];
    let mut random = fastrand::Rng::with_seed(19);
    let mut some_build = || {
        let (mut text, mut size) = (String::new(), 0);
        for _ in 0..random.usize(0..12) {
            let folded: Vec<_> = (0..random.usize(1..3)).map(|_| names[random.usize(..names.len())]).collect();
            let bytes = random.u32(1..5);
            text += &format!("{} {bytes} {};", folded.join("="), places[random.usize(..places.len())]);
            size += u64::from(bytes + PADDING);
        }
        (build(&text), size)
    };
    for _ in 0..200 {
        let ((old, old_size), (new, new_size)) = (some_build(), some_build());
        let change = compare(&old, &new).unwrap();
        assert_eq!(change.code, Sizes { old_size, new_size });
        let attributed = change.code.growth() - change.unattributed.growth();
        let growth = |f: &FunctionChange| i64::from(f.new_size.unwrap_or(0)) - i64::from(f.old_size.unwrap_or(0));
        assert_eq!(change.functions.iter().map(growth).sum::<i64>(), attributed);
        for paths in [&change.files, &change.folders] {
            assert_eq!(paths.iter().map(|path| path.sizes.growth()).sum::<i64>(), attributed);
        }
        let same = compare(&old, &old).unwrap();
        assert!(same.functions.is_empty() && same.files.is_empty() && same.unattributed.growth() == 0);
    }
}
