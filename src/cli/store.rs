//! `store list`, `verify`, `prune` and `export`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use jiff::Timestamp;
use serde_json::json;

use super::context::Format;
use super::store_compact::{self, Compacting};
use super::store_copy::{self, Copying};
use super::store_label::{self, Labelling};
use super::{Context, signals};
use crate::archive::{self, ExportAs, NotExported, PruneWhat};
use crate::model::error::{Error, ErrorKind, Result, shown_path};
use crate::report;
use crate::storage::Place;
use crate::store::{Build, LabelPattern, MissingIndex, NotRemoved, Prune, Selection, Summary, parse_time};

#[derive(Subcommand)]
pub(super) enum Store {
    /// List the builds, with their sizes against the originals
    List(Choice),
    /// Read every byte, and report damage
    Verify {
        /// Make missing index entries and pins again
        #[arg(long)]
        repair: bool,
    },
    /// List old builds and, with --yes, remove them; labelled releases stay unless they are named
    Prune(Pruning),
    /// List the builds that can be stored as small deltas and, with --yes, replace them; labelled ones only if named
    Compact(Compacting),
    /// Copy builds to another folder or bucket; run it again to go on where it stopped
    Copy(Copying),
    /// Give builds a label, which protects them from prune, or take one off
    Label(Labelling),
    /// Write the symbols in another tool's format, or give the kept files back
    Export {
        /// breakpad is what minidump-stackwalk reads; originals are the files that `archive --originals` kept
        #[arg(long = "as", value_name = "FORMAT")]
        kind: ExportFormat,
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        choice: Choice,
    },
}

#[derive(Clone, ValueEnum)]
pub(super) enum ExportFormat {
    Breakpad,
    Originals,
}

#[derive(Args)]
pub(super) struct Choice {
    /// Only this module
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// Only this release; * stands for any text
    #[arg(long, value_name = "PATTERN")]
    release: Option<LabelPattern>,
    /// Only builds archived since this date (2025-01-31) or age (90d)
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Only builds archived before this date or age
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    before: Option<Timestamp>,
}

impl Choice {
    pub fn selection(&self) -> Selection {
        Selection { module: self.module.clone(), release: self.release.clone(), since: self.since, before: self.before }
    }
}

#[derive(Args)]
pub(super) struct Pruning {
    /// Builds last archived before this age (90d) or date (2025-01-31)
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    older_than: Option<Timestamp>,
    /// All but the newest N builds of each module
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// The builds of this release, unless another release has them too; * stands for any text
    #[arg(long, value_name = "PATTERN")]
    release: Vec<LabelPattern>,
    /// Only this module
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// Only the files that `archive --originals` kept of them; the databases stay
    #[arg(long)]
    originals: bool,
    /// Also remove their binaries and PDBs from this folder
    #[arg(long, env = "POSTLINK_SYMSTORE", hide_env_values = true, value_name = "DIR")]
    symstore: Option<PathBuf>,
    /// Remove them
    #[arg(long)]
    yes: bool,
}

/// A command's result, in both formats.
pub(super) struct Output {
    pub text: String,
    pub json: serde_json::Value,
}

impl Store {
    fn writes(&self) -> bool {
        matches!(
            self,
            Self::Verify { repair: true }
                | Self::Compact(Compacting { yes: true, .. })
                | Self::Prune(Pruning { yes: true, .. })
                | Self::Label(_)
        )
    }

    pub fn run(&self, context: &Context<'_>) -> Result<()> {
        let format = context.format(&[])?;
        if self.writes() {
            context.store.check_writable()?;
        }
        context.store.must_exist()?;
        let output = match self {
            Self::List(choice) => list(context, choice)?,
            Self::Verify { repair: true } => verify(context, MissingIndex::Repair)?,
            Self::Verify { repair: false } => verify(context, MissingIndex::Report)?,
            Self::Prune(pruning) => prune(context, pruning)?,
            Self::Compact(compacting) => store_compact::compact(context, compacting)?,
            Self::Copy(copying) => store_copy::copy(context, copying)?,
            Self::Label(labelling) => store_label::label(context, labelling)?,
            Self::Export { kind, folder, choice } => export(context, choice, kind, folder)?,
        };
        if format == Format::Json {
            context.console.print(&report::json(&output.json));
        } else {
            context.console.print(&output.text);
        }
        Ok(())
    }
}

