//! A sandbox whose store is in the S3 server that tests/run.sh starts, or else in a folder.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path as Key;
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt};

use super::Sandbox;

const DEFAULT_STORE: &str = ".postlink/store";

/// Runs each test twice: with the store in a folder, and with it in a bucket.
#[allow(unused_macros, reason = "each test program uses its own part of this")]
macro_rules! in_folder_and_bucket {
    ($($test:ident),+ $(,)?) => {
        mod in_a_folder {
            $(#[test]
            fn $test() {
                super::$test(&crate::common::Sandbox::demo());
            })+
        }
        mod in_a_bucket {
            $(#[test]
            #[ignore = "needs the S3 server that tests/run.sh starts"]
            fn $test() {
                super::$test(&crate::common::Sandbox::demo().with_bucket());
            })+
        }
    };
}
#[allow(unused_imports, reason = "the same")]
pub(crate) use in_folder_and_bucket;

/// Leaves a command no way to a real cloud: no credentials, no proxy, and every address at `server`.
pub fn confine(command: &mut Command, server: &str, home: &Path) {
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        let is_cloud = ["AWS_", "AZURE_", "GOOGLE_", "GCE_", "IDENTITY_"].iter().any(|start| upper.starts_with(start));
        if is_cloud || upper.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    let endpoints = ["AWS_ENDPOINT_URL", "AZURE_STORAGE_ENDPOINT", "GOOGLE_BASE_URL"];
    command.envs(endpoints.map(|name| (name, server)));
    command.envs(["AWS_METADATA_ENDPOINT", "AZURE_MSI_ENDPOINT"].map(|name| (name, server)));
    command.envs(["GCE_METADATA_HOST", "GCE_METADATA_IP"].map(|name| (name, server.trim_start_matches("http://"))));
    command.envs(["AWS_ALLOW_HTTP", "AZURE_ALLOW_HTTP", "GOOGLE_ALLOW_HTTP"].map(|name| (name, "true")));
    command.envs([("HOME", home), ("APPDATA", home), ("POSTLINK_CACHE", &home.join("cache"))]);
    command.env("NO_PROXY", "127.0.0.1");
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run the tests with tests/run.sh"))
}

/// A prefix of its own in the bucket, which postlink reaches through a relay that watches.
pub struct Bucket {
    prefix: String,
    relay: String,
    traffic: Arc<Traffic>,
    client: AmazonS3,
    runtime: tokio::runtime::Runtime,
}

#[derive(Default)]
struct Traffic {
    requests: Mutex<Vec<String>>,
    cuts_next_database: AtomicBool,
    line: Mutex<Line>,
}

/// What becomes of requests on their way to the bucket.
#[derive(Clone, Copy, Debug, Default)]
pub enum Line {
    #[default]
    Open,
    /// Their connections end.
    Cut,
    /// They are lost.
    Silent,
}

impl Bucket {
    fn new() -> Self {
        #[allow(deprecated, reason = "it is the provider that postlink has")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let endpoint = variable("LAB_S3_ENDPOINT");
        let options = ClientOptions::new().with_allow_http(true);
        let client = AmazonS3Builder::new()
            .with_client_options(options.with_proxy_url(&endpoint).with_proxy_excludes("127.0.0.1"))
            .with_endpoint(&endpoint)
            .with_bucket_name("symbols")
            .with_access_key_id("tests")
            .with_secret_access_key(variable("LAB_S3_SECRET"));
        let traffic = Arc::<Traffic>::default();
        Self {
            prefix: format!("team a/{:x}", fastrand::u64(..)),
            relay: start_relay(endpoint.replace("http://", ""), traffic.clone()),
            traffic,
            client: client.build().unwrap(),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
        }
    }

    pub fn url(&self) -> String {
        format!("s3://symbols/{}", self.prefix)
    }

    pub(super) fn set_variables(&self, command: &mut Command, home: &Path) {
        confine(command, &self.relay, home);
        command.env("AWS_ACCESS_KEY_ID", "tests").env("AWS_SECRET_ACCESS_KEY", variable("LAB_S3_SECRET"));
        command.env("POSTLINK_STORE", self.url());
    }

