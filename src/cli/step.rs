//! `run`, and its three parts on their own: `rebase`, `check` and `archive`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::context::Format;
use super::inputs::{self, BaseFile, Inputs};
use super::request::{Flags, Request};
use super::{Context, page, signals, source};
use crate::check::Profile;
use crate::model::address::Va;
use crate::model::error::Result;
use crate::pipeline::Outcome;
use crate::report;

const FOR_BUILDS: [Format; 2] = [Format::Msbuild, Format::Github];
const FOR_FINDINGS: [Format; 3] = [Format::Msbuild, Format::Github, Format::Sarif];

#[derive(Args)]
struct Rebasing {
    /// Write nothing, and say what would move
    #[arg(long)]
    dry_run: bool,
    /// Move the one DLL to this base, and leave the base file alone
    #[arg(long, value_name = "ADDRESS", value_parser = inputs::address)]
    base: Option<Va>,
    #[command(flatten)]
    base_file: BaseFile,
    /// Never write the base file; a missing or outgrown slot fails
    #[arg(long, env = "POSTLINK_LOCKED", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new())]
    locked: Option<bool>,
}

impl Flags for Rebasing {
    fn apply(&self, request: &mut Request) {
        self.base_file.apply(request);
        request.settings.locked = self.locked;
        request.options.dry_run = self.dry_run;
        request.options.base = self.base;
    }
}

#[derive(Args)]
struct Checking {
    /// Make warnings and unknowns errors
    #[arg(long, env = "POSTLINK_STRICT", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new())]
    strict: Option<bool>,
    /// Switch on a set of rules, as errors: release, hardened or none
    #[arg(long, env = "POSTLINK_PROFILE", value_name = "NAME")]
    profile: Option<Profile>,
    /// Waive the findings in this earlier output of `check --format json`
    #[arg(long, env = "POSTLINK_BASELINE", value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The linker's options, or @FILE for a response file, as evidence
    #[arg(long, env = "POSTLINK_LINK_ARGS", value_name = "OPTIONS", allow_hyphen_values = true)]
    link_args: Option<String>,
    /// A .vcxproj, .vcproj or .dsp file, as evidence
    #[arg(long, value_name = "FILE")]
    project: Vec<PathBuf>,
    /// The project's configuration, such as "Release|x64"
    #[arg(long, env = "POSTLINK_CONFIGURATION", value_name = "NAME")]
    configuration: Option<String>,
    /// Also require that each module's symbols are in the store
    #[arg(long)]
    archived: bool,
    /// Also write the results as one self-contained page
    #[arg(long, value_name = "FILE", value_parser = page::path)]
    html: Option<PathBuf>,
}

impl Flags for Checking {
    fn apply(&self, Request { settings, options }: &mut Request) {
        settings.strict = self.strict;
        settings.profile = self.profile;
        settings.baseline = self.baseline.clone();
        options.link_arguments = self.link_args.clone();
        options.projects = self.project.clone();
        options.configuration = self.configuration.clone();
        options.require_archived = self.archived;
        options.draw_address_space = self.html.is_some();
    }
}

impl Checking {
    fn write_page_if_asked(&self, outcome: &mut Outcome) -> Result<()> {
        match (&self.html, outcome.address_space.take()) {
            (Some(path), Some(address_space)) => page::write(path, outcome, &address_space?),
            _ => Ok(()),
        }
    }
}

#[derive(Args)]
struct Release {
    /// The label of the release that these builds belong to
    #[arg(long, env = "POSTLINK_RELEASE", value_name = "LABEL")]
    release: Option<String>,
}

impl Flags for Release {
    fn apply(&self, request: &mut Request) {
        request.settings.release = self.release.clone();
    }
}

#[derive(Args)]
struct Archiving {
    #[command(flatten)]
    release: Release,
    #[command(flatten)]
    provenance: source::Provenance,
    /// Also publish the binaries and PDBs in this folder, for WinDbg and Visual Studio
    #[arg(long, env = "POSTLINK_SYMSTORE", hide_env_values = true, value_name = "DIR")]
    symstore: Option<PathBuf>,
    /// Also keep the binary, PDB or debug file, and map in the store, compressed
    #[arg(long, env = "POSTLINK_ORIGINALS", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new())]
    originals: Option<bool>,
    /// Also archive the modules that the settings list under third-party
    #[arg(long, env = "POSTLINK_ARCHIVE_THIRD_PARTY", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new())]
    archive_third_party: Option<bool>,
}

