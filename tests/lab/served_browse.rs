//! Browsing a served store in a real browser.

use serde_json::json;

use crate::common::Sandbox;
use crate::tab::Tab;

fn follow(tab: &mut Tab, selector: &str, text: &str) {
    tab.leave_by(|tab| tab.click(selector, text));
}

fn search(tab: &mut Tab, text: &str) {
    tab.type_in("[name=q]", text);
    tab.leave_by(|tab| tab.press_enter(false));
}

#[test]
fn links_and_searches_lead_from_a_release_to_a_function() {
    let lab = Sandbox::demo();
    let map = lab.text("bin/codec.map");
    for number in 1..=60 {
        lab.write(format!("old/{number}/codec.map"), map.replace("6955b900", &format!("{number:08x}")));
    }
    lab.run("archive --store s --release 0.9 old").exits(0);
    let long = "a_long_name".repeat(6);
    lab.run(&format!("archive --store s --originals --release <img/src=x>#&{long} --meta {long}={long} bin")).exits(0);
    let (server, mut tab) = (lab.serve("--store s --source src"), Tab::new(&lab));

    tab.open(&server.url);
    follow(&mut tab, "nav a", "Builds");
    follow(&mut tab, ".pager a", "Next");
    tab.shows(".pager", "2 of 2");
    tab.check_view("builds");
    search(&mut tab, "VIEWER");
    tab.shows("main", "1 build,");

    follow(&mut tab, "nav a", "Releases");
    tab.shows("tbody tr", "<img/src=x>#&");
    tab.check_view("releases");
    follow(&mut tab, "tbody a", "<img");
    tab.shows("main", "4 builds");
    tab.check_view("release");
    follow(&mut tab, "tbody a", "filter.dll");
    tab.shows("main", "ACFEEFF0E5E3E5FB4C4C44205044422E1");
    tab.check_view("build");

    search(&mut tab, "sharp");
    tab.shows("main", "1 function in 1 build");
    follow(&mut tab, "main a", "Search other builds");
    // A lone map names no machine, so the newest of those is searched too.
    tab.shows("main", "1 function in 5 builds");
    tab.check_view("functions");
    follow(&mut tab, "tbody a", "sharpen");
    tab.shows("main", "static int sharpen(");
}

#[test]
fn an_empty_store_has_advice_and_lines_to_copy() {
    let lab = Sandbox::new();
    std::fs::create_dir(lab.path("s")).unwrap();
    let (server, mut tab) = (lab.serve("--store s"), Tab::new(&lab));
    tab.open(&server.url);
    tab.shows("#empty-store", "postlink archive");
    tab.check_view("empty");

    follow(&mut tab, "nav a", "Help");
    tab.check_view("help");
    tab.call("Browser.grantPermissions", json!({ "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"] }));
    tab.click("#windbg button", "Copy");
    tab.wait_until("document.body.innerText.includes('Copied')");
    let lines = format!(".sympath+ srv*C:\\symbols*{}/symbols\n.reload", server.url);
    assert_eq!(tab.evaluate("navigator.clipboard.readText()"), lines);
}