    /// The method and the path of each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.traffic.requests.lock().unwrap())
    }

    /// The next download of a database breaks off before its end.
    pub fn cut_next_database(&self) {
        self.traffic.cuts_next_database.store(true, Ordering::SeqCst);
    }

    pub fn set_line(&self, line: Line) {
        *self.traffic.line.lock().unwrap() = line;
    }

    fn key(&self, name: &str) -> Key {
        Key::parse(format!("{}/{name}", self.prefix)).unwrap()
    }

    async fn files(&self) -> object_store::Result<BTreeMap<String, Vec<u8>>> {
        let mut files = BTreeMap::new();
        for object in self.client.list(Some(&self.key(""))).try_collect::<Vec<_>>().await? {
            let bytes = self.client.get(&object.location).await?.bytes().await?;
            files.insert(object.location.as_ref()[self.prefix.len() + 1..].to_owned(), bytes.into());
        }
        Ok(files)
    }
}

fn start_relay(server: String, traffic: Arc<Traffic>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&server).unwrap();
            let (client_again, server_again) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            let (up, down) = (traffic.clone(), traffic.clone());
            std::thread::spawn(move || pass_on(client, server, |bytes| up.note_request(bytes)));
            std::thread::spawn(move || pass_on(server_again, client_again, |bytes| down.bytes_to_pass(bytes)));
        }
    });
    url
}

/// `watch` says how many of the bytes pass. If that is not all, the connection ends.
fn pass_on(mut from: TcpStream, mut to: TcpStream, watch: impl Fn(&[u8]) -> usize) {
    to.set_nodelay(true).unwrap();
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let passing = watch(&buffer[..count]);
        if to.write_all(&buffer[..passing]).is_err() || passing < count {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}

impl Traffic {
    fn line(&self) -> Line {
        *self.line.lock().unwrap()
    }

    fn note_request(&self, bytes: &[u8]) -> usize {
        if matches!(self.line(), Line::Cut) {
            return 0;
        }
        if matches!(self.line(), Line::Silent) {
            while matches!(self.line(), Line::Silent) {
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
            return 0;
        }
        let first_line = bytes.split(|&byte| byte == b'\r').next().unwrap();
        if let Some(request) = first_line.strip_suffix(b" HTTP/1.1") {
            self.requests.lock().unwrap().push(String::from_utf8_lossy(request).into_owned());
        }
        bytes.len()
    }

    fn bytes_to_pass(&self, bytes: &[u8]) -> usize {
        match memchr::memmem::find(bytes, b"PLSYMDB") {
            Some(start) if self.cuts_next_database.swap(false, Ordering::SeqCst) => start + 7,
            _ => bytes.len(),
        }
    }
}

impl Sandbox {
    /// Commands that name no store then use the bucket.
    pub fn with_bucket(self) -> Self {
        Self { bucket: Some(Bucket::new()), ..self }
    }

    pub fn bucket(&self) -> &Bucket {
        self.bucket.as_ref().unwrap()
    }

    /// The files of the store that commands use if they name none, by their paths in it.
    pub fn stored_files(&self) -> BTreeMap<String, Vec<u8>> {
        if let Some(bucket) = &self.bucket {
            return bucket.runtime.block_on(bucket.files()).unwrap();
        }
        let files = self.files(DEFAULT_STORE).into_iter();
        files.map(|(path, bytes)| (path.to_str().unwrap().replace('\\', "/"), bytes)).collect()
    }

    pub fn write_in_store(&self, name: &str, bytes: Vec<u8>) {
        match &self.bucket {
            Some(bucket) => drop(bucket.runtime.block_on(bucket.client.put(&bucket.key(name), bytes.into())).unwrap()),
            None => self.write(format!("{DEFAULT_STORE}/{name}"), bytes),
        }
    }

    pub fn remove_from_store(&self, name: &str) {
        match &self.bucket {
            Some(bucket) => bucket.runtime.block_on(bucket.client.delete(&bucket.key(name))).unwrap(),
            None => self.remove(format!("{DEFAULT_STORE}/{name}")),
        }
    }

    /// Copies a folder's files into the store, as a cloud's own tools would.
    pub fn copy_into_store(&self, folder: impl AsRef<Path>) {
        for (path, bytes) in self.files(folder) {
            self.write_in_store(&path.to_str().unwrap().replace('\\', "/"), bytes);
        }
    }
}
