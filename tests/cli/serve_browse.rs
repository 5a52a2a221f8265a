//! The served pages of releases, builds, functions and help.

use crate::common::Sandbox;
use crate::common::served::{Response, Served};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// The address of the first link that starts so.
#[track_caller]
fn link(page: &Response, start: &str) -> String {
    let text = readable(page);
    let at = text.find(&format!("href=\"{start}")).unwrap_or_else(|| panic!("no link to {start} in {text}"));
    text[at..].split('"').nth(1).unwrap().to_owned()
}

/// With the escapes undone that do not make markup.
fn readable(page: &Response) -> String {
    page.text().replace("&#x2f;", "/").replace("&amp;", "&")
}

#[track_caller]
fn page(server: &Served, path: &str) -> Response {
    server.get(path).has_status(200)
}

/// Archives builds of codec.dll that differ in their timestamps, which count from 1.
fn archive_builds(sandbox: &Sandbox, count: u32) {
    let mut map = sandbox.text("bin/codec.map");
    assert!(map.contains("Timestamp is 6955b900"));
    map = map.replace("6955b900", "STAMP");
    for number in 1..=count {
        sandbox.write(format!("many/{number}/codec.map"), map.replace("STAMP", &format!("{number:08x}")));
    }
    sandbox.run("archive --store s --release many many").exits(0);
}

#[test]
fn an_empty_store_says_how_to_fill_it() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("s")).unwrap();
    let server = sandbox.serve("--store s");
    for path in ["/", "/releases", "/builds", "/functions?q=main"] {
        page(&server, path).says("no builds yet").says("postlink archive");
    }
}

#[test]
fn a_release_leads_to_its_builds_and_a_build_shows_what_is_known() {
    let sandbox = Sandbox::demo();
    let from = format!("--commit {COMMIT} --repository https://github.com/acme/viewer --meta job=nightly-7");
    sandbox.run(&format!("archive --store s --release 1.0 --originals {from} bin")).exits(0);
    sandbox.run("archive --store s --release 1.1 bin/codec.dll").exits(0);
    let server = sandbox.serve("--store s");

    let releases = page(&server, "/releases").says("2 releases");
    assert_eq!(link(&releases, "/builds?"), "/builds?release=1.1");
    page(&server, "/builds?release=1.1").says("1 build,").never_says("filter.dll");
    page(&server, "/builds?q=01234567+FILTER").says("1 build,");
    page(&server, "/builds?q=nothing").says("No build matches");
    page(&server, "/releases?q=.0").says("1 release,");

    let build = page(&server, &link(&page(&server, "/builds?release=1.0"), "/builds/filter.dll/"));
    assert_eq!(link(&build, "https:"), format!("https://github.com/acme/viewer/commit/{COMMIT}"));
    let build = build.says("ACFEEFF0E5E3E5FB4C4C44205044422E1").says("0x6955b900").says("0x10000000");
    build.says("20.00 KiB").says("nightly-7").says("a PDB").says("<td>filter.map").says("ASLR<dd>off");
    server.get("/builds/filter.dll/0").has_status(404);
}

#[test]
fn a_link_to_a_build_lasts_when_better_symbols_are_archived() {
    let sandbox = Sandbox::demo();
    sandbox.copy("bin/codec.map", "alone/codec.map");
    sandbox.run("archive --store s alone").exits(0);
    let address = link(&page(&sandbox.serve("--store s"), "/builds"), "/builds/");
    sandbox.run("archive --store s bin/codec.dll").exits(0);
    page(&sandbox.serve("--store s"), &address).says("a PDB").says("--originals");
}

#[test]
fn pages_hold_every_build_once_and_a_search_says_where_it_stopped() {
    let sandbox = Sandbox::demo();
    archive_builds(&sandbox, 120);
    let server = sandbox.serve("--store s");
    let pages = [1, 2, 3].map(|number| page(&server, &format!("/builds?release=many&page={number}")).text());
    for number in 1..=120 {
        assert_eq!(pages.concat().matches(&format!(">{number:#010x}<")).count(), 1, "{number}");
    }
    assert!(pages[0].contains("release=many&amp;page=2") && !pages[2].contains("rel=\"next\""));
    page(&server, "/builds?page=99").says("3 of 3");
    page(&server, "/builds?page=x").says("1 of 3");

    let first = page(&server, "/functions?q=DllMain&module=codec").says("builds 1 to 100 of 120");
    page(&server, &link(&first, "/functions?")).says("builds 101 to 120 of 120").never_says("Search the next");
    page(&server, "/functions?q=DllMain").says("1 build, the newest");
}

