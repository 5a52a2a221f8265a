//! Tables of cases for each step of the symbol model.

use super::*;

/// Adds a function as debug information describes it, all on one line.
fn add_function(symbols: &mut Symbols, name: &str, code: Range<u32>, line: u32, kept: bool) {
    let name = symbols.plain_name(name.as_bytes()).unwrap();
    let mut outline = Outline::default();
    outline.add_code(code.clone());
    outline.set_line(code.clone(), None, None, line);
    outline.finish(symbols, code.start, name, kept);
}

fn add_public(symbols: &mut Symbols, name: &str, address: u32, size: u32) {
    let name = symbols.linker_name(name.as_bytes()).unwrap();
    symbols.publics.push(PublicSymbol { address, name, size });
}

fn text(symbols: &Symbols, name: Name) -> &str {
    str::from_utf8(symbols.text(name)).unwrap()
}

/// Spells each function as `name@entry start-end:line ...`, and then each alias as `name=address`.
/// A `?` follows an entry if the function's end is a guess. Inlined code adds `/callee<line of the call`.
fn show(symbols: &Symbols) -> String {
    let mut parts = Vec::new();
    for function in &symbols.functions {
        let guess = if function.end_known { "" } else { "?" };
        let mut shown = format!("{}@{}{guess}", text(symbols, function.name), function.entry);
        for span in symbols.spans_of(function) {
            shown += &format!(" {}-{}:{}", span.start, span.end, span.line);
            let mut scope = span.scope;
            while let Some(call) = symbols.scopes_of(function)[scope as usize].call {
                shown += &format!("/{}<{}", text(symbols, call.callee), call.line);
                scope = call.caller;
            }
        }
        parts.push(shown);
    }
    for alias in &symbols.aliases {
        parts.push(format!("{}={}", text(symbols, alias.name), alias.address));
    }
    parts.join(", ")
}

