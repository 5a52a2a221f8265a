//! From what people send to a line, or to the reason why not.

use crate::common::{Sandbox, demo_stack, in_repository, utf16, with_windows_1252_spaces};

fn worked_example() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(in_repository("tests/data/worked-example"), "example");
    sandbox.copy(in_repository("tests/data/crash-forms"), "forms");
    sandbox.run("archive example/demo.map").exits(0);
    sandbox
}

#[test]
fn the_worked_example_in_every_spelling() {
    let sandbox = worked_example();
    for query in [
        "0x0044a093",
        "DEMO.EXE+0x4a093",
        "0001:00049093",
        "--rva 4a093",
        "--load-base 0xd30000 --module demo.exe 0xd7a093",
        "demo!CDemoView::OnEraseBkgnd+0x573",
        "--in example/demo.map 0x0044a093",
    ] {
        let ran = sandbox.json(&format!("resolve {query}")).exits(0);
        assert_eq!(ran.stack(), ["CDemoView::OnEraseBkgnd(class CDC *) DemoView.cpp:536"], "{query}");
        assert_eq!(ran.first()["offset"], "0x573");
    }
    sandbox.run("resolve 0x6bc8b527").exits(1).says("lies in no known module");
    sandbox.run("resolve 0x400010").exits(1).says("no code section");
}

/// Every answer as the `frames` column of INDEX.tsv has it: `module+rva=function:line`, with the
/// parts that are known.
fn frames_of(answers: &[serde_json::Value]) -> String {
    let mut frames = Vec::new();
    for (index, answer) in answers.iter().enumerate() {
        assert_eq!(answer["role"], if index == 0 { "fault" } else { "caller" }, "{answer}");
        let mut text = answer["module"].as_str().unwrap_or("?").to_owned();
        if let Some(rva) = answer["rva"].as_str() {
            text += &format!("+{rva}");
        }
        let frame = &answer["frames"][0];
        if let Some(function) = frame["function"].as_str() {
            text += &format!("={}", function.split('(').next().unwrap());
        }
        if let Some(line) = frame["line"].as_u64() {
            text += &format!(":{line}");
        }
        frames.push(text);
    }
    frames.join(" ")
}

/// No symbols are archived for these, so only what the text itself says of each frame is held.
#[test]
fn every_frame_of_the_linux_forms_is_read() {
    let sandbox = worked_example();
    let index = sandbox.text("forms/INDEX.tsv");
    let rows = index.lines().map(|row| row.split('\t').collect::<Vec<_>>());
    let rows: Vec<_> = rows.filter(|row| row[2] == "libdemo.so").collect();
    assert_eq!(rows.len(), 6);
    for row in rows {
        let answers = sandbox.json(&format!("resolve forms/{}", row[0])).exits(1).list("results");
        assert_eq!(frames_of(&answers), row[5], "{}", row[0]);
    }
}

#[test]
fn every_windows_form_holds_as_saved_and_as_pasted() {
    let sandbox = worked_example();
    let index = sandbox.text("forms/INDEX.tsv");
    let rows = index.lines().skip(1).map(|row| row.split('\t').collect::<Vec<_>>());
    let rows: Vec<_> = rows.filter(|row| row[2] != "libdemo.so").collect();
    assert_eq!(rows.len(), 40);
    for row in rows {
        let (label, bytes) =
            (if row[1].is_empty() { "utf-8" } else { row[1] }, sandbox.read(format!("forms/{}", row[0])));
        let text = encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().decode(&bytes).0;
        let pasted = format!("Subject: crash\r\n\r\n{}", text.replace('\r', "").replace('\n', "\0\u{1b}[0m\r\n"));
        let saved = sandbox.json(&format!("resolve forms/{} --encoding {label}", row[0]));
        for ran in [
            saved,
            sandbox.pipe("resolve --format json", utf16(&pasted)),
            sandbox.pipe("resolve --format json", text.replace('\r', "").replace('\n', "\r")),
        ] {
            assert_eq!(frames_of(&ran.list("results")), row[5], "{}", row[0]);
            let answer = ran.exits(i32::from(row[4] != "resolved")).first();
            assert_eq!(
                ["module", "rva", "status"].map(|key| answer[key].as_str().unwrap_or_default()),
                row[2..5],
                "{}",
                row[0]
            );
        }
    }
}

