//! `resolve`.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::Args;

use super::context::Format;
use super::feed::{self, Feed};
use super::fetching::Shown;
use super::inputs;
use super::symbols::SymbolFlags;
use super::{Context, list, page};
use crate::formats::proc_maps;
use crate::model::address::Va;
use crate::model::error::{Error, InFile, Result};
use crate::model::identity::Machine;
use crate::report::answers_json::JsonList;
use crate::report::tsv::TsvBatch;
use crate::resolve::{self, AnswerStatus, Findings, FolderAnswers, Input, Request, ResolveError, ResolveOptions};
use crate::{files, report};

const STANDARD_INPUT: &str = "standard input";

/// A text up to this size is not worth starting threads for.
const SHORT_TEXT_BYTES: usize = 4096;

#[derive(Args)]
pub(super) struct Resolve {
    /// 0x0044a093, demo.exe+0x4a093, 0001:00049093, or a file, folder or zip of crash reports, minidumps or core files [default: standard input]
    #[arg(value_name = "QUERY")]
    queries: Vec<OsString>,
    /// Use only the builds of this release
    #[arg(long, env = "POSTLINK_RELEASE", value_name = "LABEL")]
    release: Option<String>,
    /// The module that the addresses are in
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// Use only the builds for this machine type: x86, x64, arm or arm64
    #[arg(long, value_name = "TYPE", value_parser = machine)]
    machine: Option<Machine>,
    /// That module's timestamp, where the report does not have it
    #[arg(long, value_name = "HEX", value_parser = timestamp)]
    timestamp: Option<u32>,
    /// Where that module was loaded
    #[arg(long, value_name = "ADDRESS", value_parser = inputs::address)]
    load_base: Option<Va>,
    /// Bare numbers count from the start of the module
    #[arg(long)]
    rva: bool,
    /// A Linux process's /proc/PID/maps, for absolute addresses
    #[arg(long, value_name = "FILE")]
    maps: Option<PathBuf>,
    /// Walk every thread of a minidump or core file
    #[arg(long)]
    all_threads: bool,
    /// Show only the crash sites that this release has, and no earlier one
    #[arg(long, value_name = "LABEL", conflicts_with_all = ["annotate", "symbol"])]
    new_in: Option<String>,
    /// Also write the crashes as one self-contained page
    #[arg(long, value_name = "FILE", value_parser = page::path, conflicts_with_all = ["annotate", "symbol"])]
    html: Option<PathBuf>,
    /// Print the text back, with every address explained in place
    #[arg(long)]
    annotate: bool,
    /// Answer each line of standard input at once, as one QUERY, and end its answer with an empty line
    #[arg(long, conflicts_with_all = ["queries", "annotate", "symbol", "html", "new_in"])]
    line_by_line: bool,
    /// List the functions whose names hold this text, or match it if it has * or ?
    #[arg(long, value_name = "PATTERN", conflicts_with_all = ["queries", "annotate"])]
    symbol: Option<String>,
    #[command(flatten)]
    symbols: SymbolFlags,
}

fn machine(text: &str) -> Result<Machine, &'static str> {
    Machine::named(text).ok_or("give x86, x64, arm or arm64")
}

fn timestamp(text: &str) -> Result<u32, &'static str> {
    u32::try_from(inputs::address(text)?.0).map_err(|_| "a timestamp has at most eight hexadecimal digits")
}

impl Resolve {
    pub fn run(&self, context: &Context<'_>) -> Result<()> {
        let format = context.format(&[Format::Tsv])?;
        let shown = Shown::new(context.console);
        let listener = shown.clone();
        let Some((resolver, options)) = self.symbols.resolver(context, move |event| listener.tell(&event))? else {
            return Ok(());
        };
        let uses_store = self.symbols.uses_store();
        // Servers alone can answer, but a store that is named and absent is a mistake.
        if uses_store && context.store.is_remote() {
            context.store.check_settings()?;
        } else if uses_store && (!resolver.has_servers() || context.settings.store.is_some()) {
            context.store.must_exist()?;
        }
        let request = resolver.request(self.options(options, format, context)?);
        match &self.symbol {
            Some(pattern) => by_name(pattern, &request, format, context)?,
            None if self.line_by_line => {
                if uses_store && !resolver.has_servers() {
                    context.store.must_exist()?;
                }
                let feed = Feed::new(std::io::stdin(), Path::new(STANDARD_INPUT), context.encoding)?;
                list::answer_each_line(feed, &request, format, context.console)?;
            }
            None => self.by_address(&request, format, context)?,
        }
        shown.finish(context.console);
        context.console.errors(resolver.errors());
        // A bucket is asked this last, since it takes no request once a build has been found.
        if uses_store && context.store.is_remote() {
            context.store.must_exist()?;
        }
        Ok(())
    }