impl Flags for Archiving {
    fn apply(&self, request: &mut Request) {
        self.release.apply(request);
        self.provenance.apply(request);
        request.settings.symstore = self.symstore.clone();
        request.settings.originals = self.originals;
        request.settings.archive_third_party = self.archive_third_party;
    }
}

/// Prints the results, and sets the exit code by them.
pub(super) fn print(context: &Context<'_>, outcome: &Outcome) -> Result<()> {
    context.console.fail_if(outcome.has_failures());
    context.console.print(&match context.format(&FOR_FINDINGS)? {
        Format::Json => report::json(outcome),
        Format::Msbuild => report::log::msbuild(outcome),
        Format::Github => report::log::github(outcome),
        Format::Sarif => report::sarif::sarif(outcome.findings()),
        Format::Text | Format::Tsv | Format::Markdown => report::text::step(outcome, context.verbose),
    });
    Ok(())
}

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    inputs: Inputs,
    /// First move the DLLs to their planned bases
    #[arg(long, env = "POSTLINK_REBASE", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new())]
    rebase: Option<bool>,
    #[command(flatten)]
    rebasing: Rebasing,
    #[command(flatten)]
    checking: Checking,
    #[command(flatten)]
    archiving: Archiving,
}

impl Run {
    pub fn run(&self, context: &Context<'_>) -> Result<()> {
        print(context, &self.run_on(&self.inputs.paths, context)?)
    }

    /// Does all but print the results.
    pub fn run_on(&self, paths: &[PathBuf], context: &Context<'_>) -> Result<Outcome> {
        context.format(&FOR_FINDINGS)?;
        signals::tidy_up_on_interrupt();
        let mut request = Request::of(&[&self.inputs, &self.rebasing, &self.checking, &self.archiving]);
        request.settings.rebase = self.rebase;
        let mut outcome = context.pipeline(request).run(paths)?;
        if let Err(error) = self.checking.write_page_if_asked(&mut outcome) {
            context.console.error(error);
        }
        Ok(outcome)
    }
}

#[derive(Args)]
pub(super) struct Rebase {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    rebasing: Rebasing,
}

impl Rebase {
    pub fn run(&self, context: &Context<'_>) -> Result<()> {
        context.format(&FOR_BUILDS)?;
        signals::tidy_up_on_interrupt();
        let request = Request::of(&[&self.inputs, &self.rebasing]);
        print(context, &context.pipeline(request).rebase(&self.inputs.paths)?)
    }
}

#[derive(Args)]
pub(super) struct Check {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    checking: Checking,
    #[command(flatten)]
    base_file: BaseFile,
    #[command(flatten)]
    release: Release,
}

impl Check {
    pub fn run(&self, context: &Context<'_>) -> Result<()> {
        context.format(&FOR_FINDINGS)?;
        let request = Request::of(&[&self.inputs, &self.checking, &self.base_file, &self.release]);
        let mut outcome = context.pipeline(request).check(&self.inputs.paths)?;
        print(context, &outcome)?;
        self.checking.write_page_if_asked(&mut outcome)
    }
}

#[derive(Args)]
pub(super) struct Archive {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    archiving: Archiving,
    /// These are other people's modules: archive whatever they have, if only unwind data and exports
    #[arg(long)]
    third_party: bool,
}

impl Archive {
    pub fn run(&self, context: &Context<'_>) -> Result<()> {
        context.format(&FOR_BUILDS)?;
        signals::tidy_up_on_interrupt();
        let mut request = Request::of(&[&self.inputs, &self.archiving]);
        if self.third_party {
            request.settings.archive_third_party = Some(true);
            request.options.all_third_party = true;
        }
        print(context, &context.pipeline(request).archive(&self.inputs.paths)?)
    }
}