#[test]
fn an_outline_becomes_spans_that_do_not_overlap() {
    enum Step {
        Code(Range<u32>),
        Line(Range<u32>, Option<SiteId>, u32),
        /// Code, caller, site, callee.
        Call(Range<u32>, SiteId, SiteId, &'static str),
    }
    use Step::{Call, Code, Line};
    let cases: [(&str, &[Step], &str); 9] = [
        ("no code is no function", &[Line(0..9, None, 1)], ""),
        ("code without lines", &[Code(0..9)], "f@0 0-9:0"),
        ("lines are cut to the code", &[Code(0..4), Code(6..9), Line(2..20, None, 5)], "f@0 0-2:0 2-4:5 6-9:5"),
        ("equal neighbours join", &[Code(0..9), Line(0..4, None, 5), Line(4..9, None, 5)], "f@0 0-9:5"),
        ("the later line wins", &[Code(0..9), Line(0..9, None, 5), Line(3..6, None, 6)], "f@0 0-3:5 3-6:6 6-9:5"),
        (
            "a call, as a PDB gives it",
            &[Code(0..9), Line(0..9, None, 5), Call(3..9, 0, 1, "g"), Line(3..9, Some(1), 20)],
            "f@0 0-3:5 3-9:20/g<5",
        ),
        (
            "the same call, as DWARF gives it",
            &[Code(0..9), Line(3..9, Some(0), 5), Call(3..9, 0, 1, "g"), Line(0..3, None, 5), Line(3..9, None, 20)],
            "f@0 0-3:5 3-9:20/g<5",
        ),
        (
            "a call reaches no further than its caller",
            &[Code(0..9), Call(0..4, 0, 1, "g"), Line(0..9, Some(1), 20), Call(2..9, 1, 2, "h")],
            "f@0 0-2:20/g<0 2-4:0/h<20/g<0 4-9:0",
        ),
        ("an empty range is ignored", &[Code(0..9), Call(4..4, 0, 1, "g")], "f@0 0-9:0"),
    ];
    // One outline serves all cases, as it serves all of a reader's functions.
    let mut outline = Outline::default();
    for (case, steps, expected) in cases {
        let mut symbols = Symbols::default();
        for step in steps {
            match step {
                Code(code) => outline.add_code(code.clone()),
                Line(code, site, line) => outline.set_line(code.clone(), *site, None, *line),
                Call(code, caller, site, callee) => {
                    outline.add_call(code.clone(), *caller, *site, symbols.plain_name(callee.as_bytes()).unwrap());
                }
            }
        }
        let name = symbols.plain_name(b"f").unwrap();
        outline.finish(&mut symbols, 0, name, true);
        assert_eq!(show(&symbols), expected, "{case}");
    }
}

#[test]
fn finishing_makes_publics_into_names_and_functions() {
    enum Fact {
        /// Name, code, line.
        Described(&'static str, Range<u32>, u32),
        /// The same, for a copy that the linker folded into another function.
        Folded(&'static str, Range<u32>, u32),
        Public(&'static str, u32),
        Sized(&'static str, u32, u32),
        Stop(u32),
        /// Code, and the start of its function.
        Unwind(Range<u32>, u32),
        Loose(u32, u32),
        Listed(u32, u32),
    }
    use Fact::*;
    let cases: [(&str, &[Fact], &str); 20] = [
        ("a literal ends a function", &[Public("a", 10), Public("??_C@_01A@x@", 14), Stop(30)], "a@10? 10-14:0"),
        (
            "an unnamed start ends a function",
            &[Public("a", 10), Public("", 14), Stop(30)],
            "a@10? 10-14:0, @14? 14-30:0",
        ),
        ("an unnamed start is no alias", &[Public("", 10), Public("a", 10), Stop(30)], "a@10? 10-30:0"),
        ("a public names a function that has no name", &[Described("", 10..20, 7), Public("a", 10)], "a@10 10-20:7"),
        ("nothing names it", &[Described("", 10..20, 7)], "@10 10-20:7"),
        (
            "lines before any function",
            &[Loose(2, 1), Loose(5, 2), Public("a", 10), Stop(30)],
            "@2? 2-5:1 5-10:2, a@10? 10-30:0",
        ),
        ("two runs of lines", &[Loose(2, 1), Loose(5, NO_LINE), Loose(8, 3), Stop(30)], "@2? 2-5:1, @8? 8-30:3"),
        (
            "ends at the next public or stop",
            &[Public("b", 20), Public("a", 10), Stop(30)],
            "a@10? 10-20:0, b@20? 20-30:0",
        ),
        ("nothing to end at", &[Public("a", 10)], ""),
        ("ends at its size", &[Sized("a", 10, 4), Stop(30)], "a@10 10-14:0"),
        ("a size does not pass a stop", &[Sized("a", 10, 99), Stop(30)], "a@10 10-30:0"),
        ("ends with its unwind entry", &[Public("a", 10), Unwind(10..15, 10), Stop(30)], "a@10 10-15:0"),
        ("ends before another's unwind entry", &[Public("a", 10), Unwind(18..25, 18), Stop(30)], "a@10? 10-18:0"),
        (
            "has chained parts",
            &[Public("a", 10), Unwind(10..15, 10), Unwind(40..45, 10), Stop(50)],
            "a@10 10-15:0 40-45:0",
        ),
        ("ends at a described function", &[Public("a", 10), Described("f", 20..30, 7)], "a@10? 10-20:0, f@20 20-30:7"),
        ("a label is dropped", &[Described("f", 10..20, 7), Public("label", 15), Stop(30)], "f@10 10-20:7"),
        ("the kept copy has the lines", &[Folded("f", 10..20, 7), Described("g", 10..20, 8)], "g@10 10-20:8, f=10"),
        (
            "loose lines fill in",
            &[Public("a", 10), Stop(30), Loose(20, 2), Loose(10, 1), Listed(10, 9)],
            "a@10? 10-20:1 20-30:2",
        ),
        ("listings come last", &[Described("f", 10..20, NO_LINE), Loose(40, 1), Listed(10, 9)], "f@10 10-20:9"),
        ("its own lines come first", &[Described("f", 10..20, 7), Loose(10, 1)], "f@10 10-20:7"),
    ];
    for (case, facts, expected) in cases {
        let mut symbols = Symbols::default();
        for fact in facts {
            match *fact {
                Described(name, ref code, line) => add_function(&mut symbols, name, code.clone(), line, true),
                Folded(name, ref code, line) => add_function(&mut symbols, name, code.clone(), line, false),
                Public(name, address) => add_public(&mut symbols, name, address, 0),
                Sized(name, address, size) => add_public(&mut symbols, name, address, size),
                Stop(address) => symbols.boundaries.push(address),
                Unwind(ref code, owner) => symbols.extents.push(Extent { start: code.start, end: code.end, owner }),
                Loose(address, line) => symbols.loose_lines.push(LooseLine { address, file: None, line }),
                Listed(address, line) => symbols.listing_lines.push(LooseLine { address, file: None, line }),
            }
        }
        symbols.finish();
        assert_eq!(show(&symbols), expected, "{case}");
    }
}

#[test]
fn data_is_told_by_its_name() {
    let data = ["??_7A@@6B@", "??_R0?AVA@@@8", "__real@3ff00000", "?limit@A@@2HB", "__imp__Sleep@4", "__TI1?AVA@@"];
    for name in data {
        assert!(is_data_name(name.as_bytes()), "{name}");
    }
    let code = ["??_GA@@UAEPAXI@Z", "??_9A@@$BA@AE", "?dtor$0@?0??f@@YAXXZ@4HA", "?f@@9", "__imp_load_f", "_TI1_init"];
    for name in code {
        assert!(!is_data_name(name.as_bytes()), "{name}");
    }
}

#[test]
fn the_name_that_goes_with_the_lines_is_chosen() {
    // The source's name, the publics, and then the chosen name followed by the aliases.
    let cases: [(Option<&str>, &[&str], &[&str]); 8] = [
        (Some("f"), &[], &["f"]),
        (None, &["_f"], &["_f"]),
        (None, &["b", "a", "b"], &["b", "a"]),
        (Some("square"), &["?square@@YAHH@Z"], &["?square@@YAHH@Z"]),
        (Some("square"), &["?twice@@YAHH@Z"], &["square", "?twice@@YAHH@Z"]),
        (Some("square"), &["?twice@@YAHH@Z", "?square@@YAHH@Z"], &["?square@@YAHH@Z", "?twice@@YAHH@Z"]),
        (Some("B::get"), &["?get@A@@QAEHXZ", "?get@B@@QAEHXZ"], &["?get@B@@QAEHXZ", "?get@A@@QAEHXZ"]),
        (Some("run"), &["_stop@4", "_run@4"], &["_run@4", "_stop@4"]),
    ];
    for (described, publics, expected) in cases {
        let mut symbols = Symbols::default();
        let described = described.map(|name| symbols.plain_name(name.as_bytes()).unwrap());
        for name in publics {
            add_public(&mut symbols, name, 10, 0);
        }
        let publics = std::mem::take(&mut symbols.publics);
        let mut aliases = Vec::new();
        let mut names = vec![symbols.choose_name(described, &publics, &mut aliases)];
        names.extend(aliases.iter().map(|alias| alias.name));
        let names: Vec<&str> = names.into_iter().map(|name| text(&symbols, name)).collect();
        assert_eq!(names, expected);
    }
}

#[test]
fn translating_follows_moved_code() {
    /// Code, and where it now starts.
    type Move = (Range<u32>, u32);
    let cases: [(&str, &[Move], &str); 4] = [
        ("moved whole", &[(10..20, 110)], "f@110 110-120:7, g=110"),
        ("split, with its end in front", &[(10..15, 200), (15..20, 100)], "f@200 200-205:7 100-105:7, g=200"),
        ("its entry is removed", &[(15..20, 100)], "f@100 100-105:7"),
        ("all of it is removed", &[], ""),
    ];
    for (case, moves, expected) in cases {
        let mut symbols = Symbols::default();
        add_function(&mut symbols, "f", 10..20, 7, true);
        add_public(&mut symbols, "g", 10, 0);
        symbols.finish();
        symbols.translate(|code| {
            let mut pieces = Vec::new();
            for (old, new) in moves {
                let (start, end) = (code.start.max(old.start), code.end.min(old.end));
                if start < end {
                    pieces.push(new + start - old.start..new + end - old.start);
                }
            }
            pieces
        });
        assert_eq!(show(&symbols), expected, "{case}");
    }
}