    fn options(&self, of_symbols: ResolveOptions, format: Format, context: &Context<'_>) -> Result<ResolveOptions> {
        let maps = match &self.maps {
            Some(path) => proc_maps::read(&inputs::read_text(path, context)?).in_file(path)?,
            None => Vec::new(),
        };
        // A release script's POSTLINK_RELEASE must not hide the earlier reports that --new-in compares with.
        let release = self.release.as_deref().map(str::trim).filter(|label| !label.is_empty() && self.new_in.is_none());
        Ok(ResolveOptions {
            release: release.map(str::to_owned),
            module: self.module.clone(),
            machine: self.machine,
            timestamp: self.timestamp,
            load_base: self.load_base.map(|base| base.0),
            rva: self.rva,
            listed_candidates: if format == Format::Json { usize::MAX } else { report::text::SHOWN_CANDIDATES },
            maps,
            all_threads: self.all_threads,
            describe_process: context.verbose,
            ..of_symbols
        })
    }

    fn by_address(&self, request: &Request, format: Format, context: &Context<'_>) -> Result<()> {
        let console = context.console;
        let standard_input = [OsString::from("-")];
        let arguments = if self.queries.is_empty() { &standard_input } else { &self.queries[..] };
        // A page and a comparison of releases need all the answers at once.
        let may_be_list = arguments.len() == 1 && self.html.is_none() && self.new_in.is_none() && !self.annotate;
        let mut findings = Findings::default();
        let mut errors = Vec::new();
        let mut has_folder = false;
        for argument in arguments {
            let name = if argument == "-" { Path::new(STANDARD_INPUT) } else { Path::new(argument) };
            let found = if Path::new(argument).is_dir() {
                has_folder = true;
                answer_folder(name, request, context)
            } else {
                let input = match open_argument(argument, name, may_be_list, context) {
                    Ok(Opened::List(feed)) => return list::answer(*feed, request, format, console),
                    Ok(Opened::Whole(input)) => Ok(input),
                    Err(error) => Err(error),
                };
                if let Ok(Input::Text(text)) = &input {
                    if self.annotate && format == Format::Text {
                        annotate(text, request, context);
                        continue;
                    }
                    let may_be_batch = may_be_list && format == Format::Tsv && text.len() > SHORT_TEXT_BYTES;
                    if may_be_batch
                        && let Some(rvas) = resolve::offsets(text)
                        && let Some(batch) = request.batch()
                    {
                        let all_resolved = TsvBatch::new(&batch).print(&rvas, |piece| console.raw(piece))?;
                        console.fail_if(!all_resolved);
                        return Ok(());
                    }
                }
                if let Ok(Input::Zip(bytes, allowance)) = &input {
                    has_folder = true;
                    request.answer_zip(bytes, *allowance, name)
                } else {
                    input.and_then(|input| request.answer_input(&input, name)).into()
                }
            };
            console.errors(&found.errors);
            match &found.passed_over {
                _ if found.findings.answers.is_empty() && found.errors.is_empty() => {
                    console.error(Error::in_file(name, ResolveError::NoAddressFound));
                }
                Some(passed_over) => console.note(passed_over),
                None => {}
            }
            findings.append(found.findings);
            errors.extend(found.errors);
        }
        if has_folder {
            choose_release(&mut findings, context);
        }
        if let Some(label) = self.new_in.as_deref().map(str::trim) {
            if !findings.has_report_of(label) {
                console.note(format_args!("no report is from release {label}; `postlink store list` shows the labels"));
            }
            findings.keep_new_in(label);
        }
        console.fail_if(findings.is_failure());
        let sites = (has_folder || self.new_in.is_some()).then(|| resolve::group(&findings.answers));
        print_answers(&findings, sites.as_deref(), format, context);
        match &self.html {
            Some(path) => page::write_crashes(path, &findings, &errors),
            None => Ok(()),
        }
    }
}

