//! Crash texts in the layouts of many programs, as they are printed and as people pass them on.

use std::collections::BTreeSet;

use rayon::prelude::*;
use regex::Regex;
use serde_json::Value;

use crate::common::{Ran, Sandbox, demo_stack, hex, in_repository, utf16};
use crate::scoring::{Expected, Verdict, archived_demo, judge, lines_by_stack, list_or_empty, summary};

const INDEX: &str = include_str!("../data/crash-texts/INDEX.tsv");

/// A row of INDEX.tsv.
struct Sample {
    file: &'static str,
    flags: &'static str,
    expected: Expected<'static>,
}

impl Sample {
    fn resolve(&self, demo: &Sandbox, folder: &str) -> Ran {
        demo.json(&format!("resolve {} {folder}/{}", self.flags, self.file))
    }
}

fn samples() -> Vec<Sample> {
    let sample = |row: &'static str| match row.split('\t').collect::<Vec<_>>()[..] {
        [file, status, module, rva, lines, flags, _meaning] => {
            Sample { file, flags, expected: Expected { status, module, rva, lines } }
        }
        _ => panic!("not a row of seven columns: {row}"),
    };
    INDEX.lines().skip(1).map(sample).collect()
}

fn demo_with_texts() -> Sandbox {
    let demo = archived_demo();
    demo.copy(in_repository("tests/data/crash-texts"), "texts");
    demo
}

/// Fails with everything that `failure` finds in any sample.
#[track_caller]
fn check_every_sample(failure: impl Fn(&Sample) -> Option<String> + Sync) {
    // A process is slow to start under Wine, and no part of the reader depends on the system.
    let samples: Vec<Sample> = samples().into_iter().step_by(if cfg!(windows) { 25 } else { 1 }).collect();
    let failures: Vec<String> =
        samples.par_iter().filter_map(|sample| Some(format!("{}: {}", sample.file, failure(sample)?))).collect();
    assert!(failures.is_empty(), "{} of {} texts failed:\n{}", failures.len(), samples.len(), failures.join("\n"));
}

#[track_caller]
fn fault(ran: &Ran) -> Value {
    let fault = ran.list("results").into_iter().find(|result| result["role"] == "fault");
    fault.unwrap_or_else(|| panic!("no fault: {ran}"))
}

#[test]
fn every_text_has_a_row_in_the_index() {
    let files = Sandbox::new().files(in_repository("tests/data/crash-texts"));
    let texts: BTreeSet<&str> =
        files.keys().filter_map(|path| path.to_str()).filter(|name| name.ends_with(".txt")).collect();
    assert_eq!(texts, samples().iter().map(|sample| sample.file).collect());
    assert!(!include_str!("../data/crash-texts/cr-line-ends.txt").contains('\n'), "its line ends were converted");
}

#[test]
fn every_text_is_read_rightly() {
    let demo = demo_with_texts();
    check_every_sample(|sample| {
        let ran = sample.resolve(&demo, "texts");
        let verdict = judge(&sample.expected, &ran);
        (verdict != Verdict::Right).then(|| format!("{verdict:?}: want {:?}, got {}", sample.expected, summary(&ran)))
    });
}

/// What must not depend on how a text was saved or passed on.
fn answers(ran: &Ran) -> Vec<String> {
    let mut answers = vec![format!("exit {:?}", ran.code)];
    for result in list_or_empty(ran, "results") {
        let parts = ["stack", "role", "status", "module", "rva"].map(|key| result[key].to_string());
        let parts = parts.join(" ").replace('"', "");
        answers.push(format!("{parts} line {}", result["frames"][0]["line"]));
    }
    answers.extend(list_or_empty(ran, "unread").iter().map(|unread| format!("unread line {}", unread["line"])));
    answers
}

/// `change` is given each text with LF line ends, and returns `None` to leave it out.
#[track_caller]
fn answers_are_the_same_after(change: impl Fn(&str) -> Option<Vec<u8>> + Sync) {
    let demo = demo_with_texts();
    check_every_sample(|sample| {
        let text = demo.text(format!("texts/{}", sample.file)).replace("\r\n", "\n").replace('\r', "\n");
        demo.write(format!("changed/{}", sample.file), change(&text)?);
        let [before, after] = ["texts", "changed"].map(|folder| answers(&sample.resolve(&demo, folder)));
        (before != after).then(|| format!("\n  before {before:?}\n  after  {after:?}"))
    });
}

