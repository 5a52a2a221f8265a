//! The server's page for answers, in a real browser.

use serde_json::json;

use crate::common::{Sandbox, demo_stack, pe};
use crate::tab::Tab;

fn archived() -> Sandbox {
    let lab = Sandbox::demo();
    lab.run("run --rebase --release 1.0 --store s bin").exits(0);
    lab
}

/// Adds a release 2.0 with another link of filter.dll.
fn with_second_release(lab: &Sandbox) {
    lab.copy("bin/filter.dll", "next/filter.dll");
    lab.copy("bin/filter.pdb", "next/filter.pdb");
    lab.edit("next/filter.dll", |image| pe::set(image, pe::TIMESTAMP, &[1, 2, 3, 0x70]));
    lab.run("archive --release 2.0 --store s next").exits(0);
}

fn paste(tab: &mut Tab, url: &str, text: &str) {
    tab.open(url);
    tab.type_in("textarea", text);
    tab.leave_by(|tab| tab.press_enter(true));
}

/// The lead has this step of the demo's stack, whose lines are marked in its sources.
#[track_caller]
fn leads_with(tab: &mut Tab, step: usize) {
    demo_stack()[step].split(' ').for_each(|part| tab.shows("#lead", part));
}

#[track_caller]
fn check(tab: &mut Tab, lab: &Sandbox, name: &str) {
    let text = tab.evaluate("document.body.textContent").as_str().unwrap().replace("|--:|---|---|---|---|---|", "");
    assert!(!text.contains("--") && !text.contains(lab.path("").to_str().unwrap()), "{text}");
    tab.check_view(name);
}

#[test]
fn a_pasted_text_is_answered_and_copied() {
    let lab = archived();
    let (server, mut tab) = (lab.serve("--store s --source src"), Tab::new(&lab));
    tab.open(&server.url);
    check(&mut tab, &lab, "home");
    paste(&mut tab, &server.url, &lab.text("crashes/event.txt"));
    tab.shows("h1", "Access violation in weigh");
    leads_with(&mut tab, 0);
    tab.shows("#lead pre", "return *kernel * pixel;");
    check(&mut tab, &lab, "text");

    tab.call("Browser.grantPermissions", json!({ "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"] }));
    tab.click("button", "Copy as Markdown");
    tab.wait_until("document.body.innerText.includes('Copied')");
    let copied = tab.evaluate("navigator.clipboard.readText()");
    assert!(copied.as_str().unwrap().starts_with("### Access violation in weigh\n"), "{copied}");

    paste(&mut tab, &server.url, "filter.dll+0x1060\nother.dll+0x10\nfilter.dll+0x900000");
    tab.shows("main", "the store has no symbols for other.dll");
    check(&mut tab, &lab, "list");
    paste(&mut tab, &server.url, "It crashed again.");
    tab.shows("main", "no crash address was found");
    check(&mut tab, &lab, "nothing");
}

#[test]
fn the_links_of_a_dropped_dump_last_through_a_later_release() {
    let lab = archived();
    let (server, mut tab) = (lab.serve("--store s --source src"), Tab::new(&lab));
    tab.open(&server.url);
    tab.leave_by(|tab| tab.drop_files(&[lab.path("crashes/viewer.dmp")]));
    leads_with(&mut tab, 0);
    demo_stack().iter().flat_map(|step| step.split(' ')).for_each(|part| tab.shows(".stack", part));
    check(&mut tab, &lab, "dump");

    let links =
        tab.evaluate("[...document.querySelectorAll('.stack a.address')].map(link => link.getAttribute('href'))");
    with_second_release(&lab);
    let later = lab.serve("--store s --source src");
    // The first frame is two steps, since one is inlined.
    for (frame, step) in [(0, 0), (1, 2), (2, 3)] {
        let link = links[frame].as_str().unwrap();
        assert_eq!(link.contains("caller=true"), frame > 0);
        tab.open(&format!("{}{link}", later.url));
        leads_with(&mut tab, step);
        tab.shows("#lead", "release 1.0");
    }
    check(&mut tab, &lab, "place");
    tab.open(&format!("{}/place?module=filter.dll&timestamp=0x1234&rva=0x1060", later.url));
    tab.shows("#lead", "is not in the store");
    check(&mut tab, &lab, "pruned");
}

