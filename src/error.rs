//! The one error type. Its text gives the file, the cause and, where there is one, the fix.

use std::fmt::Display;
use std::path::Path;

/// Why a job could not be done, in words meant for the user.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }

    pub(crate) fn at(path: &Path, cause: impl Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }
}

/// Adds the file to an error from code that only saw its bytes.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
    /// Also says what was being done, as in "cannot write it".
    fn doing(self, path: &Path, what: &str) -> Result<T>;
}

impl<T, E: Display> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::at(path, cause))
    }

    fn doing(self, path: &Path, what: &str) -> Result<T> {
        self.map_err(|cause| Error::at(path, format_args!("{what}: {cause}")))
    }
}

/// Returns early with an error made from a format string.
macro_rules! bail {
    ($($text:tt)*) => { return Err($crate::error::Error::new(format_args!($($text)*))) };
}
pub(crate) use bail;

/// Runs another crate's parser, which may panic on damaged input, and turns a panic into an error.
pub(crate) fn guarded<T>(what: &str, parse: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(parse))
        .unwrap_or_else(|_| bail!("this {what} is damaged: its records contradict each other"))
}
