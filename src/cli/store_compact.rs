//! `store compact`.

use clap::Args;
use jiff::Timestamp;
use serde_json::json;

use super::store::{Output, warn_of_damage, warn_of_unknown_labels};
use super::{Context, signals};
use crate::model::error::Result;
use crate::store::{LabelPattern, Prune, parse_time};

#[derive(Args)]
pub(super) struct Compacting {
    /// Only builds last archived before this age (7d) or date (2025-01-31)
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    older_than: Option<Timestamp>,
    /// Leave the newest N builds of each module complete
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// The builds of this release, unless another release has them too; * stands for any text
    #[arg(long, value_name = "PATTERN")]
    release: Vec<LabelPattern>,
    /// Only this module
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// Replace them
    #[arg(long)]
    pub yes: bool,
}

pub(super) fn compact(context: &Context<'_>, compacting: &Compacting) -> Result<Output> {
    let conditions = Prune {
        module: compacting.module.clone(),
        before: compacting.older_than,
        keep: compacting.keep,
        releases: compacting.release.clone(),
        dry_run: !compacting.yes,
        only_originals: false,
    };
    signals::tidy_up_on_interrupt();
    let bar = context.console.progress("Compacting", 0);
    let done = context.store.compact(&conditions, |total| {
        bar.set_length(total as u64);
        bar.inc(1);
    })?;
    bar.finish_and_clear();
    warn_of_damage(context, &done.damage);
    warn_of_unknown_labels(context, &done.unknown_labels);
    context.console.errors(&done.errors);
    let json = json!({
        "compacted": compacting.yes,
        "builds": done.builds,
        "kept": done.kept,
        "already_compacted": done.already_compacted,
    });
    Ok(Output { text: done.to_string(), json })
}