#[test]
fn a_build_is_chosen_for_a_text_and_for_a_file() {
    let lab = archived();
    with_second_release(&lab);
    let (server, mut tab) = (lab.serve("--store s"), Tab::new(&lab));
    paste(&mut tab, &server.url, &lab.text("crashes/dialog.txt"));
    tab.shows(".offer", "2 builds of filter.dll fit");
    check(&mut tab, &lab, "choice");
    tab.leave_by(|tab| tab.click(".candidates button", "filter.dll 2.0"));
    leads_with(&mut tab, 0);
    tab.shows("#lead", "release 2.0");
    tab.shows(".assumed", "chosen by hand");
    assert!(!tab.text("main").contains("the only one"));
    check(&mut tab, &lab, "chosen");

    tab.open(&server.url);
    tab.choose_files(&[lab.path("crashes/dialog.txt")]);
    tab.leave_by(|tab| tab.click("button", "Resolve"));
    tab.leave_by(|tab| tab.click(".candidates button", "filter.dll 1.0"));
    tab.shows("#lead", "release 1.0");
    // The choice was about the old report.
    tab.leave_by(|tab| tab.drop_files(&[lab.path("crashes/dialog.txt")]));
    tab.shows(".offer", "2 builds of filter.dll fit");
}

#[test]
fn a_load_base_is_given_and_a_module_is_chosen() {
    let lab = Sandbox::demo();
    lab.run("archive --store s bin").exits(0);
    let (server, mut tab) = (lab.serve("--store s"), Tab::new(&lab));
    paste(&mut tab, &server.url, &lab.text("crashes/dialog.txt"));
    check(&mut tab, &lab, "base");
    tab.type_in("[name=base-of]", "filter.dll");
    tab.type_in("[name=base]", "sixty");
    tab.leave_by(|tab| tab.press_enter(false));
    tab.shows("#status", "hexadecimal");
    check(&mut tab, &lab, "wrong-base");
    tab.type_in("[name=load-base]", "61000000");
    tab.leave_by(|tab| tab.press_enter(false));
    leads_with(&mut tab, 0);

    // Before a rebase, the three DLLs have one base.
    paste(&mut tab, &server.url, "0x10001060");
    check(&mut tab, &lab, "modules");
    tab.leave_by(|tab| tab.click(".candidates button", "filter.dll"));
    leads_with(&mut tab, 0);
}

#[test]
fn a_module_with_aslr_is_read_at_its_preferred_base_only_when_asked() {
    const DLL_CHARACTERISTICS: usize = pe::SUBSYSTEM + 2;
    const DYNAMIC_BASE: u8 = 0x40;
    let lab = Sandbox::demo();
    lab.edit("bin/filter.dll", |image| pe::set(image, DLL_CHARACTERISTICS, &[DYNAMIC_BASE]));
    lab.run("archive --store s bin/filter.dll").exits(0);
    let (server, mut tab) = (lab.serve("--store s"), Tab::new(&lab));
    paste(&mut tab, &server.url, "0x10001060");
    tab.shows(".offer", "uses ASLR");
    check(&mut tab, &lab, "aslr");
    tab.leave_by(|tab| tab.click(".candidates button", "filter.dll"));
    leads_with(&mut tab, 0);
    tab.shows("main", "You gave 0x10000000 as the load base of filter.dll");
}

#[test]
fn a_large_file_is_taken_and_a_body_that_is_no_form_is_not() {
    let lab = archived();
    let server = lab.serve("--store s");
    let send = |body: &[u8]| server.ask("POST", "/", &["Content-Type: multipart/form-data; boundary=B"], body);
    let start = b"--B\r\nContent-Disposition: form-data; name=file; filename=a.dmp\r\n\r\n";
    let form = [&start[..], &lab.read("crashes/viewer.dmp"), &vec![0; 40 << 20], b"\r\n--B--\r\n"].concat();
    send(&form).has_status(200).says("Access violation in weigh");
    send(&form[..1000]).has_status(400);
    send(&vec![b'x'; 3 << 20]).has_status(400);
    server.post("/", "filter.dll+0x1060").has_status(400);
}