#[test]
fn a_listing_gives_the_instruction_and_stands_in_for_lines() {
    let sandbox = worked_example();
    sandbox.run("resolve --in example 0x0044a093").exits(0).says("mov ecx, DWORD PTR [esi-16]");
    let map = sandbox.text("example/demo.map");
    sandbox.write("example/demo.map", map.split("Line numbers").next().unwrap());
    sandbox.run("resolve --in example/demo.map 0x0044a093").exits(0).never_says("536");
    sandbox.run("archive example --store s").exits(0);
    sandbox.run("resolve --store s 0x0044a093").exits(0).says("+0x573 at line 536");

    sandbox.write("DemoView.asm", "?f@@YAXXZ PROC\n; 5 : f();\n\tpush ebp\n?f@@YAXXZ ENDP\n");
    sandbox.run("resolve --in example/demo.map --in DemoView.asm 0x0044a093").exits(2).says("/FAcs");
}

#[test]
fn a_map_and_a_listing_read_the_same_with_a_code_pages_no_break_spaces() {
    for spaces in [" ", "  "] {
        let sandbox = worked_example();
        for (name, bytes) in sandbox.files("example") {
            let saved = with_windows_1252_spaces(&String::from_utf8(bytes).unwrap(), spaces);
            sandbox.write(sandbox.path("example").join(name), saved);
        }
        let answer = sandbox.run("resolve --in example 0x0044a093").exits(0);
        answer.says("+0x573").says("536").says("mov ecx, DWORD PTR [esi-16]");
    }
}

#[test]
fn an_x64_listing_with_run_on_instructions_is_read() {
    let sandbox = Sandbox::new();
    sandbox.copy(in_repository("tests/data/x64-listing"), "");
    sandbox.run("archive .").exits(0);
    sandbox.run("resolve 0x14000100b").exits(0).says("wide.c:4");
    sandbox.run("resolve --in . 0x14000100b").exits(0).says("wide.c:4").says("mov rax, 81985529216486895");
    sandbox.run("resolve --in . 0x14000100f").exits(0).says("wide.c:5").says("mov QWORD PTR [rcx], rax");
}

#[test]
fn a_dll_that_the_loader_moved_is_not_read_at_its_base() {
    let demo = Sandbox::demo();
    let log = "LDR: Dll filter.dll base 10000000 relocated due to collision with C:\\demo\\codec.dll\n\
               Unhandled exception at 0x10001060 (filter.dll) in viewer.exe: 0xC0000005: Access violation.\n";
    demo.pipe("resolve --in bin", log).exits(1).says("collided with codec.dll").says("postlink rebase");
    assert_eq!(demo.json("resolve --in bin 0x10001030").exits(1).first()["status"], "ambiguous");
}

#[test]
fn padding_and_data_belong_to_no_function() {
    let demo = Sandbox::demo();
    demo.run("resolve --in bin codec.dll+0x101e").exits(1).says("padding");
    demo.run("resolve --in bin codec.dll+0x3000").exits(1).says("holds data");
}

#[test]
fn source_is_shown_with_a_warning_once_it_has_changed() {
    let demo = Sandbox::demo();
    let show =
        || demo.run("resolve --in bin --source src crashes/event.txt").exits(0).says(">     5 |     return *kernel");
    demo.write("src/filter.c", demo.text("src/filter.c").replace('\n', "\r\n"));
    show().never_says("has changed");
    demo.write("src/filter.c", demo.text("src/filter.c") + "/* later */");
    show().says("has changed");
}

#[test]
fn a_log_is_annotated_in_place() {
    let demo = Sandbox::demo();
    let ran =
        demo.pipe("resolve --in bin --annotate", "started\nfailed in codec.dll+0x1030\nsize 0x12345678\n").exits(0);
    assert!(
        ran.out.starts_with("started\nfailed in codec.dll+0x1030  <- widen at C:\\demo\\codec.c:2\nsize 0x12345678\n"),
        "{ran}"
    );
}