/// On a folder, `--release` chooses among the reports.
fn choose_release(findings: &mut Findings, context: &Context<'_>) {
    let dropped = findings.drop_other_releases();
    if dropped > 0 {
        context.console.note(format_args!("left out {} of other releases", report::count(dropped, "report")));
    }
}

enum Opened<'a> {
    /// A list of addresses, which is answered as it is read.
    List(Box<Feed<'a>>),
    Whole(Input),
}

/// `name` is what errors call the argument.
fn open_argument<'a>(argument: &OsStr, name: &'a Path, may_be_list: bool, context: &Context<'_>) -> Result<Opened<'a>> {
    if argument != "-" {
        let is_long = |file: std::fs::Metadata| file.is_file() && file.len() > feed::LONG_LIST_BYTES as u64;
        if may_be_list && name.metadata().is_ok_and(is_long) && !resolve::is_named_like_map(name) {
            let mut feed = Feed::new(files::open(name, u64::MAX)?, name, context.encoding)?;
            if feed.is_list(None)? {
                return Ok(Opened::List(Box::new(feed)));
            }
        }
        return Input::from_argument(argument, context.encoding).map(Opened::Whole);
    }
    if std::io::stdin().is_terminal() {
        let keys = if cfg!(windows) { "Enter, Ctrl-Z and Enter" } else { "Enter and Ctrl-D" };
        context.console.note(format_args!("paste the crash message, then press {keys}"));
    }
    let mut feed = Feed::new(std::io::stdin(), name, context.encoding)?;
    if may_be_list && feed.is_list(Some(feed::PAUSE))? {
        return Ok(Opened::List(Box::new(feed)));
    }
    Input::from_bytes(feed.into_bytes()?, context.encoding).in_file(name).map(Opened::Whole)
}

fn answer_folder(folder: &Path, request: &Request, context: &Context<'_>) -> FolderAnswers {
    let files = resolve::report_files(folder, &context.store);
    let bar = context.console.progress("Resolving", files.paths.len());
    let mut found = request.answer_files(&files.paths, || bar.inc(1));
    found.errors.splice(..0, files.errors);
    found
}

fn print_answers(findings: &Findings, sites: Option<&[resolve::CrashSite]>, format: Format, context: &Context<'_>) {
    let console = context.console;
    match (format, sites) {
        (Format::Json, _) => {
            let mut json = JsonList::default();
            for answers in findings.answers.chunks(list::ANSWERS_AT_A_TIME) {
                console.raw(json.more(answers).as_bytes());
            }
            console.raw(json.end(&findings.unread, sites, Default::default()).as_bytes());
        }
        (Format::Tsv, _) => console.raw(report::tsv::answers(&findings.answers).as_bytes()),
        (_, Some(sites)) if context.verbose => {
            console.print(&format!("{}\n{}", report::text::answers(findings), report::text::sites(sites)));
        }
        (_, Some(sites)) => console.print(&report::text::sites(sites)),
        (_, None) => console.print(&report::text::answers(findings)),
    }
}

fn annotate(text: &str, request: &Request, context: &Context<'_>) {
    let annotations = request.annotate(text);
    let any_resolved = annotations.iter().any(|answer| answer.status == AnswerStatus::Resolved);
    context.console.fail_if(!any_resolved);
    context.console.print(&report::text::annotated(text, &annotations));
}

fn by_name(pattern: &str, request: &Request, format: Format, context: &Context<'_>) -> Result<()> {
    let symbols = request.find_symbols(pattern)?;
    context.console.fail_if(symbols.is_empty());
    if symbols.is_empty() {
        context.console.note(format_args!(
            "no function matches {pattern}; one that was inlined everywhere has no address of its own"
        ));
    }
    context.console.print(&match format {
        Format::Json => report::answers_json::symbols(&symbols),
        Format::Tsv => report::tsv::symbols(&symbols),
        _ => report::text::symbols(&symbols),
    });
    Ok(())
}
