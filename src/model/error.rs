//! The one error type. It holds a typed cause and, where there is one, the file that it is about.
//!
//! Each layer lists its causes in an enum that implements [`Cause`]. Their text gives the cause and
//! the fix. Code that has to tell errors apart asks for the [`ErrorKind`], and never reads the text.

use std::any::Any;
use std::fmt::{self, Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done. Its text names the file, the cause and, where there is one, the fix.
#[derive(Clone)]
pub struct Error(Arc<dyn Cause>);

/// The kinds of [`Error`] that a caller may want to treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, a folder or a store is not there.
    NotFound,
    /// It is there, but cannot be read now. Trying again may help.
    Unreadable,
    /// It cannot be written or removed.
    Unwritable,
    /// Its contents are cut short, or contradict each other.
    Damaged,
    /// It is not of a kind, or not of a format version, that this job takes.
    Unsupported,
    /// It is past one of the limits in docs/limits.md.
    TooLarge,
    /// Another program changed it while it was being read.
    Changed,
    /// An option or a setting is wrong, or asks for the impossible.
    Invalid,
    /// A fault in postlink itself.
    Internal,
}

/// One layer's reasons for failing.
pub(crate) trait Cause: Any + Debug + Display + Send + Sync {
    fn kind(&self) -> ErrorKind;

    fn path(&self) -> Option<&Path> {
        None
    }

    /// What this only adds a file's name to.
    fn inner(&self) -> Option<&Error> {
        None
    }
}

impl Error {
    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind()
    }

    /// The file or folder that the error is about.
    pub fn path(&self) -> Option<&Path> {
        self.0.path()
    }

    /// For an error about a temporary file, whose name would tell nothing.
    pub(crate) fn without_file(&self) -> Self {
        self.0.inner().map_or_else(|| self.clone(), Self::without_file)
    }

    /// For other people, who are not to learn this machine's paths.
    pub(crate) fn without_folder(&self) -> Self {
        match self.path().and_then(Path::file_name) {
            Some(name) => Self::in_file(Path::new(name), self.without_file()),
            None => self.without_file(),
        }
    }

    /// The cause beneath any file names, if it is of this type.
    pub(crate) fn cause<C: Cause>(&self) -> Option<&C> {
        match self.0.inner() {
            Some(inner) => inner.cause(),
            None => (&*self.0 as &dyn Any).downcast_ref(),
        }
    }

    pub(crate) fn in_file(path: &Path, cause: impl Into<Self>) -> Self {
        FileAndCause { path: path.to_owned(), cause: cause.into() }.into()
    }
}

impl<C: Cause> From<C> for Error {
    #[cold]
    fn from(cause: C) -> Self {
        Self(Arc::new(cause))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.0, f)
    }
}

/// `main` and `unwrap` print this, so it has the text for people.
impl Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Error").field(&self.to_string()).finish()
    }
}

impl std::error::Error for Error {}

// A cause never changes once it is made, so a panic cannot leave one half changed.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", shown_path(.path))]
struct FileAndCause {
    path: PathBuf,
    cause: Error,
}

impl Cause for FileAndCause {
    fn inner(&self) -> Option<&Error> {
        Some(&self.cause)
    }

    fn kind(&self) -> ErrorKind {
        self.cause.kind()
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

/// A path for people. One in a bucket keeps the slashes of a URL, also on Windows.
pub(crate) fn shown_path(path: &Path) -> String {
    let text = path.display().to_string();
    if text.find("://").is_some_and(|at| at > 1) { text.replace('\\', "/") } else { text }
}

/// Adds the file to an error from code that saw only its bytes.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Error>> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::in_file(path, cause))
    }
}

/// Another crate's parser panicked on a file of this format.
#[derive(Debug, thiserror::Error)]
#[error("this {format} is damaged: its records contradict each other")]
struct ParserPanicked {
    format: &'static str,
}

impl Cause for ParserPanicked {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Damaged
    }
}

/// Runs another crate's parser, which may panic on damaged input, and turns a panic into an error.
///
/// Keep our own code out of `parse`: a panic there is our bug, and must not be blamed on the file.
pub(crate) fn guarded<T>(format: &'static str, parse: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(parse))
        .unwrap_or_else(|_| Err(ParserPanicked { format }.into()))
}
