//! `--store http://…`, and a server whose own store or symbol server goes away for a while.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use crate::common::bucket::{confine, in_folder_and_bucket};
use crate::common::served::Served;
use crate::common::server::{Reply, Server, file_under};
use crate::common::{POSTLINK, Ran, Sandbox, demo_stack, in_repository};

const TOKEN: &str = "a-token-that-no-message-shows";
const ROUTES: &str = "/api/v1/store";

fn client(demo: &Sandbox, url: &str, arguments: &str) -> Command {
    let mut command = demo.command(POSTLINK, &format!("{arguments} --store {url}"));
    confine(&mut command, url, &demo.path("client"));
    command
}

fn through(demo: &Sandbox, url: &str, arguments: &str) -> Ran {
    Ran::of(&mut client(demo, url, arguments))
}

fn with_token(demo: &Sandbox, url: &str, token: &str) -> Ran {
    Ran::of(client(demo, url, "resolve crashes/event.txt").env("POSTLINK_TOKEN", token)).never_says(TOKEN)
}

fn archived() -> Sandbox {
    let demo = Sandbox::demo();
    demo.run("archive bin --release 1.0").exits(0);
    demo
}

fn a_database(demo: &Sandbox) -> (String, Vec<u8>) {
    demo.stored_files().into_iter().find(|(name, _)| name.ends_with(".pldb")).unwrap()
}

/// The number of tries only keeps a failing test from hanging.
#[track_caller]
fn eventually(is_so: impl Fn() -> bool) {
    for _ in 0..400 {
        if is_so() {
            return;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    panic!("it never came about");
}

/// Answers each request with the bytes that `answer` makes of its first line and headers.
fn raw_server(answer: impl Fn(String) -> Vec<u8> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = Arc::new(answer);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || {
                let (mut head, mut byte) = (Vec::new(), [0]);
                while !head.ends_with(b"\r\n\r\n") && stream.read_exact(&mut byte).is_ok() {
                    head.push(byte[0]);
                }
                let _ = stream.write_all(&answer(String::from_utf8(head).unwrap()));
                let _ = stream.shutdown(Shutdown::Write);
            });
        }
    });
    url
}

/// What the server at `url` answers to a request without a body.
fn pass_on(url: &str, head: &str) -> Vec<u8> {
    let mut stream = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
    stream.write_all(head.replacen("\r\n", "\r\nConnection: close\r\n", 1).as_bytes()).unwrap();
    let mut answer = Vec::new();
    let _ = stream.read_to_end(&mut answer);
    answer
}

fn status(code: u16) -> Vec<u8> {
    format!("HTTP/1.1 {code} Status\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").into()
}

in_folder_and_bucket!(every_reading_command_works_through_a_server, a_range_gives_the_start_of_a_file);

fn every_reading_command_works_through_a_server(demo: &Sandbox) {
    demo.run("archive bin --release 1.0 --originals").exits(0);
    let served = demo.serve("");
    let run = |arguments: &str| through(demo, &served.url, arguments);
    assert_eq!(run("resolve crashes/viewer.dmp --format json").exits(0).stack(), demo_stack());
    run("resolve crashes/event.txt --release 1.0").exits(0).says("weigh");
    run("resolve stranger.dll+0x1000").exits(1);
    assert_eq!(run("store list --format json").exits(0).list("builds").len(), 4);
    run("store verify").exits(0).says("Verified 4 databases");
    run("check bin/viewer.exe --archived --release 1.0").exits(0);
    run("check bin/viewer.exe --archived --release 2.0").exits(1).says("PL3001").says("that the server reads");
    run("store prune --keep 0 --release 1.0").exits(0).says("viewer.exe");

    run("store export --as originals kept --module codec.dll").exits(0);
    assert!(demo.files("kept").values().any(|bytes| *bytes == demo.read("bin/codec.dll")));
    run("store export --as breakpad sym").exits(0);
    demo.run("store export --as breakpad direct").exits(0);
    assert!(demo.files("sym").len() == 4 && demo.files("sym") == demo.files("direct"));

    run("store copy copied").exits(0);
    let names = demo.files("copied").into_keys().map(|path| path.to_str().unwrap().replace('\\', "/"));
    let mut names: Vec<String> = names.collect();
    names.sort();
    assert_eq!(names, demo.stored_files().into_keys().filter(|name| !name.ends_with(".keep")).collect::<Vec<_>>());
}