#[test]
fn a_function_leads_to_its_place_and_its_source() {
    let sandbox = Sandbox::demo();
    // The demo was compiled with its sources in the top folder.
    sandbox.copy("src", "");
    let from = format!("--commit {COMMIT} --repository https://gitlab.com/o/r");
    sandbox.run(&format!("archive --store s --release 1.0 {from} bin")).exits(0);
    let server = sandbox.serve("--store s");
    let found = page(&server, "/functions?q=SHARP&release=1.0").says("1 function").says("filter.c:");
    let line = 1 + sandbox.text("filter.c").lines().position(|line| line.contains("sharpen(")).unwrap();
    assert_eq!(link(&found, "https:"), format!("https://gitlab.com/o/r/-/blob/{COMMIT}/filter.c#L{line}"));
    page(&server, &link(&found, "/place?")).says("sharpen").says("filter.c");
    page(&server, "/functions?q=sharp&module=codec").says("No function");
    page(&server, "/functions?q=sharp&release=2.0").says("No build matches that release");
    page(&server, &format!("/functions?q={}", "a".repeat(2000))).says("too long");
    let key = link(&found, "/builds/filter.dll/").replace("/builds/filter.dll/", "module=filter.dll&build=");
    page(&server, &format!("/functions?q=s*n&{key}")).says("Only in").says("sharpen");
}

#[test]
fn names_stay_text_and_damage_shows_no_path() {
    let sandbox = Sandbox::demo();
    sandbox.run("archive --store s --release <i>&\"/é --meta note=<i> bin").exits(0);
    let database = sandbox
        .files("s")
        .into_keys()
        .find(|path| path.starts_with("builds/codec") && path.extension().is_some_and(|end| end == "pldb"));
    sandbox.write(std::path::Path::new("s").join(database.unwrap()), "damaged");
    let server = sandbox.serve(&format!("--store '{}'", sandbox.path("s").display()));
    let folder = sandbox.path("s").parent().unwrap().file_name().unwrap().to_string_lossy().into_owned();
    let release = link(&page(&server, "/releases").says("cannot be read"), "/builds?");
    let build = link(&page(&server, &release).says("3 builds"), "/builds/");
    for path in ["/releases", &release, &build, "/functions?q=a", "/functions?q=%3Ci%3E", "/builds?q=%22%3E%3Ci%3E"] {
        page(&server, path).says("&lt;i&gt;").never_says("<i>").never_says(&folder);
    }
}

#[test]
fn help_uses_the_visitors_address_and_never_shows_the_token() {
    let sandbox = Sandbox::demo();
    sandbox.run("archive --store s bin").exits(0);
    let open = sandbox.serve("--store s");
    let help = page(&open, "/help").never_says("POSTLINK_TOKEN");
    assert!(readable(&help).contains(&format!("srv*C:\\symbols*{}/symbols", open.url)));

    let server = sandbox.serve_with_token("--store s", "a-secret-of-the-team");
    let help_for = |host: &str| {
        let headers = ["Authorization: Bearer a-secret-of-the-team", "X-Forwarded-Proto: https, http", host];
        server.ask("GET", "/help", &headers, b"").has_status(200).never_says("a-secret")
    };
    let help = help_for("Host: symbols.example:8443").says("DEBUGINFOD_HEADERS_FILE");
    assert!(readable(&help).contains("https://user:$POSTLINK_TOKEN@symbols.example:8443/symbols/"));
    help_for("Host: $(word)").never_says("$(word)").says("SERVER");
}

#[test]
fn a_store_that_was_pruned_to_nothing_says_how_to_fill_it() {
    let sandbox = Sandbox::demo();
    sandbox.run("archive --store s --release 1.0 bin").exits(0);
    let server = sandbox.serve("--store s");
    page(&server, "/").never_says("no builds yet");
    sandbox.run("store prune --store s --release 1.0 --yes").exits(0);
    for path in ["/", "/diff"] {
        page(&server, path).says("no builds yet");
    }
}

#[test]
fn every_page_behind_a_token_can_sign_out() {
    let sandbox = Sandbox::demo();
    sandbox.run("archive --store s bin").exits(0);
    let (open, guarded) = (sandbox.serve("--store s"), sandbox.serve_with_token("--store s", "a-secret-of-the-team"));
    let headers = ["Authorization: Bearer a-secret-of-the-team", "Accept: text/html"];
    for path in
        ["/", "/releases", "/diff", "/builds", "/functions", "/help", "/place?module=codec&rva=1000", "/nothing"]
    {
        guarded.ask("GET", path, &headers, b"").says("Sign out");
        open.ask("GET", path, &headers[1..], b"").never_says("Sign out");
    }
    page(&guarded, "/sign-in").never_says("Sign out");
}
