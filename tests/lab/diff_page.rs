//! The page of a comparison in a real browser, as a file and served.

use crate::common::Sandbox;
use crate::tab::Tab;
use crate::{LINK_DLL, cl};

/// From `old` to `new`, `grows` gains 6,000 bytes, `shrinks` loses 2,000, and 500 small functions come.
fn two_builds() -> Sandbox {
    let lab = Sandbox::new();
    let function = |name: &str, bytes: u32| format!("void {name}(void) {{ __asm__(\".fill {bytes}, 1, 0x90\"); }}\n");
    for (side, grows, shrinks, small) in [("old", 100, 2100, 0), ("new", 6100, 100, 500)] {
        let entry = "int DllMain(void) { return 1; }\n";
        lab.write("core/main.c", function("grows", grows) + &function("shrinks", shrinks) + entry);
        let long = "a_long_name".repeat(9);
        lab.write("extra/small.c", (0..small).map(|n| function(&format!("{long}{n}"), 3)).collect::<String>());
        let export = if side == "old" { "/export:shrinks" } else { "" };
        lab.shell(&format!(
            "mkdir {side} && {} /Z7 core/main.c extra/small.c &&
             {LINK_DLL} /debug /opt:noref,noicf {export} main.obj small.obj '/out:{side}/<img src=x>.dll'",
            cl("x86_64")
        ));
    }
    lab
}

fn area(tab: &mut Tab, function: &str) -> f64 {
    let tile = format!("document.querySelector('.tile[title^=\"{function} in\"]')");
    tab.evaluate(&format!("{tile}.offsetWidth * {tile}.offsetHeight")).as_f64().unwrap()
}

#[test]
fn tiles_are_as_large_as_their_changes() {
    let lab = two_builds();
    lab.run("diff old new --fail-on removed-export --html page.html").exits(1);
    let mut tab = Tab::new(&lab);
    tab.open(&format!("file://{}", lab.path("page.html").display()));
    tab.shows("main", "<img src=x>.dll lost an export");
    tab.shows(".tile.grew[title^=grows]", "+6,000");
    tab.shows(".tile.shrank[title^=shrinks]", "-2,000");
    tab.shows("#treemap", "500 more");
    let ratio = area(&mut tab, "grows") / area(&mut tab, "shrinks");
    assert!((2.9..3.1).contains(&ratio), "{ratio}");
    assert_eq!(tab.evaluate("document.querySelectorAll('img, script').length"), 0);
    tab.check_view("diff");
}

#[test]
fn a_release_leads_to_its_comparison_and_the_form_to_any_other() {
    let lab = two_builds();
    lab.run("archive --store s --release 1.0 old").exits(0);
    lab.run("archive --store s --release 2.0&<b>#+ new").exits(0);
    let (server, mut tab) = (lab.serve("--store s"), Tab::new(&lab));
    tab.open(&format!("{}/releases", server.url));
    tab.check_view("releases-to-compare");
    tab.leave_by(|tab| tab.click("tbody a", "Compare"));
    tab.shows("h1", "from 1.0 to 2.0&<b>#+");
    tab.shows(".tile.grew[title^=grows]", "+6,000");
    tab.check_view("served-diff");

    tab.leave_by(|tab| tab.click("nav a", "Compare"));
    tab.evaluate(
        "document.querySelector('[name=old]').selectedIndex = 0; document.querySelector('[name=new]').value = '1.0'",
    );
    tab.leave_by(|tab| tab.click("button", "Compare"));
    tab.shows(".tile.shrank[title^=grows]", "-6,000");
}