fn a_range_gives_the_start_of_a_file(demo: &Sandbox) {
    let name = "builds/big/00000001/0123456789abcdef01234567.pldb";
    let bytes: Vec<u8> = (0..150_000u32).flat_map(u32::to_le_bytes).collect();
    demo.write_in_store(name, bytes.clone());
    let served = demo.serve("");
    assert_eq!(served.get(&format!("{ROUTES}/size/{name}")).json()["bytes"], 600_000);
    for (range, code, length) in
        [("0-9", 206, 10), ("0-399999", 206, 400_000), ("0-999999", 200, 600_000), ("5-9", 200, 600_000)]
    {
        let answer = served.ask("GET", &format!("{ROUTES}/file/{name}"), &[&format!("Range: bytes={range}")], b"");
        assert!(answer.status == code && answer.body == bytes[..length], "{range}: {}", answer.head);
        assert_eq!(answer.header("content-range"), (code == 206).then_some(&*format!("bytes {range}/600000")));
    }
}

#[test]
fn a_store_of_the_first_release_and_an_empty_one_are_served() {
    let demo = Sandbox::new();
    demo.copy(in_repository("tests/data/format-1"), "");
    let served = demo.serve("--store store");
    assert_eq!(through(&demo, &served.url, "store verify").exits(0).out, demo.run("store verify --store store").out);
    let empty = demo.serve("--store none");
    assert!(through(&demo, &empty.url, "store list --format json").exits(0).list("builds").is_empty());
}

#[test]
fn a_database_is_fetched_once_and_again_if_its_copy_is_damaged() {
    let demo = archived();
    let (served, fetched) = (demo.serve(""), Arc::new(AtomicUsize::new(0)));
    let (url, count) = (served.url.clone(), fetched.clone());
    let proxy = raw_server(move |head| {
        count.fetch_add(usize::from(head.contains(".pldb")), Ordering::SeqCst);
        pass_on(&url, &head)
    });
    let fetches = || {
        through(&demo, &proxy, "resolve crashes/event.txt").exits(0).says("weigh");
        fetched.swap(0, Ordering::SeqCst)
    };
    assert_eq!((fetches(), fetches()), (1, 0));
    for path in demo.files("client/cache").into_keys() {
        demo.write(demo.path("client/cache").join(path), "damaged");
    }
    assert_eq!(fetches(), 1);
}

#[test]
fn it_works_below_a_proxys_prefix_and_waits_while_the_server_is_busy() {
    let demo = archived();
    let (served, requests) = (demo.serve_with_token("", TOKEN), AtomicUsize::new(0));
    let url = served.url.clone();
    let proxy = raw_server(move |head| match head.strip_prefix("GET /tools/my%20symbols/") {
        Some(_) if requests.fetch_add(1, Ordering::SeqCst) < 3 => status(503),
        Some(rest) => pass_on(&url, &format!("GET /{rest}")),
        None => status(404),
    });
    with_token(&demo, &format!("{proxy}/tools/my%20symbols/"), &format!("{TOKEN}\r\n")).exits(0).says("weigh");
    with_token(&demo, &proxy, TOKEN).exits(2).says("not `postlink serve`");
}

#[test]
fn a_writing_command_fails_before_it_does_anything() {
    let (demo, server) = (archived(), Server::start(|_| Reply::Status(500)));
    let before = demo.files("");
    for command in [
        "archive bin --store",
        "run --rebase bin --store",
        "run --rebase bin --symstore",
        "store prune --keep 0 --yes --store",
        "store label --add 2.0 --store",
        "store verify --repair --store",
        "store copy",
    ] {
        let mut command = demo.command(POSTLINK, &format!("{command} {}", server.url));
        confine(&mut command, &server.url, &demo.path("client"));
        Ran::of(&mut command).exits(2).says("read-only");
    }
    assert!(demo.files("") == before && server.take_requests().is_empty());
}