fn list(context: &Context<'_>, choice: &Choice) -> Result<Output> {
    let builds: Vec<Summary> = chosen_builds(context, choice)?.iter().map(Build::summary).collect();
    Ok(Output { text: report::text::builds(&builds), json: json!({ "builds": builds }) })
}

fn verify(context: &Context<'_>, missing_index: MissingIndex) -> Result<Output> {
    let bar = context.console.progress("Verifying", 0);
    let verified = context.store.verify(missing_index, |total| {
        bar.set_length(total as u64);
        bar.inc(1);
    })?;
    if verified.databases == 0 && verified.damage.is_empty() {
        context.console.warning(format_args!("{} holds no builds", context.store.root().display()));
    }
    for warning in &verified.warnings {
        context.console.warning(warning);
    }
    context.console.fail_if(!verified.damage.is_empty());
    let warnings: Vec<String> = verified.warnings.iter().map(ToString::to_string).collect();
    let damage: Vec<String> = verified.damage.iter().map(ToString::to_string).collect();
    Ok(Output {
        text: verified.to_string(),
        json: json!({ "databases": verified.databases, "damage": damage, "warnings": warnings }),
    })
}

fn prune(context: &Context<'_>, pruning: &Pruning) -> Result<Output> {
    let prune = Prune {
        module: pruning.module.clone(),
        before: pruning.older_than,
        keep: pruning.keep,
        releases: pruning.release.clone(),
        dry_run: !pruning.yes,
        only_originals: pruning.originals,
    };
    let symstore = pruning.symstore.as_deref().or(context.settings.symstore.as_deref()).filter(|_| !pruning.originals);
    let symstore = symstore.map(|named| Place::open(named, &context.settings.storage_options())).transpose()?;
    let what =
        if pruning.originals { PruneWhat::OnlyOriginals } else { PruneWhat::Builds { symstore: symstore.as_ref() } };
    let (pruned, files) = archive::prune(&context.store, prune, what)?;
    for error in &files.errors {
        context.console.error(error);
    }
    warn_of_damage(context, &pruned.damage);
    warn_of_unknown_labels(context, &pruned.unknown_labels);
    for why in &pruned.not_removed {
        match why {
            NotRemoved::MayBeProtected { .. } | NotRemoved::LabelWithoutRecord { .. } => context.console.warning(why),
            NotRemoved::Failed(error) => context.console.error(error),
        }
    }
    let text = match what {
        PruneWhat::OnlyOriginals => report::text::pruned_originals(&pruned.builds, &files),
        PruneWhat::Builds { .. } => format!("{pruned}{files}"),
    };
    let shown = |paths: &[PathBuf]| paths.iter().map(|path| shown_path(path)).collect::<Vec<_>>();
    let json = json!({
        "removed": pruning.yes,
        "builds": pruned.builds,
        "kept": pruned.kept,
        "originals": shown(&files.originals),
        "symstore": shown(&files.published),
    });
    Ok(Output { text, json })
}

fn export(context: &Context<'_>, choice: &Choice, format: &ExportFormat, folder: &Path) -> Result<Output> {
    let kind = match format {
        ExportFormat::Breakpad => ExportAs::Breakpad,
        ExportFormat::Originals => ExportAs::Originals,
    };
    let builds = chosen_builds(context, choice)?;
    signals::tidy_up_on_interrupt();
    let bar = context.console.progress("Exporting", builds.len());
    let exported = archive::export(&context.store, &builds, kind, folder, || bar.inc(1));
    bar.finish_and_clear();
    for why in &exported.not_exported {
        match why {
            NotExported::NoDebugId { .. } | NotExported::NoOriginals { .. } => context.console.warning(why),
            NotExported::Failed(error) => context.console.error(error),
        }
    }
    Ok(Output { text: exported.to_string(), json: json!({ "exported": exported.files }) })
}

fn chosen_builds(context: &Context<'_>, choice: &Choice) -> Result<Vec<Build>> {
    let listing = context.store.select(&choice.selection())?;
    warn_of_damage(context, &listing.damage);
    Ok(listing.builds)
}

pub(super) fn warn_of_unknown_labels(context: &Context<'_>, labels: &[String]) {
    for label in labels {
        context.console.warning(format_args!("no build has the label {label}"));
    }
}

pub(super) fn warn_of_damage(context: &Context<'_>, damage: &[Error]) {
    for error in damage {
        context.console.warning(error);
    }
    // A file of a later postlink is no damage.
    context.console.fail_if(damage.iter().any(|error| error.kind() != ErrorKind::Unsupported));
}