/// `None` for JSON and XML, which a prefix would break.
fn with_prefix(text: &str, prefix_of_line: impl Fn(usize) -> String) -> Option<Vec<u8>> {
    if text.starts_with(['{', '<']) {
        return None;
    }
    let lines = text.split_inclusive('\n').enumerate();
    Some(lines.map(|(number, line)| prefix_of_line(number) + line).collect::<String>().into_bytes())
}

#[test]
fn crlf_changes_no_answer() {
    answers_are_the_same_after(|text| Some(text.replace('\n', "\r\n").into_bytes()));
}

#[test]
fn lone_carriage_returns_change_no_answer() {
    answers_are_the_same_after(|text| Some(text.replace('\n', "\r").into_bytes()));
}

#[test]
fn an_empty_line_after_each_line_changes_no_answer() {
    let demo = demo_with_texts();
    check_every_sample(|sample| {
        let text = demo.text(format!("texts/{}", sample.file)).replace("\r\n", "\n").replace('\r', "\n");
        demo.write(format!("changed/{}", sample.file), text.replace('\n', "\n\n"));
        let ran = sample.resolve(&demo, "changed");
        (judge(&sample.expected, &ran) != Verdict::Right).then(|| summary(&ran))
    });
}

#[test]
fn an_assertion_above_an_event_is_told() {
    let demo = archived_demo();
    let event = demo.text("crashes/event.txt").replace("c0000005", "40000015");
    demo.pipe("resolve", format!("Assertion failed: parts > 0, file money.c, line 5\n{event}")).says("parts > 0");
}

#[test]
fn an_annotated_log_does_not_act_on_a_build_log() {
    let log = "##vso[task.complete] a : error X: b\nCrash at filter.dll+0x1060\n";
    archived_demo().pipe("resolve --annotate", log).says("weigh").never_says("##vso[").never_says(": error X:");
}

#[test]
fn utf16_changes_no_answer() {
    answers_are_the_same_after(|text| Some(utf16(text)));
}

#[test]
fn no_break_spaces_change_no_answer() {
    answers_are_the_same_after(|text| Some(text.replace(' ', "\u{a0}").into_bytes()));
}

#[test]
fn mail_quoting_changes_no_answer() {
    answers_are_the_same_after(|text| with_prefix(text, |_| "> ".to_owned()));
}

#[test]
fn a_timestamp_on_each_line_changes_no_answer() {
    answers_are_the_same_after(|text| with_prefix(text, |line| format!("2026-03-04 10:11:12.{:03} ", 300 + line)));
}

#[test]
fn annotations_give_the_same_source_lines_as_plain_answers() {
    let demo = demo_with_texts();
    let source_line = Regex::new(r"\w+\.c:\d+").unwrap();
    // As sets, since a text may print one frame several times.
    let source_lines = |text: &str| -> BTreeSet<String> {
        source_line.find_iter(text).map(|found| found.as_str().to_owned()).collect()
    };
    check_every_sample(|sample| {
        let mut plain = BTreeSet::new();
        for result in list_or_empty(&sample.resolve(&demo, "texts"), "results") {
            for frame in result["frames"].as_array().unwrap() {
                plain.extend(source_lines(&format!("{}:{}", frame["file"].as_str().unwrap_or("?"), frame["line"])));
            }
        }
        // This log also has the address of a breakpoint, which is no part of its crash.
        plain.extend((sample.file == "x64dbg-log.txt").then(|| "viewer.c:34".to_owned()));
        let ran = demo.run(&format!("resolve --annotate {} texts/{}", sample.flags, sample.file));
        let annotations = ran.out.lines().filter_map(|line| line.split_once("  <- "));
        let annotated: BTreeSet<String> = annotations.flat_map(|(_, annotation)| source_lines(annotation)).collect();
        (plain != annotated).then(|| format!("plain {plain:?}, annotated {annotated:?}"))
    });
}

#[test]
fn a_frame_that_gives_no_place_is_listed_as_unread() {
    let demo = archived_demo();
    let text = |second_frame: &str| {
        format!(
            "Exception Code: 0xC0000005\n\n#0 0x6f3a1060 (filter.dll+0x1060)\n{second_frame}\n\
             #2 0x6e911020 (render.dll+0x1020)\n"
        )
    };
    let garbled = "#1 0x???????? (??????????+0x????)";
    demo.write("garbled.txt", text(garbled));
    let ran = demo.json("resolve garbled.txt");
    let unread = list_or_empty(&ran, "unread");
    assert_eq!(unread.len(), 1, "{ran}");
    assert_eq!(unread[0]["line"], 4);
    assert_eq!(unread[0]["text"], garbled);
    assert_eq!(unread[0]["report"], "garbled.txt");
    assert_eq!(lines_by_stack(&ran.list("results")), [["5", "18"]], "{ran}");
    demo.run("resolve garbled.txt").says("not understood").says(garbled);

    demo.write("whole.txt", text("#1 0x6f3a1011 (filter.dll+0x1011)"));
    assert!(list_or_empty(&demo.json("resolve whole.txt").exits(0), "unread").is_empty());
    demo.run("resolve whole.txt").exits(0).never_says("not understood");
}

