//! Starts `postlink serve` on a free loopback port, and asks it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::Value;

use super::{POSTLINK, Sandbox};

/// It is killed when it is dropped.
pub struct Served {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    pub process: Child,
    log: PathBuf,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl Sandbox {
    pub fn serve(&self, arguments: &str) -> Served {
        self.serve_with(arguments, |_| {})
    }

    pub fn serve_with_token(&self, arguments: &str, token: &str) -> Served {
        self.serve_with(arguments, |command| {
            command.env("POSTLINK_TOKEN", token);
        })
    }

    pub fn serve_with(&self, arguments: &str, prepare: impl FnOnce(&mut Command)) -> Served {
        let (file, log) = tempfile::Builder::new().suffix(".log").tempfile_in(self.path("")).unwrap().keep().unwrap();
        let mut command = self.command(POSTLINK, &format!("serve --listen 127.0.0.1:0 {arguments}"));
        prepare(command.stderr(file));
        let mut served = Served { url: String::new(), process: command.spawn().unwrap(), log };
        let mut line = String::new();
        BufReader::new(served.process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("listening on ");
        served.url = url.unwrap_or_else(|| panic!("the server did not start: {line}{}", served.log())).to_owned();
        served
    }
}

impl Served {
    pub fn get(&self, path: &str) -> Response {
        self.ask("GET", path, &[], b"")
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Response {
        self.ask("POST", path, &[], body.as_ref())
    }

    /// The path is sent as it is. `headers` are whole lines.
    pub fn ask(&self, method: &str, path: &str, headers: &[&str], body: &[u8]) -> Response {
        let mut stream = self.start(method, path, headers, body.len() as u64);
        // The server may answer before it has read all.
        let _ = stream.write_all(body);
        Response::read(stream)
    }

    /// Sends all of a request but its body.
    pub fn start(&self, method: &str, path: &str, headers: &[&str], length: u64) -> TcpStream {
        let address = self.url.strip_prefix("http://").unwrap();
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_mins(2))).unwrap();
        // In HTTP/1.0 a body ends with the connection, and comes without chunks.
        let mut head = format!("{method} {path} HTTP/1.0\r\nContent-Length: {length}\r\n");
        if !headers.iter().any(|line| line.starts_with("Host:")) {
            head += &format!("Host: {address}\r\n");
        }
        for line in headers {
            head += &format!("{line}\r\n");
        }
        stream.write_all((head + "\r\n").as_bytes()).unwrap();
        stream
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Response {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        // A connection that is closed with a body unread is reset, after the answer.
        let _ = stream.read_to_end(&mut bytes);
        let end = bytes.windows(4).position(|four| four == b"\r\n\r\n").expect("the server did not answer");
        let head = String::from_utf8_lossy(&bytes[..end]).into_owned();
        Self { status: head[9..12].parse().unwrap(), head, body: bytes[end + 4..].to_vec() }
    }

    #[track_caller]
    pub fn has_status(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "{text} is not in {}", self.text());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.text().contains(text), "{text} is in {}", self.text());
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{} is no JSON", self.text()))
    }
}
