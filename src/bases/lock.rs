//! Lets one process at a time update the base file.
//!
//! The base file itself is replaced by rename, so the lock is on a second file. The system frees
//! it when its holder dies. The holder deletes it, so a waiter checks that what it has locked is
//! still the file of that name.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use same_file::Handle;

use crate::files;

/// Parallel builds wait for each other all the time. Only a longer wait is worth a word.
const QUIET_WAIT: Duration = Duration::from_secs(1);
const BETWEEN_TRIES: Duration = Duration::from_millis(5);

pub(super) struct Lock {
    path: PathBuf,
    _held: Handle,
}

impl Lock {
    /// `on_long_wait` is called at most once.
    pub fn take(path: &Path, on_long_wait: impl FnOnce()) -> io::Result<Self> {
        files::make_folder(files::folder_of(path))?;
        let started = Instant::now();
        let mut on_long_wait = Some(on_long_wait);
        loop {
            let file = open(path)?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if started.elapsed() < QUIET_WAIT => {
                    std::thread::sleep(BETWEEN_TRIES);
                    continue;
                }
                Err(TryLockError::WouldBlock) => {
                    if let Some(tell) = on_long_wait.take() {
                        tell();
                    }
                    file.lock()?;
                }
            }
            let held = Handle::from_file(file)?;
            if Handle::from_path(path).is_ok_and(|named| named == held) {
                return Ok(Self { path: path.to_owned(), _held: held });
            }
        }
    }
}

/// A file that another user's process left may only be readable, which is enough for a lock.
fn open(path: &Path) -> io::Result<File> {
    files::retry_while_busy(|| File::options().create(true).truncate(false).write(true).open(path))
        .or_else(|error| File::open(path).map_err(|_| error))
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
