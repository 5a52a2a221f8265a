//! The report in a real browser.

use crate::common::Sandbox;

#[test]
fn the_page_opens_without_errors_and_names_stay_text() {
    let lab = Sandbox::demo();
    lab.copy("bin/codec.dll", "bin/<script>alert(1);\"><img src=x>.dll");
    (0..500).for_each(|number| lab.copy("bin/filter.dll", format!("bin/m{number}.dll")));
    for command in ["run --rebase", "check", "bases"] {
        lab.run(&format!("{command} bin --html page.html")).exits(0);
        let ran = lab.shell(
            "[ $(id -u) != 0 ] || as_root=--no-sandbox
             chromium --headless $as_root --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --user-data-dir=$(mktemp -d -p .) --enable-logging=stderr \
                 --dump-dom page.html",
        );
        assert!(!ran.err.contains("CONSOLE"), "{}", ran.err);
        // A browser writes < unescaped inside attributes only.
        let elements = regex::Regex::new("=\"[^\"]*\"").unwrap().replace_all(&ran.out, "");
        assert!(elements.contains("&lt;script&gt;alert(1)") && elements.contains("m499.dll"));
        assert!(!elements.contains("<script") && !elements.contains("<img"));
    }
}