#[test]
fn each_way_of_failing_is_named_and_the_token_goes_nowhere_else() {
    let demo = archived();
    let served = demo.serve_with_token("", "another-token-that-is-long-enough");
    with_token(&demo, &served.url, "").exits(2).says("asks for a token; set POSTLINK_TOKEN");
    with_token(&demo, &served.url, TOKEN).exits(2).says("refused the token");
    with_token(&demo, &served.url, &format!("{TOKEN}\nmore")).exits(2).says("line break");

    let elsewhere = Server::start(|_| Reply::Status(404));
    let target = elsewhere.url.clone();
    let redirecting = Server::start(move |path| Reply::Redirect(format!("{target}{path}")));
    with_token(&demo, &redirecting.url, TOKEN).exits(2).says("redirects");
    assert!(
        redirecting.take_requests()[0].contains(&format!("Bearer {TOKEN}")) && elsewhere.take_requests().is_empty()
    );

    let hangs_up = raw_server(|_| Vec::new());
    for (url, text) in [
        (elsewhere.url, "not `postlink serve`"),
        (Server::start(|_| Reply::File(b"<html>Sign in</html>".to_vec())).url, "not `postlink serve`"),
        (Server::start(|_| Reply::Status(503)).url, "busy, or cannot reach its store"),
        (Server::start(|_| Reply::Silence).url, "gave up after 1 s"),
        (Server::start(|_| Reply::Status(403)).url, "forbids it"),
        (hangs_up, "cannot be reached"),
    ] {
        for command in ["store list", "resolve crashes/viewer.dmp"] {
            through(&demo, &url, &format!("{command} --store-timeout 1")).exits(2).says(text).says(&url);
        }
    }
}

#[test]
fn a_name_that_leads_elsewhere_fails_the_listing() {
    let demo = Sandbox::new();
    for name in ["../../x", "/x", "a\\..\\x", "C:x", "builds/nul", ""] {
        let body = serde_json::json!({ "entries": [{ "path": name, "bytes": 1 }] });
        let url = raw_server(move |_| format!("HTTP/1.0 200 OK\r\nPostlink-Store: 1\r\n\r\n{body}").into());
        through(&demo, &url, "store copy copied").exits(2).says("not a listing of a postlink store");
    }
    assert!(demo.files("").is_empty());
}

#[track_caller]
fn assert_hidden(served: &Served, name: &str) {
    for route in ["file", "size"] {
        served.get(&format!("{ROUTES}/{route}/{name}")).has_status(404).never_says(".postlink");
    }
    for route in ["list", "below"] {
        served.get(&format!("{ROUTES}/{route}/{name}")).has_status(200).says("\"entries\":[]");
    }
}

#[test]
fn only_the_layout_is_served() {
    let demo = archived();
    let (database, bytes) = a_database(&demo);
    let (folder, file) = database.rsplit_once('/').unwrap();
    let listed = demo.stored_files().into_keys().collect::<Vec<_>>();
    let strays =
        ["keys.json", ".env", "notes/a.txt", "builds/keys.json", "index/a/b@c", &format!("{folder}/keys.json")];
    for stray in strays {
        demo.write_in_store(stray, b"private".to_vec());
    }
    demo.write(format!(".postlink/{file}"), "private");
    let served = demo.serve("");
    assert_eq!(served.get(&format!("{ROUTES}/file/{database}")).has_status(200).body, bytes);
    let below = served.get(&format!("{ROUTES}/below")).json();
    let mut names: Vec<_> =
        below["entries"].as_array().unwrap().iter().map(|entry| entry["path"].as_str().unwrap()).collect();
    names.sort_unstable();
    assert_eq!(names, listed);
    assert_eq!(served.get(&format!("{ROUTES}/below/builds?most=3")).json()["entries"].as_array().unwrap().len(), 3);

    for name in strays.into_iter().chain(["notes", "..", "builds/..", "builds/nul", "builds/C:", "builds/a%00"]) {
        assert_hidden(&served, name);
    }
    for way in ["../", "builds/../../", "builds/%2e%2e/%2e%2e/", "builds/a/b/..%5c..%5c..%5c..%5c", "%2f", "C:%5c"] {
        assert_hidden(&served, &format!("{way}{file}"));
    }
    assert_hidden(&served, &format!("{database}::$DATA"));
}

