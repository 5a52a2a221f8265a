//! Replaces files.
//!
//! Readers see all of a written file or none of it: the bytes go to a temporary name, are
//! flushed, and are then renamed. The temporary file sits in the destination folder because a
//! rename is atomic only within a volume.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::{NamedTempFile, TempPath};

use super::{Stamp, folder_of, make_folder, retry_while_busy};

/// Starts the name of every file that is not yet complete. Walks pass over such files.
const TEMPORARY: &str = ".postlink-tmp-";

/// The temporary files that may exist now.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Creates or replaces a file in one step. A replaced file keeps its permissions.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    again_if_swept(|| rename_over(write_beside(path, bytes)?, path, || Ok(())))
}

/// As [`replace`], but fails if the file is no longer as `old` saw it. Returns the new file's stamp.
///
/// The last look comes after the flush, which can take seconds, and right before the rename.
pub(crate) fn replace_unchanged(path: &Path, old: &Stamp, bytes: &[u8]) -> io::Result<Stamp> {
    again_if_swept(|| {
        let file = write_unnamed(path, bytes).or_else(|_| write_beside(path, bytes))?;
        let new = Stamp::from(fs::metadata(&file)?);
        rename_over(file, path, || old.still_holds(path).map_err(io::Error::other))?;
        Ok(new)
    })
}

/// A file is closed, and so unlocked, just before its rename. [`remove_abandoned`] may take it in that moment.
fn again_if_swept<T>(write: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match write() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => write(),
        other => other,
    }
}

/// As [`replace`], for contents that are streamed.
pub(crate) struct Replacement(NamedTempFile);

impl Replacement {
    pub fn beside(path: &Path) -> io::Result<Self> {
        make_folder(folder_of(path))?;
        Ok(Self(create_temporary(folder_of(path))?))
    }

    pub fn fill_from(&mut self, contents: &mut dyn Read) -> io::Result<()> {
        // An empty file has nothing to flush.
        if io::copy(contents, &mut self.0)? > 0 { self.0.as_file().sync_all() } else { Ok(()) }
    }

    /// For a file that is checked before each use, so that a power cut may spoil it.
    #[cfg(feature = "network")]
    pub fn fill_without_flushing(&mut self, contents: &mut dyn Read) -> io::Result<()> {
        io::copy(contents, &mut self.0).map(drop)
    }

    pub fn put_in_place(self, path: &Path) -> io::Result<()> {
        rename_over(self.0.into_temp_path(), path, || Ok(()))
    }
}

/// A temporary file in the folder of `path`, flushed and closed.
fn write_beside(path: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let folder = folder_of(path);
    make_folder(folder)?;
    let mut file = create_temporary(folder)?;
    fill_like(path, file.as_file_mut(), bytes)?;
    Ok(file.into_temp_path())
}

/// As [`write_beside`], but the file gets its name only once it is flushed, so a kill leaves nothing.
/// Not every file system can do that.
#[cfg(target_os = "linux")]
fn write_unnamed(path: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, linkat};

    let mut file = tempfile::tempfile_in(folder_of(path))?;
    fill_like(path, &mut file, bytes)?;
    let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
    let link = |name: &Path| Ok(linkat(CWD, &descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    Ok(name_temporary(folder_of(path), link)?.into_temp_path())
}

#[cfg(not(target_os = "linux"))]
fn write_unnamed(_: &Path, _: &[u8]) -> io::Result<TempPath> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Writes and flushes a file, with the permissions of the one at `model` if there is one.
fn fill_like(model: &Path, file: &mut File, bytes: &[u8]) -> io::Result<()> {
    // Where a file system has no locks, `remove_abandoned` gets none either, and leaves the file.
    file.lock().ok();
    file.write_all(bytes)?;
    if let Ok(old) = fs::metadata(model) {
        copy_permissions(&old, file)?;
    }
    file.sync_all()
}

/// `may_rename` is asked before each attempt.
fn rename_over(mut temporary: TempPath, path: &Path, may_rename: impl Fn() -> io::Result<()>) -> io::Result<()> {
    retry_while_busy(|| may_rename().and_then(|()| fs::rename(&temporary, path)))?;
    unfinished().retain(|path| *path != *temporary);
    temporary.disable_cleanup(true);
    Ok(())
}

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn create_temporary(folder: &Path) -> io::Result<NamedTempFile> {
    name_temporary(folder, |name| File::create_new(name))
}

/// The file that `make` makes is removed when it is dropped, or by [`abandon_and_exit`].
fn name_temporary<T>(folder: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    // The lock is taken first, so that the process cannot end with the file made and not yet listed.
    let mut unfinished = unfinished();
    let file = tempfile::Builder::new().prefix(TEMPORARY).make_in(folder, make)?;
    unfinished.push(file.path().to_owned());
    Ok(file)
}

fn copy_permissions(old: &fs::Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away; for anyone else the new file stays their own.
        fchown(new, Some(old.uid()), Some(old.gid())).ok();
    }
    new.set_permissions(old.permissions())
}

/// Removes the files that are being written, and ends the process before any other is begun.
pub(crate) fn abandon_and_exit(code: i32) -> ! {
    let unfinished = unfinished();
    for path in unfinished.iter() {
        // One that stays is passed over by walks, and removed by the next rebase.
        fs::remove_file(path).ok();
    }
    std::process::exit(code)
}

pub(crate) fn is_temporary(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(TEMPORARY.as_bytes())
}

/// Deletes the temporary files that killed programs left in a folder. A living writer has its file locked.
pub(crate) fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if is_temporary(&entry.file_name())
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock_shared().is_ok()
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changed_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.dll");
        fs::write(&path, "first link").unwrap();
        let first = Stamp::of(&path).unwrap();
        let rebased = replace_unchanged(&path, &first, b"rebased").unwrap();
        assert_eq!(rebased, Stamp::of(&path).unwrap());
        fs::write(&path, "the second link").unwrap();
        assert!(replace_unchanged(&path, &rebased, b"rebased again").is_err());
        assert_eq!(fs::read(&path).unwrap(), b"the second link");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn only_a_file_without_a_writer_is_abandoned() {
        let folder = tempfile::tempdir().unwrap();
        let mut living = create_temporary(folder.path()).unwrap();
        fill_like(&folder.path().join("a.dll"), living.as_file_mut(), b"half").unwrap();
        let (dead, other) = (folder.path().join(".postlink-tmp-dead"), folder.path().join(".other"));
        fs::write(&dead, "half").unwrap();
        fs::write(&other, "whole").unwrap();
        remove_abandoned(folder.path());
        assert_eq!([living.path(), &dead, &other].map(Path::exists), [true, false, true]);
    }
}
