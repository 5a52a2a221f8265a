//! Maps of GNU ld, Delphi and C++Builder, and ARM listings. The files are written by hand.

use crate::common::{Sandbox, in_repository, utf16, with_windows_1252_spaces};

fn dialects() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(in_repository("tests/data/dialects"), "");
    sandbox
}

/// `function+offset:line`, or nothing if no function is there.
fn place(sandbox: &Sandbox, map: &str, address: &str) -> String {
    let answer = sandbox.json(&format!("resolve --in {map} {address}")).first();
    let frame = &answer["frames"][0];
    match (frame["function"].as_str(), answer["offset"].as_str()) {
        (Some(function), Some(offset)) if answer["status"] == "resolved" => {
            format!("{function}+{offset}:{}", frame["line"].as_u64().unwrap_or(0))
        }
        _ => String::new(),
    }
}

const PLACES: [(&str, &str, &str); 12] = [
    ("gnu-x86.map", "0x62001004", ""),
    ("gnu-x86.map", "0x62001014", "decode+0x4:0"),
    ("gnu-x86.map", "0x62001028", "Codec::reset(int, char)+0x0:0"),
    ("gnu-x86.map", "0x62001044", ""),
    ("gnu-x86.map", "0x62001054", "clamp_value(int)+0x4:0"),
    ("gnu-x86.map", "0x62001060", ""),
    ("delphi-x64.map", "0x140001004", "System.Move+0x4:0"),
    ("delphi-x64.map", "0x140001034", ""),
    ("delphi-x64.map", "0x140001054", "Shop.TCart.Add+0x14:13"),
    ("delphi-x64.map", "0x140002000", ""),
    ("builder.map", "0x401004", "_main+0x4:0"),
    ("builder.map", "0x401084", "__fastcall TCart::Add(int, int)+0x4:0"),
];

#[test]
fn each_dialect_reads_the_same_however_its_text_is_stored() {
    let forms: [fn(&str) -> Vec<u8>; 11] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace(' ', "\u{a0}").into(),
        |text| with_windows_1252_spaces(text, " "),
        |text| with_windows_1252_spaces(text, "  "),
        utf16,
        |text| (text.replace('\n', "\r") + "\n").into(),
        |text| text.replace('\n', "\r").replace(' ', "\u{202f}").into(),
        |text| format!("The map of release 4\n\n{text}").into(),
    ];
    for (number, form) in forms.into_iter().enumerate() {
        let sandbox = dialects();
        for (map, address, expected) in PLACES {
            sandbox.write("copy.map", form(&sandbox.text(map)));
            assert_eq!(place(&sandbox, "copy.map", address), expected, "{map} at {address}, in form {number}");
        }
    }
}

#[test]
fn a_map_that_was_cut_short_is_refused() {
    let sandbox = dialects();
    for (map, end) in [("gnu-x86.map", " *fill*"), ("delphi-x64.map", "    13 0001"), ("builder.map", " 0001:00000080")]
    {
        sandbox.write("cut.map", sandbox.text(map).rsplit_once(end).unwrap().0);
        sandbox.run("archive --store store cut.map").exits(2).says("truncated");
    }
}

#[test]
fn a_gnu_map_of_another_system_is_refused_by_name() {
    let sandbox = dialects();
    let map = sandbox.text("gnu-x86.map").replace("pei-i386", "elf32-i386").replace("__image_base__", "start");
    sandbox.write("linux.map", map);
    sandbox.run("check linux.map").exits(2).says("elf32-i386");
}

#[test]
fn other_linkers_get_no_advice_about_microsofts_options() {
    let sandbox = dialects();
    for (map, verdict) in [("delphi-x64.map", "pass"), ("builder.map", "fail error"), ("gnu-x86.map", "fail error")] {
        let ran = sandbox.json(&format!("check {map}")).never_says("/MAP").never_says("/Zi");
        assert_eq!(ran.verdict("", "PL1002"), verdict, "{map}");
    }
}

#[test]
fn an_arm_listing_gives_the_line_and_the_instruction() {
    let answer = dialects().json("resolve --in arm.map --in arm.cod 0x11004").first();
    assert_eq!(answer["frames"][0]["file"], r"C:\demo\arm.c");
    assert_eq!(answer["frames"][0]["line"], 4);
    assert_eq!(answer["instruction"], "ldr r0, [r1, #4]");
}
