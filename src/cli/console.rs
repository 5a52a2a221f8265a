//! Standard output, standard error and the exit code.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use anstream::ColorChoice;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Global;
use crate::pipeline::Event;
use crate::report::safe::escape_for_ci;

/// The job was done, and the answer is no.
const EXIT_NO: u8 = 1;
/// The job, or a part of it, could not be done.
const EXIT_ERROR: u8 = 2;

/// Ends the process as clap does, but the arguments that it quotes cannot act on a build log.
pub(super) fn exit_with_usage(error: &clap::Error) -> ! {
    if let Some(message) = error.render().to_string().strip_prefix("error: ") {
        let escaped: String = message.lines().map(|line| escape_for_ci(line) + "\n").collect();
        if escaped != message {
            let _ = write!(io::stderr(), "error: {escaped}");
            std::process::exit(EXIT_ERROR.into());
        }
    }
    error.exit()
}

pub(super) struct Console {
    quiet: bool,
    exit_code: AtomicU8,
    output_closed: AtomicBool,
    /// Shown while the pipeline archives.
    archiving: Mutex<Option<ProgressBar>>,
}

impl Console {
    pub fn new(global: &Global) -> Self {
        match global.color {
            clap::ColorChoice::Auto => ColorChoice::Auto,
            clap::ColorChoice::Always => ColorChoice::Always,
            clap::ColorChoice::Never => ColorChoice::Never,
        }
        .write_global();
        Self {
            quiet: global.quiet,
            exit_code: AtomicU8::new(0),
            output_closed: AtomicBool::new(false),
            archiving: Mutex::new(None),
        }
    }

    fn output(&self, mut stream: impl Write, bytes: &[u8]) {
        if self.output_closed.load(Relaxed) {
            return;
        }
        if let Err(error) = stream.write_all(bytes).and_then(|()| stream.flush()) {
            self.output_closed.store(true, Relaxed);
            // A reader such as `head` has all that it wants.
            if error.kind() != ErrorKind::BrokenPipe {
                self.error(format_args!("cannot write the output: {error}"));
            }
        }
    }

    /// A result that may hold colours.
    pub fn print(&self, text: &str) {
        match anstream::AutoStream::choice(&io::stdout()) {
            ColorChoice::Never => self.raw(anstream::adapter::strip_str(text).to_string().as_bytes()),
            _ => self.output(anstream::stdout().lock(), text.as_bytes()),
        }
    }

    pub fn raw(&self, bytes: &[u8]) {
        self.output(io::stdout().lock(), bytes);
    }

    /// MSBuild knows this shape, so errors and warnings reach the Error List.
    fn say(&self, level: &str, message: impl Display) {
        let _ =
            io::stderr().write_all(format!("postlink: {level}: {}\n", escape_for_ci(&message.to_string())).as_bytes());
    }

    pub fn error(&self, message: impl Display) {
        self.say("error", message);
        self.exit_code.fetch_max(EXIT_ERROR, Relaxed);
    }

    pub fn errors(&self, errors: impl IntoIterator<Item = impl Display>) {
        for error in errors {
            self.error(error);
        }
    }

    pub fn warning(&self, message: impl Display) {
        self.say("warning", message);
    }

    pub fn note(&self, message: impl Display) {
        if !self.quiet {
            self.say("note", message);
        }
    }

    /// Whether nobody reads the results any longer.
    pub fn is_output_closed(&self) -> bool {
        self.output_closed.load(Relaxed)
    }

    pub fn is_quiet(&self) -> bool {
        self.quiet
    }

    /// Makes the exit code at least 1 if `failed`.
    pub fn fail_if(&self, failed: bool) {
        if failed {
            self.exit_code.fetch_max(EXIT_NO, Relaxed);
        }
    }

    pub fn tell(&self, event: Event<'_>) {
        match event {
            Event::Note(note) => self.note(note),
            Event::Warning(warning) => self.warning(warning),
            Event::Error(error) => self.error(error),
            Event::Progress { done, total } => {
                let mut bar = self.archiving.lock().unwrap_or_else(PoisonError::into_inner);
                if done == total {
                    *bar = None;
                } else if done == 0 {
                    *bar = Some(self.progress("Archiving", total));
                } else if let Some(bar) = &*bar {
                    bar.inc(1);
                }
            }
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        self.exit_code.load(Relaxed).into()
    }

    /// Shows only on a terminal, and goes when it is dropped.
    pub fn progress(&self, doing: &'static str, steps: usize) -> ProgressBar {
        let bar = if self.quiet { ProgressBar::hidden() } else { ProgressBar::new(steps as u64) };
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
        bar.tick();
        bar
    }
}
