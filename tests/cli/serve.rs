//! The server's API, its guards and its limits.

use std::io::Write;
use std::time::Duration;

use serde_json::Value;

use crate::common::Sandbox;
use crate::common::served::{Response, Served};
use crate::packages::zip_of;

const RESOLVE: &str = "/api/v1/resolve";

fn archived_demo() -> Sandbox {
    let demo = Sandbox::demo();
    demo.run("run --rebase --release 1.0 --store symbols bin").exits(0);
    demo
}

/// The results, without the two fields that hold paths on the command's machine.
fn without_paths(document: &Value) -> Vec<Value> {
    let mut results = document["results"].as_array().unwrap().clone();
    for result in &mut results {
        result["report"].take();
        result["build"]["symbols"].take();
        result["reason"] = result["reason"].is_null().into();
    }
    results
}

/// Asks until the answer is the expected one. Only a server that never gives it fails.
fn eventually(mut is_so: impl FnMut() -> bool) {
    for _ in 0..600 {
        if is_so() {
            return;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    panic!("it never came to be");
}

fn status_of(server: &Served, query: &str) -> Value {
    server.post(RESOLVE, query).has_status(200).json()["results"][0]["status"].take()
}

#[test]
fn the_api_answers_as_the_command_does() {
    let demo = archived_demo();
    demo.write("all.zip", zip_of(["event.txt", "viewer.dmp"].map(|name| (name, demo.read(format!("crashes/{name}"))))));
    demo.write("address.txt", "0x1060");
    demo.write("wide.txt", crate::common::utf16(&demo.text("crashes/event.txt")));
    let server = demo.serve("--store symbols");
    for (file, flags, parameters) in [
        ("crashes/event.txt", "", ""),
        ("wide.txt", "", "release=&module="),
        ("crashes/dialog.txt", "--release 1.0", "release=1.0"),
        ("crashes/viewer.dmp", "--all-threads", "all-threads"),
        ("all.zip", "", ""),
        ("address.txt", "--rva --module filter.dll --machine x86", "rva=true&module=filter.dll&machine=X86"),
        ("address.txt", "--module filter --load-base 0", "module=filter&load_base=0"),
    ] {
        let expected: Value =
            serde_json::from_str(&demo.json(&format!("resolve --store symbols {flags} {file}")).out).unwrap();
        let answer = server.post(&format!("{RESOLVE}?{parameters}"), demo.read(file)).has_status(200).json();
        assert_eq!(answer["results"][0]["status"], "resolved", "{file}");
        assert_eq!(without_paths(&answer), without_paths(&expected), "{file}");
        assert_eq!(answer["sites"][0]["id"], expected["sites"][0]["id"], "{file}");
    }
    assert_eq!(server.post(&format!("{RESOLVE}?symbol=sharpen"), "").json()["symbols"][0]["module"], "filter.dll");
    server.post(&format!("{RESOLVE}?load-base=high"), "0x1").has_status(400).says("hexadecimal");
    server.post(&format!("{RESOLVE}?in=bin"), "0x1").has_status(400).says("in is not a parameter");
}

#[test]
fn what_is_no_report_is_the_senders_fault() {
    let demo = archived_demo();
    let server = demo.serve("--store symbols");
    let dump = demo.read("crashes/viewer.dmp");
    let path = demo.path("crashes/event.txt").display().to_string();
    for body in [&b""[..], b"hello", &dump[..40], &demo.read("bin/filter.pdb"), b"PK\x03\x04", path.as_bytes()] {
        server.post(RESOLVE, body).has_status(422);
    }
    let zip = zip_of([("cut.dmp", dump[..40].to_vec()), ("whole.dmp", dump)]);
    assert!(server.post(RESOLVE, zip).json()["errors"][0].as_str().unwrap().contains("cut.dmp"));
}

#[test]
fn reports_of_other_releases_are_never_dropped_in_silence() {
    let demo = archived_demo();
    demo.run("archive --store symbols --release 2.0 bin/codec.dll").exits(0);
    let server = demo.serve("--store symbols");
    let event = demo.text("crashes/event.txt");
    let zip = zip_of([("a.txt", event.replace("filter.dll", "codec.dll").into()), ("b.txt", event.into())]);
    assert_eq!(server.post(&format!("{RESOLVE}?release=2.0"), &zip).json()["of_other_releases"], 1);
    for mistyped in ["release=1.O", "new-in=1.O"] {
        server.post(&format!("{RESOLVE}?{mistyped}"), &zip).has_status(400).says("is from release 1.O");
    }
}

#[test]
fn builds_come_in_pages() {
    let demo = archived_demo();
    let server = demo.serve("--store symbols");
    let page = |query: &str| server.get(&format!("/api/v1/builds?{query}")).has_status(200).json();
    let (first, second) = (page("limit=3"), page("limit=3&page=2"));
    assert_eq!((&first["total"], &first["next_page"], &second["next_page"]), (&4.into(), &2.into(), &Value::Null));
    let paged = [first, second].map(|page| page["builds"].as_array().unwrap().clone()).concat();
    let listed = demo.json("store list --store symbols").list("builds");
    let ids = |builds: &[Value]| builds.iter().map(|build| build["debug_id"].clone()).collect::<Vec<_>>();
    assert_eq!(ids(&paged), ids(&listed));
    assert_eq!(page("module=FILTER&release=1.*&since=1d")["total"], 1);
    assert_eq!(page("page=18446744073709551615")["builds"], Value::Array(Vec::new()));
    server.get("/api/v1/builds?page=0").has_status(400);
}

#[test]
fn no_answer_has_a_path_of_the_servers() {
    let demo = archived_demo();
    std::fs::rename(demo.path("symbols"), demo.path("private-store")).unwrap();
    demo.copy("src", "private-source");
    let is_codec =
        |path: &std::path::Path| path.starts_with("builds/codec") && path.extension() == Some("pldb".as_ref());
    let database = demo.files("private-store").into_keys().find(|path| is_codec(path)).unwrap();
    demo.write(demo.path("private-store").join(database), "damaged");
    let server = demo.serve("--store private-store --source private-source");
    server.post(RESOLVE, "filter.dll+0x1060").says("weigh").says("first_line").never_says("private-");
    server.post(RESOLVE, "codec.dll+0x1000").says(".pldb").never_says("private-");
    server.post(RESOLVE, "other.dll+0x1000").says("no symbols").never_says("private-");
    server.post(&format!("{RESOLVE}?symbol=a&module=other"), "").has_status(404).never_says("private-");
    server.get("/api/v1/builds").says("\"unreadable_files\": 1").never_says("private-");
}

#[test]
fn a_token_guards_all_but_health_and_stays_out_of_the_log() {
    let demo = archived_demo();
    let server = demo.serve_with_token("--store symbols", "open:sesame");
    for path in ["/api/v1/builds", "/symbols/a/b/a", "/buildid/00/debuginfo", "/nothing", "/healthz/../api/v1/builds"] {
        let refused = server.get(&format!("{path}?token=open:sesame")).has_status(401);
        assert!(refused.header("www-authenticate").unwrap().starts_with("Basic "));
    }
    server.get("/healthz").has_status(200);
    for (header, status) in [
        ("Authorization: Bearer open:sesame", 200),
        ("authorization: bearer  open:sesame", 200),
        // As `printf any:open:sesame | base64` gives it.
        ("Authorization: Basic YW55Om9wZW46c2VzYW1l", 200),
        ("Authorization: Bearer open:sesam", 401),
        ("Authorization: Bearer ", 401),
        ("Authorization: Basic open:sesame", 401),
        ("Cookie: postlink=open:sesame", 401),
    ] {
        server.ask("GET", "/api/v1/builds", &[header], b"").has_status(status);
    }
    let log = server.log();
    assert!(log.contains("GET /api/v1/builds 200") && !log.contains("sesam") && !log.contains("YW55"), "{log}");
}

#[test]
fn without_a_token_it_is_for_this_machine_alone() {
    let demo = archived_demo();
    // It refuses before it binds, and this address is reserved for documents.
    demo.run("serve --store symbols --listen 192.0.2.1:0").exits(2).says("POSTLINK_TOKEN");
    let server = demo.serve("--store symbols");
    for (host, status) in [("localhost:1", 200), ("[::1]:8310", 200), ("rebound.example", 403)] {
        server.ask("GET", "/api/v1/builds", &[&format!("Host: {host}")], b"").has_status(status);
    }
    demo.write("postlink.toml", "[serve]\nallow-anonymous = true\n");
    demo.serve("--store symbols").ask("GET", "/api/v1/builds", &["Host: symbols.example"], b"").has_status(200);
}

#[test]
fn too_much_is_413() {
    let demo = archived_demo();
    let server = demo.serve("--store symbols --max-upload 1");
    Response::read(server.start("POST", RESOLVE, &[], 1 << 40)).has_status(413);

    let mut chunked = std::net::TcpStream::connect(server.url.strip_prefix("http://").unwrap()).unwrap();
    let head = format!("POST {RESOLVE} HTTP/1.1\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n100001\r\n");
    chunked.write_all((head + &" ".repeat((1 << 20) + 1)).as_bytes()).unwrap();
    Response::read(chunked).has_status(413);

    server.post(RESOLVE, zip_of([("log.txt", vec![b'a'; 5 << 20])])).has_status(413).says("log.txt");
    server.post(RESOLVE, "filter.dll+0x1060\n".repeat(50_001)).has_status(413).says("50000 frames");
    assert_eq!(status_of(&server, "filter.dll+0x1060"), "resolved");
}

#[test]
fn a_slow_request_is_408_and_one_too_many_is_503() {
    let demo = archived_demo();
    let server = demo.serve("--store symbols --request-timeout 1");
    Response::read(server.start("POST", RESOLVE, &[], 100)).has_status(408);

    let server = demo.serve("--store symbols --max-requests 1");
    let mut stalled = Vec::new();
    eventually(|| {
        stalled.push(server.start("POST", RESOLVE, &[], 100));
        let answer = server.get("/api/v1/builds");
        answer.status == 503 && answer.header("retry-after").is_some()
    });
    server.get("/healthz").has_status(200);
    drop(stalled);
    eventually(|| server.get("/api/v1/builds").status == 200);
}

#[test]
fn a_store_is_empty_then_filled_then_gone() {
    let demo = Sandbox::demo();
    let server = demo.serve("--store symbols");
    server.get("/healthz").has_status(200);
    assert_eq!(status_of(&server, "filter.dll+0x1060"), "unresolved");
    assert_eq!(server.get("/api/v1/builds").json()["total"], 0);

    demo.run("archive --store symbols bin").exits(0);
    eventually(|| server.get("/api/v1/builds").json()["total"] == 4);
    // Windows does not move a folder in which a file is mapped, so nothing has been resolved yet.
    std::fs::rename(demo.path("symbols"), demo.path("away")).unwrap();
    eventually(|| server.get("/healthz").status == 503);
    server.post(RESOLVE, "codec.dll+0x1000").has_status(503).says("store cannot be read").never_says("symbols");

    std::fs::rename(demo.path("away"), demo.path("symbols")).unwrap();
    server.get("/healthz").has_status(200);
    assert_eq!(status_of(&server, "codec.dll+0x1000"), "resolved");
}

#[cfg(unix)]
#[test]
fn sigterm_lets_a_running_request_end() {
    use std::io::Read;

    let demo = archived_demo();
    let mut server = demo.serve("--store symbols");
    let (address, query) = (server.url.replace("http://", ""), "filter.dll+0x1060");
    let mut running = std::net::TcpStream::connect(&address).unwrap();
    write!(running, "POST {RESOLVE} HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n", query.len())
        .unwrap();
    running.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    demo.shell(&format!("kill -TERM {}", server.process.id()));
    eventually(|| std::net::TcpStream::connect(&address).is_err());
    running.write_all(query.as_bytes()).unwrap();
    Response::read(running).has_status(200).says("weigh");
    assert_eq!(server.process.wait().unwrap().code(), Some(0));
}
