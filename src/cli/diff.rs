//! `diff`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::context::Format;
use super::request::Request;
use super::{Context, page};
use crate::diff::{self, FailOn, Gate, MaxGrowth, Shipment};
use crate::model::error::Result;
use crate::module::Depth;
use crate::report;

#[derive(Args)]
pub(super) struct Diff {
    /// A release label, a folder, a package or a binary
    old: PathBuf,
    /// The same, for the later side
    new: PathBuf,
    /// Compare only this module
    #[arg(long, value_name = "NAME")]
    module: Vec<String>,
    /// Exit with 1 if a module's image grew by more than this, such as 5% or 64KiB
    #[arg(long, env = "POSTLINK_MAX_GROWTH", value_name = "LIMIT")]
    max_growth: Option<MaxGrowth>,
    /// Exit with 1 on this kind of change
    #[arg(long, env = "POSTLINK_FAIL_ON", value_name = "KIND", value_delimiter = ',', ignore_case = true)]
    fail_on: Vec<FailOn>,
    /// Also look for maps, PDBs and debug files in this folder
    #[arg(long, env = "POSTLINK_SYMBOLS", value_name = "DIR")]
    symbols: Vec<PathBuf>,
    /// Also show the changes on one self-contained page
    #[arg(long, value_name = "FILE", value_parser = page::path)]
    html: Option<PathBuf>,
}

impl Diff {
    pub fn run(&self, context: &Context<'_>) -> Result<()> {
        let format = context.format(&[Format::Markdown])?;
        let Some(old) = self.side(&self.old, context)? else { return Ok(()) };
        let Some(new) = self.side(&self.new, context)? else { return Ok(()) };
        let gate = Gate {
            max_growth: self.max_growth.or(context.settings.max_growth),
            fail_on: if self.fail_on.is_empty() { &context.settings.fail_on } else { &self.fail_on }.clone(),
        };
        let diff::Outcome { comparison, errors, left_out } = diff::compare(old, new, &self.module, &gate)?;

        let console = context.console;
        if !left_out.is_empty() {
            console.note(format_args!(
                "not compared, because a release leaves out third-party modules and those without native code: {}",
                left_out.join(", ")
            ));
        }
        let is_all_failed = comparison.modules.is_empty() && !errors.is_empty();
        console.errors(errors);
        if is_all_failed {
            return Ok(());
        }
        match format {
            Format::Json => console.print(&report::json(&comparison)),
            Format::Markdown => console.raw(report::markdown::diff(&comparison).as_bytes()),
            _ => console.print(&report::text::diff(&comparison, context.verbose)),
        }
        console.fail_if(!comparison.violations.is_empty());
        match &self.html {
            Some(path) => page::save(path, &report::html::diff_page(&comparison, jiff::Timestamp::now())?),
            None => Ok(()),
        }
    }

    /// `None` once it has reported files that cannot be read. Their modules would seem to be added or removed.
    fn side(&self, argument: &Path, context: &Context<'_>) -> Result<Option<Shipment>> {
        if let Some(release) = Shipment::release_named(&context.store, argument)? {
            return Ok(Some(release));
        }
        let mut request = Request::default();
        request.settings.symbols = self.symbols.clone();
        let found = context.pipeline(request).find(&[argument.to_owned()], Depth::Symbols)?;
        if !found.errors.is_empty() || found.modules.is_empty() {
            return Ok(None);
        }
        Shipment::of_files(argument, found.modules).map(Some)
    }
}
