//! The flags that name servers, and what is shown while modules are fetched.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Console, Context};
use crate::fetch::{Event, Fetcher};
use crate::model::error::Result;
use crate::report::safe::escape_for_ci;
use crate::settings::Settings;

#[derive(Args)]
#[command(next_help_heading = "Other people's modules")]
pub(super) struct Fetching {
    /// Fetch Windows binaries and PDBs from this symbol server or folder
    #[arg(long, env = "POSTLINK_SYMBOL_SERVERS", hide_env_values = true, value_name = "URL", value_delimiter = ';')]
    symbol_server: Vec<String>,
    /// Fetch ELF binaries and debug files from this debuginfod server
    #[arg(
        long,
        env = "POSTLINK_DEBUGINFOD_SERVERS",
        hide_env_values = true,
        value_name = "URL",
        value_delimiter = ';'
    )]
    debuginfod: Vec<String>,
    /// How long a server may stay silent [default: 30]
    #[arg(long, env = "POSTLINK_FETCH_TIMEOUT", value_name = "SECONDS")]
    fetch_timeout: Option<NonZeroU32>,
    /// The largest file to fetch [default: 4096]
    #[arg(long, env = "POSTLINK_FETCH_LIMIT", value_name = "MIB")]
    fetch_limit: Option<NonZeroU32>,
}

impl Fetching {
    /// `None` if no server is named.
    pub fn fetcher(
        &self,
        context: &Context<'_>,
        on_event: impl Fn(Event<'_>) + Send + Sync + 'static,
    ) -> Result<Option<Fetcher>> {
        let mut flags = Settings::default();
        flags.symbol_servers.clone_from(&self.symbol_server);
        flags.debuginfod_servers.clone_from(&self.debuginfod);
        flags.fetch_timeout = self.fetch_timeout;
        flags.fetch_limit = self.fetch_limit;
        let Some(options) = flags.over(context.settings.clone()).fetch_options()? else { return Ok(None) };
        Ok(Some(Fetcher::new(options, on_event)))
    }
}

/// Shows progress at once, and keeps warnings and notes for after the answers.
pub(super) struct Shown {
    is_quiet: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bar: Option<ProgressBar>,
    warnings: BTreeSet<String>,
    notes: BTreeSet<String>,
}

impl Shown {
    pub fn new(console: &Console) -> Arc<Self> {
        Arc::new(Self { is_quiet: console.is_quiet(), state: Mutex::default() })
    }

    pub fn tell(&self, event: &Event<'_>) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::Asking { .. } | Event::Received { .. } if self.is_quiet => {}
            Event::Asking { file } => {
                state.bar.get_or_insert_with(spinner).set_message(escape_for_ci(file).to_string());
            }
            Event::Received { file, bytes } => {
                let bar = state.bar.get_or_insert_with(spinner);
                bar.set_message(escape_for_ci(file).to_string());
                bar.inc(*bytes as u64);
            }
            Event::Finished => state.bar = None,
            Event::Warning(warning) => {
                state.warnings.insert(warning.to_string());
            }
            Event::Missing(note) => {
                state.notes.insert(note.to_string());
            }
        }
    }

    pub fn finish(&self, console: &Console) {
        let state = std::mem::take(&mut *self.state.lock().unwrap_or_else(PoisonError::into_inner));
        for note in &state.notes {
            console.note(note);
        }
        for warning in &state.warnings {
            console.warning(warning);
        }
    }
}

/// Shows only on a terminal, and goes when it is dropped.
fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("Fetching {msg} {bytes}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}