#[test]
#[cfg(unix)]
fn a_link_in_the_store_is_not_followed() {
    let demo = archived();
    let file = "0123456789abcdef01234567.json";
    demo.write(format!("outside/1/{file}"), "private");
    demo.shell(&format!(
        "cd .postlink/store/builds; ln -s ../../../outside linked; mkdir -p plain/1 plain/2
         ln -s $PWD/linked/1/{file} plain/1; mkfifo plain/2/{file}; cd ../../..; ln -s .postlink/store root"
    ));
    let served = demo.serve("--store root");
    for name in
        ["linked", "linked/1", &format!("linked/1/{file}"), &format!("plain/1/{file}"), &format!("plain/2/{file}")]
    {
        assert_hidden(&served, &format!("builds/{name}"));
    }
    served.get(&format!("{ROUTES}/below")).says("builds/codec/").never_says(file);
}

#[test]
fn a_folder_that_has_gone_is_not_taken_for_an_empty_store() {
    let demo = archived();
    let served = demo.serve("");
    served.get("/healthz").has_status(200);
    std::fs::rename(demo.path(".postlink"), demo.path("away")).unwrap();
    eventually(|| served.get("/healthz").status == 503);
    through(&demo, &served.url, "resolve crashes/event.txt --store-timeout 1").exits(2).says("cannot reach its store");
}

#[test]
fn a_symbol_server_that_was_given_up_is_asked_again() {
    let demo = Sandbox::demo();
    demo.run("archive bin --store other --symstore published").exits(0);
    demo.run("archive bin/codec.dll").exits(0);
    let is_up = Arc::new(AtomicBool::new(false));
    let (folder, is_up_now) = (demo.path("published"), is_up.clone());
    let symbols =
        Server::start(
            move |path| if is_up_now.load(Ordering::SeqCst) { file_under(&folder, path) } else { Reply::Silence },
        );
    let arguments = format!("--symbol-server {} --fetch-timeout 2", symbols.url);
    let served = demo.serve_with(&arguments, |command| confine(command, &symbols.url, &demo.path("home")));
    let ask = || served.post("/api/v1/resolve", demo.read("crashes/viewer.dmp")).has_status(200);
    ask().never_says("weigh");
    is_up.store(true, Ordering::SeqCst);
    eventually(|| ask().text().contains("weigh"));
}

mod over_a_bucket {
    use super::*;
    use crate::common::bucket::Line;

    #[test]
    #[ignore = "needs the S3 server that tests/run.sh starts"]
    fn an_outage_is_told_and_ends_by_itself() {
        let demo = Sandbox::demo().with_bucket();
        demo.run("archive bin").exits(0);
        for line in [Line::Cut, Line::Silent] {
            let served = demo.serve(&format!("--cache cache{line:?}"));
            let resolve = || served.post("/api/v1/resolve", demo.read("crashes/event.txt"));
            served.get("/healthz").has_status(200);
            demo.bucket().set_line(line);
            resolve().has_status(503).says("store cannot be read").never_says("s3:");
            for path in ["/healthz", "/api/v1/builds", "/api/v1/store/list", "/releases", "/builds"] {
                served.get(path).has_status(503).says("store cannot be read").never_says("s3:");
            }
            demo.bucket().set_line(Line::Open);
            eventually(|| served.get("/healthz").status == 200);
            resolve().has_status(200).says("weigh");
        }
    }

    #[test]
    #[ignore = "needs the S3 server that tests/run.sh starts"]
    fn a_server_starts_in_an_outage_and_sees_a_build_that_comes_later() {
        let demo = Sandbox::demo().with_bucket();
        demo.run("archive bin/codec.dll").exits(0);
        demo.bucket().set_line(Line::Cut);
        let served = demo.serve("");
        served.get("/healthz").has_status(503);
        demo.bucket().set_line(Line::Open);
        eventually(|| served.get("/healthz").status == 200);

        let resolve = || served.post("/api/v1/resolve", demo.read("crashes/event.txt")).has_status(200);
        let builds = || served.get("/api/v1/builds").json()["total"].clone();
        resolve().never_says("weigh");
        assert_eq!(builds(), 1);
        demo.run("archive bin").exits(0);
        std::thread::sleep(Duration::from_secs(10));
        resolve().says("weigh");
        assert_eq!(builds(), 4);
    }
}
