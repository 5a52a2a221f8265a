//! What every command knows: the global flags, joined with the settings.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use encoding_rs::Encoding;

use super::request::Request;
use super::{CommandError, Console};
use crate::model::error::Result;
use crate::pipeline::Pipeline;
use crate::settings::{self, Settings};
use crate::storage;
use crate::store::Store;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Msbuild,
    Github,
    Sarif,
    Tsv,
    Markdown,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Everywhere")]
pub(super) struct Global {
    /// The symbol store: a folder, an s3://, az:// or gs:// URL, or the http(s):// URL of a `postlink serve` [default: .postlink/store]
    #[arg(long, global = true, env = "POSTLINK_STORE", hide_env_values = true, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Without credentials for a bucket, ask this cloud machine's metadata service for some
    #[arg(long, global = true, env = "POSTLINK_CLOUD_IDENTITY", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    cloud_identity: Option<bool>,
    /// How long a bucket or a served store may make no progress [default: 60, and 6 for serve]
    #[arg(long, global = true, env = "POSTLINK_STORE_TIMEOUT", value_name = "SECONDS")]
    store_timeout: Option<NonZeroU32>,
    /// Keep what comes from buckets and servers, and what is known of large maps, here [default: in your cache folder]
    #[arg(long, global = true, env = "POSTLINK_CACHE", value_name = "DIR")]
    cache: Option<PathBuf>,
    /// The settings [default: the nearest postlink.toml]
    #[arg(long, global = true, env = "POSTLINK_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// msbuild, github and sarif are for findings, tsv for resolve, and markdown for diff
    #[arg(long, global = true, env = "POSTLINK_FORMAT", ignore_case = true, default_value = "text")]
    format: Format,
    /// Of crash texts, logs and projects without a byte-order mark, and of source paths, such as gbk or windows-1252 [default: utf-8]
    #[arg(long, global = true, env = "POSTLINK_ENCODING", value_name = "LABEL")]
    encoding: Option<String>,
    /// Threads to use [default: one for each processor]
    #[arg(long, short, global = true, env = "POSTLINK_JOBS", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// No progress and no notes
    #[arg(long, short, global = true, env = "POSTLINK_QUIET")]
    #[arg(value_parser = clap::builder::FalseyValueParser::new())]
    pub quiet: bool,
    /// List every module, and the rules that pass
    #[arg(long, short, global = true)]
    verbose: bool,
    /// When to use colours
    #[arg(long, global = true, env = "POSTLINK_COLOR", value_name = "WHEN", default_value = "auto")]
    pub color: clap::ColorChoice,
}

impl Global {
    /// Those in the file that `--config` names, or else the nearest at or above `folder`.
    pub fn read_settings(&self, folder: &Path) -> Result<Settings> {
        match &self.config {
            Some(path) => Settings::read(path),
            None => Settings::find(folder),
        }
    }

    /// The settings for the working folder. Without any, the store may be the one that `cargo postlink` fills.
    pub fn settings_here(&self) -> Result<Settings> {
        let here = Path::new("");
        let mut settings = self.read_settings(here)?;
        if self.store.is_none() && !settings.is_from_file && !settings.symbol_store().root().exists() {
            settings.store = settings::store_in_cargo_manifests(here);
        }
        Ok(settings)
    }
}

pub(super) struct Context<'a> {
    pub console: &'a Console,
    pub settings: Settings,
    pub store: Store,
    pub encoding: &'static Encoding,
    pub verbose: bool,
    format: Format,
}

impl<'a> Context<'a> {
    pub fn new(global: &Global, console: &'a Console, mut settings: Settings) -> Result<Self> {
        settings.store = global.store.clone().or(settings.store);
        settings.cloud_identity = global.cloud_identity.or(settings.cloud_identity);
        settings.store_timeout = global.store_timeout.or(settings.store_timeout);
        settings.cache = global.cache.clone().or(settings.cache);
        settings.encoding = global.encoding.clone().or(settings.encoding);
        if let Some(store) = &settings.store {
            storage::check_url(store)?;
        }
        Ok(Self {
            console,
            store: settings.symbol_store(),
            encoding: settings.text_encoding()?,
            settings,
            verbose: global.verbose,
            format: global.format,
        })
    }

    /// A pipeline that tells its events on the console.
    pub fn pipeline(&self, Request { settings, mut options }: Request) -> Pipeline<'a> {
        // What earlier runs published is no input, even where a flag now names another folder.
        options.skip.extend(self.settings.symstore.clone());
        let console = self.console;
        let pipeline = Pipeline::new(settings.over(self.settings.clone()));
        pipeline.with_options(options).on_event(move |event| console.tell(event))
    }

    /// Fails unless the format is text, JSON or one of `others`.
    pub fn format(&self, others: &[Format]) -> Result<Format> {
        let known = [&[Format::Text, Format::Json], others].concat();
        if known.contains(&self.format) {
            return Ok(self.format);
        }
        let values = known.iter().filter_map(Format::to_possible_value);
        Err(CommandError::NoSuchFormat { choices: values.map(|value| value.get_name().to_owned()).collect() }.into())
    }
}