#[test]
fn a_folder_is_grouped_by_site_most_frequent_first() {
    let demo = Sandbox::demo();
    demo.run("run --rebase bin").exits(0);
    demo.write("crashes/another.txt", demo.text("crashes/event.txt").replace("filter.dll", "render.dll"));
    demo.write("crashes/readme.txt", "nothing here");
    let sites = demo.json("resolve crashes").exits(0).list("sites");
    let sites: Vec<String> = sites.iter().map(|site| format!("{} {}", site["count"], site["function"])).collect();
    assert_eq!(sites, ["3 \"weigh\"", "1 \"draw_row\""]);
}

#[test]
fn names_lead_to_addresses() {
    let demo = Sandbox::demo();
    let symbols = demo.json("resolve --in bin --symbol WID*").exits(0).list("symbols");
    assert!(symbols.len() == 1 && symbols[0]["address"] == "0x10001030" && symbols[0]["size"] == 8, "{symbols:?}");
    demo.run("resolve --in bin --symbol nothing").exits(1);
}

#[test]
fn long_lists_are_answered_exactly_as_short_ones() {
    let demo = Sandbox::demo();
    let list: String = (0xff0..0x1100).map(|rva| format!("{rva:#x}\n")).collect();
    let answers = |list: &str| demo.pipe("resolve --in bin/filter.dll --rva --format tsv", list).exits(1).out;
    assert!(answers(&list).contains("0x1060\tweigh\tC:\\demo\\filter.c\t5\tfilter.dll\tresolved\n"));
    assert_eq!(answers(&list.repeat(40)), answers(&list).repeat(40));
}

#[test]
fn a_frame_that_wine_breaks_over_lines_is_one_frame() {
    let demo = Sandbox::demo();
    demo.run("run --rebase bin").exits(0);
    let text = "Backtrace:\n=>0 0x61001060 sharpen+0x40(width=*** Invalid address 0xffffffeb ***\n\
                , kernel=?) [C:\\demo\\filter.c:11] in filter (0x00000003)\n\
                \x20 1 0x61001011 filter_row+0x11() in filter (0x0050fea0)\n";
    let ran = demo.pipe("resolve --format json", text).exits(0);
    assert_eq!((ran.list("results").len(), &ran.stack()[..]), (2, &demo_stack()[..3]));
}

#[test]
fn a_cut_dump_and_a_text_without_an_address_are_errors() {
    let demo = Sandbox::demo();
    demo.edit("crashes/viewer.dmp", |dump| dump.truncate(300));
    demo.run("resolve --in bin crashes/viewer.dmp").exits(2).says("ask for it again");
    demo.pipe("resolve --in bin", "it just closed").exits(2).says("no crash address");
    demo.run("resolve 0x1000").exits(2).says("no symbol store");
}

#[test]
fn a_retyped_event_is_read_or_refused_but_never_misread() {
    let demo = Sandbox::demo();
    let event = demo.text("crashes/event.txt");
    let (program, rest) = event.split_once('\n').unwrap();
    let without_prefix = event.replace("0x00001060", "1060").replace("0x1a2c", "0x1004");
    for text in [event.replace("0x00001060", "0x1060"), without_prefix, rest.to_owned()] {
        assert_eq!(demo.pipe("resolve --in bin --format json", text).exits(0).stack(), demo_stack()[..2]);
    }
    let without_module = format!("{program}\n{}", rest.split_once('\n').unwrap().1);
    demo.pipe("resolve --in bin", without_module).exits(2).says("no crash address");
    demo.run("resolve --in bin --module filter.dll 0x00001060").exits(1).says("give --rva");
}

#[test]
fn x86_aliases_are_undecorated_in_text_and_not_in_json() {
    let sandbox = Sandbox::demo();
    let mut map = String::new();
    for row in sandbox.text("bin/codec.map").split_inclusive('\n') {
        map += row;
        if row.contains("_DllMain@12") {
            map += &row.replace("_DllMain@12", "_Other@8");
        }
    }
    sandbox.write("codec.map", map);
    sandbox.run("resolve --in codec.map 0x10001020").exits(0).says("DllMain").says("Other").never_says("@");
    sandbox.json("resolve --in codec.map 0x10001020").says("_Other@8").says("_DllMain@12");
}