#[test]
fn a_sanitizers_three_stacks_stay_apart_with_their_titles() {
    let demo = demo_with_texts();
    let ran = demo.json("resolve texts/asan-use-after-free.txt").exits(0);
    let results = ran.list("results");
    let at_line = |line: u64| {
        let result = results.iter().find(|result| result["frames"][0]["line"] == line);
        result.unwrap_or_else(|| panic!("no line {line}: {ran}"))
    };
    let stack_of = |line: u64| at_line(line)["stack"].as_u64().unwrap_or(0);
    let title_of = |line: u64| at_line(line)["stack_title"].as_str().unwrap_or_default();
    let [used, freed, allocated] = [5, 3, 2];
    assert_eq!(BTreeSet::from([used, freed, allocated].map(stack_of)).len(), 3, "{ran}");
    assert_eq!([7, 17, 9].map(stack_of), [used, freed, allocated].map(stack_of), "{ran}");
    assert!(title_of(freed).contains("freed by") && !title_of(used).contains("freed by"), "{ran}");
    assert!(title_of(allocated).contains("allocated by"), "{ran}");
    demo.run("resolve texts/asan-use-after-free.txt").says("freed by");
}

#[test]
fn the_exception_is_told_in_the_reports_own_terms() {
    let demo = demo_with_texts();
    let report = demo.text("texts/asan-use-after-free.txt");
    for (text, access) in [(report.clone(), "read"), (report.replace("READ of", "WRITE of"), "write")] {
        let exception = &fault(&demo.pipe("resolve --format json", &text))["exception"];
        assert_eq!(exception["name"], "heap-use-after-free");
        assert_eq!(exception["access"], access);
        assert_eq!(exception["data_address"], "0x602000000010");
        demo.pipe("resolve", &text).says("heap-use-after-free");
    }
}

#[test]
fn a_call_through_null_is_called_that() {
    let demo = demo_with_texts();
    demo.run("resolve texts/wine-null-call.txt").exits(1).says("null pointer");
    let exception = &fault(&demo.json("resolve texts/wine-null-call.txt"))["exception"];
    assert_eq!(exception["access"], "execute");
    assert_eq!(hex(&exception["data_address"]), 0);
}

#[test]
fn the_offset_in_an_unloaded_module_is_absolute_on_windows_7() {
    let demo = archived_demo();
    let event = demo.text("crashes/event.txt").replace("filter.dll", "filter.dll_unloaded");
    // As Windows 7 has it, and as later versions do.
    for offset in ["0x61001060", "0x00001060"] {
        let event = event.replace("0x00001060", offset);
        let ran = demo.pipe("resolve --format json", &event).exits(0);
        assert_eq!(ran.stack(), demo_stack()[..2], "{offset}");
        assert_eq!(fault(&ran)["rva"], "0x1060");
        let ran = demo.pipe("resolve", &event).exits(0);
        // An echo of the module's name is no note.
        assert!(ran.out.replace("dll_unloaded", "").contains("unloaded"), "{ran}");
    }
}

#[test]
fn look_alike_letters_in_a_retyped_address_are_digits() {
    let demo = archived_demo();
    for retyped in ["Ox61OO1O6O", "0x61OO1O6O", "0x6l00l060"] {
        let dialog = demo.text("crashes/dialog.txt").replace("0x61001060", retyped);
        assert_eq!(demo.pipe("resolve --format json", dialog).exits(0).stack(), demo_stack()[..2], "{retyped}");
    }
}

/// A picture of one grey pixel, with a comment.
fn png(comment: &str) -> Vec<u8> {
    let chunks = [
        (b"IHDR", vec![0, 0, 0, 1, 0, 0, 0, 1, 8, 0, 0, 0, 0]),
        (b"tEXt", format!("Comment\0{comment}").into_bytes()),
        (b"IDAT", miniz_oxide::deflate::compress_to_vec_zlib(&[0, 0x80], 6)),
        (b"IEND", Vec::new()),
    ];
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (name, data) in chunks {
        let chunk = [name.as_slice(), &data].concat();
        file.extend(u32::try_from(data.len()).unwrap().to_be_bytes());
        file.extend(&chunk);
        file.extend(crc32fast::hash(&chunk).to_be_bytes());
    }
    file
}

