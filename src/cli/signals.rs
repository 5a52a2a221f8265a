//! Ends the process with a plain message when it is interrupted, or a mapped file shrinks.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use crate::files;

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// Panics in other crates' parsers become errors, so none is printed unless a backtrace is asked for.
pub(super) fn install() {
    let loud = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        *LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner) = panic.to_string().replace('\n', " ");
        if std::env::var_os("POSTLINK_BACKTRACE").is_some() {
            loud(panic);
        }
    }));
    #[cfg(unix)]
    unix::install();
}

pub(super) fn last_panic() -> String {
    LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// For commands that write. The others can simply be killed.
pub(super) fn tidy_up_on_interrupt() {
    // A second call finds the handler in place, which is no failure.
    let _ = ctrlc::set_handler(|| {
        let _ = writeln!(std::io::stderr(), "postlink: interrupted; every file is either as it was or complete");
        files::abandon_and_exit(130);
    });
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod unix {
    extern "C" fn file_shrank(_: libc::c_int) {
        let text =
            b"postlink: error: a file was cut short while it was being read; run again once the build has ended\n";
        // SAFETY: both calls are allowed in a signal handler, and `text` is valid for its length.
        unsafe {
            libc::write(2, text.as_ptr().cast(), text.len());
            libc::_exit(2);
        }
    }

    pub(super) fn install() {
        // SAFETY: the handler has the signature that `signal` expects. With SIGXFSZ ignored, a write
        // past the limit on file sizes fails like any other.
        unsafe {
            libc::signal(libc::SIGBUS, file_shrank as *const () as libc::sighandler_t);
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }
}