#[test]
fn several_files_give_sites_without_the_script_and_names_stay_text() {
    const HOSTILE: &str = "<img src=x onerror=alert(1)>";
    let lab = Sandbox::demo();
    lab.run(&format!("run --rebase --store s --release '{HOSTILE}' bin")).exits(0);
    lab.write(format!("{HOSTILE}.dmp"), &lab.read("crashes/viewer.dmp")[..40]);
    lab.write("other.txt", lab.text("crashes/event.txt").replace("filter.dll", "vendor.dll"));
    lab.shell("python3 -m zipfile -c crashes.zip crashes");
    let (server, mut tab) = (lab.serve("--store s"), Tab::new(&lab));
    tab.call("Emulation.setScriptExecutionDisabled", json!({ "value": true }));
    tab.open(&server.url);
    tab.choose_files(&["crashes.zip", "other.txt", &format!("{HOSTILE}.dmp")].map(|name| lab.path(name)));
    tab.leave_by(|tab| tab.click("button", "Resolve"));
    tab.shows("h1", "4 reports at 2 sites");
    tab.shows(".site", &format!("3 in {HOSTILE}"));
    tab.shows(".error", &format!("{HOSTILE}.dmp: this minidump is damaged"));
    assert_eq!(tab.evaluate("document.images.length"), 0);
    check(&mut tab, &lab, "sites");

    let text = format!("\n</textarea>{HOSTILE}\n{}", lab.text("crashes/event.txt"));
    tab.open(&server.url);
    tab.type_in("textarea", &text);
    tab.leave_by(|tab| tab.click("button", "Resolve"));
    assert_eq!(tab.evaluate("[document.images.length, document.querySelector('textarea').value]"), json!([0, text]));
}

#[test]
fn signing_in_leads_to_the_page_that_was_asked_for() {
    let lab = archived();
    let (server, mut tab) = (lab.serve_with_token("--store s", "open sesame"), Tab::new(&lab));
    tab.open(&format!("{}/place?module=filter.dll&timestamp=0x6955b900&rva=0x1060", server.url));
    tab.type_in("[name=token]", "open barley");
    tab.leave_by(|tab| tab.press_enter(false));
    tab.shows("main", "That is not the token");
    check(&mut tab, &lab, "sign-in");
    tab.type_in("[name=token]", "open sesame");
    tab.leave_by(|tab| tab.press_enter(false));
    leads_with(&mut tab, 0);
    assert_eq!(tab.evaluate("document.cookie"), "");
    tab.open(&server.url);
    tab.leave_by(|tab| tab.click("button", "Sign out"));
    tab.open(&server.url);
    tab.shows("h1", "Sign in");
    assert!(!server.log().contains("sesame"));
}

#[test]
fn failures_and_an_empty_store_are_pages() {
    let lab = archived();
    let (server, mut tab) = (lab.serve("--store s --max-upload 1"), Tab::new(&lab));
    tab.open(&format!("{}/nowhere", server.url));
    tab.shows("h1", "Not found");
    check(&mut tab, &lab, "not-found");
    tab.open(&format!("{}/place?module=filter.dll", server.url));
    tab.shows("main", "link is cut short");

    lab.write("large.txt", vec![b' '; 2 << 20]);
    tab.open(&server.url);
    tab.drop_files(&[lab.path("large.txt")]);
    tab.wait_until("document.getElementById('status').innerText.includes('more than this server takes')");
    let refused = crate::common::served::Response::read(server.start("POST", "/", &["Accept: text/html"], 2 << 20));
    refused.has_status(413).says("<h1>That is too large");

    std::fs::rename(lab.path("s"), lab.path("gone")).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(1));
    tab.open(&server.url);
    tab.shows("h1", "out of reach");
    check(&mut tab, &lab, "unreachable");

    let empty = lab.serve("--store s");
    tab.open(&empty.url);
    tab.shows("main", "The store has no builds yet");
    tab.check_view("empty");
}