#[test]
fn a_file_that_is_not_text_is_never_read_as_text() {
    let demo = archived_demo();
    let picture = png("crashed in filter.dll+0x1060\n");
    demo.write("screenshot.png", &picture);
    demo.write("screenshot.txt", &picture);
    for arguments in ["screenshot.png", "screenshot.txt", "--annotate screenshot.png"] {
        demo.run(&format!("resolve {arguments}")).exits(2).says("screenshot.").says("not text").never_says("filter.c");
    }
    demo.pipe("resolve", &picture).exits(2).says("not text").never_says("filter.c");
}

/// The lines are llvm-symbolizer's for libfilter-arm64.so:
///
/// | address | instruction           | line | line one byte back |
/// |---------|-----------------------|------|--------------------|
/// | 0x10488 | the load in `weigh`   | 5    | 21                 |
/// | 0x10454 | the call of `weigh`   | 11   | 11                 |
/// | 0x10458 | where that returns to | 10   | 11                 |
/// | 0x10404 | the call of `sharpen` | 16   | 15                 |
/// | 0x10408 | where that returns to | 17   | 16                 |
#[track_caller]
fn arm64_lines(text: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.copy(in_repository("tests/data/seeds/libfilter-arm64.so"), "libfilter-arm64.so");
    sandbox.run("archive libfilter-arm64.so").exits(0);
    let ran = sandbox.pipe("resolve --format json", text).exits(0);
    lines_by_stack(&ran.list("results")).iter().map(|lines| lines.join(",")).collect()
}

#[test]
fn an_arm64_tombstone_is_not_stepped_back_again() {
    let tombstone = "\
*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
Build fingerprint: 'maker/model/model:13/TQ1A.000000.001/1:user/release-keys'
ABI: 'arm64'
pid: 4120, tid: 4120, name: org.example  >>> org.example <<<
signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0000000000000000
    x0  0000000000000000  x1  0000000000000004  x2  0000000000000000  x3  0000007a1c5c0480
    lr  0000007a1c5c0458  sp  0000007ffd4b7e90  pc  0000007a1c5c0488  pst 0000000060001000

backtrace:
      #00 pc 0000000000010488  /data/app/org.example-1/lib/arm64/libfilter-arm64.so
      #01 pc 0000000000010454  /data/app/org.example-1/lib/arm64/libfilter-arm64.so
      #02 pc 0000000000010404  /data/app/org.example-1/lib/arm64/libfilter-arm64.so (filter_row+8)
      #03 pc 000000000004a0f4  /apex/com.android.runtime/lib64/bionic/libc.so (__libc_init+96)
";
    assert_eq!(arm64_lines(tombstone), ["5,11,16"]);
}

#[test]
fn an_arm64_sanitizer_report_is_not_stepped_back_again() {
    let report = "\
==4120==ERROR: AddressSanitizer: SEGV on unknown address 0x000000000000 (pc 0xffff9c5c0488 bp 0xffffd4b7e9a0 sp 0xffffd4b7e9a0 T0)
==4120==The signal is caused by a READ memory access.
    #0 0xffff9c5c0488  (/opt/app/libfilter-arm64.so+0x10488)
    #1 0xffff9c5c0454  (/opt/app/libfilter-arm64.so+0x10454)
    #2 0xffff9c5c0404  (/opt/app/libfilter-arm64.so+0x10404)
    #3 0xffff9c02773c  (/lib/aarch64-linux-gnu/libc.so.6+0x2773c)

SUMMARY: AddressSanitizer: SEGV (/opt/app/libfilter-arm64.so+0x10488)
";
    assert_eq!(arm64_lines(report), ["5,11,16"]);
}

#[test]
fn true_return_addresses_on_arm64_are_stepped_back() {
    let backtrace = "\
Program crashed with signal 11
#0 0xffff9c5c0488 (/opt/app/libfilter-arm64.so+0x10488)
#1 0xffff9c5c0458 (/opt/app/libfilter-arm64.so+0x10458)
#2 0xffff9c5c0408 (/opt/app/libfilter-arm64.so+0x10408)
";
    assert_eq!(arm64_lines(backtrace), ["5,11,16"]);
}
