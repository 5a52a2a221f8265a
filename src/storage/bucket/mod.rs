//! A bucket of S3, Azure Blob Storage or Google Cloud Storage, through `object_store`.

mod connection;
mod transfer;
mod variables;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStoreExt};

use self::connection::{Connection, Failure, Target};
use self::transfer::Download;
use super::copies::Copies;
use super::url::BucketUrl;
use super::{Backend, Entry, Lifetime, Options, StorageError};

#[derive(Debug)]
pub(super) struct Bucket {
    root: PathBuf,
    prefix: Vec<String>,
    target: Target,
    copies: Copies,
}

impl Bucket {
    pub fn new(url: BucketUrl, options: &Options) -> Self {
        let root = url.to_string().into();
        let BucketUrl { cloud, bucket, prefix } = url;
        let watched = (options.lifetime == Lifetime::Server).then(|| Key::parse(prefix.join("/")).unwrap_or_default());
        let target =
            Target { cloud, bucket, may_ask_machine: options.cloud_identity, timeout: options.timeout, watched };
        Self { root, prefix, target, copies: Copies::new(options) }
    }

    fn connect(&self) -> Result<Arc<Connection>, StorageError> {
        Connection::to(&self.target)
    }

    /// Its parts are joined by `/`, whatever this system joins a path by.
    fn key(&self, path: &Path) -> io::Result<Key> {
        let below = path.strip_prefix(&self.root).map_err(io::Error::other)?;
        let mut names = self.prefix.clone();
        names.extend(below.iter().map(|name| name.to_string_lossy().into_owned()));
        Key::parse(names.join("/")).map_err(io::Error::other)
    }

    /// `None` for what is hidden, for what could not be a file's name on every system, and for the
    /// empty object by which some tools mark the folder itself.
    fn path(&self, key: &Key, folder: &Key) -> Option<PathBuf> {
        let mut path = self.root.clone();
        for (depth, name) in key.parts().enumerate().skip(self.prefix.len()) {
            let name: &str = name.as_ref();
            if depth >= folder.parts().count() && (name.starts_with('.') || name.contains(['\\', ':'])) {
                return None;
            }
            path.push(name);
        }
        (key != folder).then_some(path)
    }

    fn file_entries(&self, objects: &[ObjectMeta], folder: &Key) -> Vec<Entry> {
        let entry =
            |file: &ObjectMeta| Some(Entry { path: self.path(&file.location, folder)?, bytes: Some(file.size) });
        objects.iter().filter_map(entry).collect()
    }
}

impl Backend for Bucket {
    fn check_settings(&self) -> Result<(), StorageError> {
        self.connect()?.check_health()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let (connection, key) = (self.connect()?, self.key(folder)?);
        let found = connection.retry(|| connection.client.list_with_delimiter(Some(&key)));
        let found = found.map_err(Failure::into_cause)?;
        let mut entries = self.file_entries(&found.objects, &key);
        let folders = found.common_prefixes.iter().filter_map(|prefix| self.path(prefix, &key));
        entries.extend(folders.map(|path| Entry { path, bytes: None }));
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    fn files_below(&self, folder: &Path, most: usize) -> io::Result<Vec<Entry>> {
        let (connection, key) = (self.connect()?, self.key(folder)?);
        let listing = || connection.client.list(Some(&key)).take(most).inspect_ok(|_| connection.note_progress());
        let objects: Vec<ObjectMeta> = connection.retry(|| listing().try_collect()).map_err(Failure::into_cause)?;
        let mut entries = self.file_entries(&objects, &key);
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(Download::start(self.connect()?, self.key(path)?)?))
    }

    fn read_start(&self, path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
        let (connection, key) = (self.connect()?, self.key(path)?);
        Ok(connection.retry(|| connection.client.get_range(&key, 0..bytes))?.into())
    }

    fn put(&self, path: &Path, contents: &mut dyn Read) -> io::Result<()> {
        transfer::upload(&*self.connect()?, &self.key(path)?, contents)
    }

    fn delete(&self, path: &Path) -> io::Result<()> {
        let (connection, key) = (self.connect()?, self.key(path)?);
        self.forget_copy(path);
        match connection.retry(|| connection.client.delete(&key)) {
            Ok(()) | Err(Failure::NotFound(_)) => Ok(()),
            Err(failure) => Err(failure.into()),
        }
    }

    fn local_copy(&self, path: &Path) -> io::Result<PathBuf> {
        self.copies.get(self, path)
    }

    fn forget_copy(&self, path: &Path) {
        self.copies.forget(path);
    }

    fn size(&self, path: &Path) -> io::Result<Option<u64>> {
        let (connection, key) = (self.connect()?, self.key(path)?);
        match connection.retry(|| connection.client.head(&key)) {
            Ok(object) => Ok(Some(object.size)),
            Err(Failure::NotFound(_)) => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }

    /// A bucket has no empty folders, so a prefix with nothing in it cannot be told from a mistyped one.
    fn exists(&self) -> io::Result<bool> {
        Ok(!self.list(&self.root)?.is_empty())
    }
}
