//! Lists of addresses, which are answered as they are read.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crate::common::{POSTLINK, Ran, Sandbox, marked_line, utf16};

/// More than postlink holds back to see whether its input is a list.
const LONG_BYTES: usize = 300 << 10;

/// A `postlink resolve` that is kept open, as by a profiler.
struct Conversation {
    child: Child,
    lines: Receiver<String>,
}

impl Conversation {
    fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        let mut child = sandbox.command(POSTLINK, arguments).stdin(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines }
    }

    fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// The limit only keeps a failure from hanging.
    #[track_caller]
    fn line(&self) -> String {
        self.lines.recv_timeout(Duration::from_secs(120)).expect("no answer came while the input was open")
    }

    fn end(self) -> Ran {
        let mut ran = Ran::from("resolve".to_owned(), self.child.wait_with_output().unwrap());
        ran.out = self.lines.iter().map(|line| line + "\n").collect();
        ran
    }
}

/// Short in addresses, so that a test is quick, and long in bytes.
fn padded(list: &str) -> String {
    list.replace('\n', &format!("{}\n", " ".repeat(LONG_BYTES / list.lines().count())))
}

#[test]
fn each_line_is_answered_before_the_next_is_sent() {
    let demo = Sandbox::demo();
    demo.run("archive bin").exits(0);
    let source = demo.text("src/filter.c");
    let row = |function| {
        format!("0x1060\t{function}\tC:\\demo\\filter.c\t{}\tfilter.dll\tresolved", marked_line(&source, function))
    };
    for (options, address, nowhere) in [
        ("--module filter.dll --rva", "0x1060\n", "0x0\n"),
        ("--module filter.dll --rva", "1060\r\n", "0\r"),
        ("", "filter.dll+0x1060\n", "filter.dll+0x0\n"),
    ] {
        let mut postlink = Conversation::start(&demo, &format!("resolve --format tsv {options}"));
        for _ in 0..3 {
            postlink.send(address);
            assert_eq!([postlink.line(), postlink.line()], [row("weigh"), row("sharpen")]);
            // Half a line is no address.
            let (start, end) = address.split_at(3);
            postlink.send(&format!("{nowhere}{start}"));
            assert_eq!(postlink.line(), "0x0\t\t\t\tfilter.dll\tunresolved");
            postlink.send(end);
            assert_eq!([postlink.line(), postlink.line()], [row("weigh"), row("sharpen")]);
        }
        assert_eq!(postlink.end().exits(1).out, "");
    }
}

#[test]
fn a_crash_after_the_list_is_still_traced() {
    let demo = Sandbox::demo();
    demo.run("archive bin").exits(0);
    let mut postlink = Conversation::start(&demo, "resolve");
    postlink.send("render.dll+0x1000\n");
    assert_eq!(postlink.line(), "render.dll+0x1000");
    postlink.send(&demo.text("crashes/event.txt"));
    postlink.end().exits(0).says("line 2 is no address").says("access violation").says("weigh at");
}

#[test]
fn a_streamed_list_is_spelt_as_a_whole_one() {
    let demo = Sandbox::demo();
    demo.run("archive bin").exits(0);
    let offsets: String = (0xff0..0x1120).map(|rva| format!("{rva:#x}\n")).collect();
    let in_modules = offsets.replace("0x10", "filter.dll+0x10").replace("0x11", "render.dll+0x11");
    let in_modules = in_modules.replace("0xff", "codec.dll+0xff");
    for (options, list) in [("--module filter.dll --rva", offsets), ("", in_modules)] {
        for format in ["text", "json", "tsv"] {
            let command = format!("resolve {options} --format {format}");
            demo.write("list.txt", &list);
            let whole = demo.run(&format!("{command} list.txt")).exits(1).says("weigh").out;
            let long = padded(&list);
            for bytes in [long.clone().into_bytes(), long.replace('\n', "\r").into_bytes(), utf16(&long)] {
                demo.write("list.txt", bytes);
                assert_eq!(demo.run(&format!("{command} list.txt")).exits(1).out, whole, "{command}");
            }
        }
    }
}

#[test]
fn json_stays_one_document_when_a_text_follows_the_list() {
    let demo = Sandbox::demo();
    demo.run("archive bin").exits(0);
    demo.write("log.txt", padded(&"render.dll+0x1000\n".repeat(100)) + &demo.text("crashes/event.txt"));
    let ran = demo.json("resolve log.txt").exits(0).says("line 101 is no address");
    let roles: Vec<_> = ran.list("results").iter().map(|answer| answer["role"].clone()).collect();
    assert_eq!(roles, [vec!["address"; 100], vec!["fault"]].concat());
}

#[test]
fn a_name_that_looks_like_a_formula_stays_text() {
    let demo = Sandbox::demo();
    let map = demo.text("bin/filter.map");
    for name in ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\"=1+1\""] {
        demo.write("alone/filter.map", map.replace("_filter_row ", &format!("{name} ")));
        let command = "resolve --in alone/filter.map --format tsv";
        demo.write("list.txt", "0x1000\n".repeat(1000));
        for query in ["--rva 0x1000", "--rva list.txt", "--symbol 1"] {
            demo.run(&format!("{command} {query}")).exits(0).says(&format!("0x1000\t'{name}\t"));
        }
    }
}

#[test]
fn line_by_line_every_line_gets_an_answer_that_ends() {
    let demo = Sandbox::demo();
    demo.copy("bin/filter.dll", "bin/My Filter.dll");
    demo.run("archive 'bin/My Filter.dll'").exits(0);
    let mut postlink = Conversation::start(&demo, "resolve --line-by-line --format tsv");
    postlink.send("ntdll.dll+0x5dca8\n???\nMy Filter.dll+0x1060\r\n");
    let functions = [(); 6].map(|()| postlink.line().split('\t').nth(1).map(str::to_owned));
    assert_eq!(
        functions.each_ref().map(Option::as_deref),
        [Some(""), None, None, Some("weigh"), Some("sharpen"), None]
    );
    assert_eq!(postlink.end().exits(1).out, "");
    demo.pipe("resolve", "\"My Filter.dll+0x1060\"\n").exits(0).says("weigh");
}

#[test]
fn a_title_does_not_make_a_list_a_stack() {
    let demo = Sandbox::demo();
    let list = "filter.dll+0x1060\nfilter.dll+0x1020\n";
    let answer = |text: &str| demo.pipe("resolve --in bin --format tsv", text).exits(0).out;
    assert_eq!(answer(&format!("Address\n{list}")), answer(list));
}
