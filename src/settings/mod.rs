//! postlink.toml, and the same keys in Cargo's metadata. docs/settings.md describes them.

mod cargo;
mod keys;
mod read;
mod serve;
mod servers;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use encoding_rs::Encoding;
use serde::Deserialize;

use crate::bases::Scheme;
use crate::check::{Policy, Profile, Rule, Waiver};
use crate::diff::{FailOn, MaxGrowth};
use crate::model::error::{Cause, ErrorKind, Result};
use crate::model::provenance::Forge;
use crate::module::{Depth, Search};
use crate::patterns::{FunctionPatterns, Patterns};
use crate::repository::Stated;
use crate::storage::{self, Place};
use crate::store::Store;
pub(crate) use cargo::store_in_cargo_manifests;
use keys::{BasesKeys, Group, RuleCode, RuleSeverity, WaiverKeys, one_or_many};
use serve::ServeKeys;

/// What a team sets once, in `postlink.toml`. A program may then change the public fields.
///
/// A field that is `None` is at its default.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// The folder that the default store and base file are in, and that patterns start from.
    #[serde(skip)]
    root: PathBuf,
    #[serde(skip)]
    pub(crate) is_from_file: bool,
    #[serde(skip)]
    pub(crate) lifetime: storage::Lifetime,
    /// The symbol store: a folder, or a bucket's URL. The default is `.postlink/store`.
    pub store: Option<PathBuf>,
    /// Whether a cloud machine's metadata service may be asked for credentials, if there are none.
    pub cloud_identity: Option<bool>,
    /// For how many seconds a bucket may make no progress. The default is 60.
    pub store_timeout: Option<NonZeroU32>,
    /// The file of planned bases. The default is `bases.txt`.
    pub base_file: Option<PathBuf>,
    /// A folder to also publish binaries and PDBs in, for WinDbg and Visual Studio.
    pub symstore: Option<PathBuf>,
    /// Whether the store also keeps each build's binary, PDB or debug file, and map.
    pub originals: Option<bool>,
    /// An earlier output of `check --format json`, whose findings are waived.
    pub baseline: Option<PathBuf>,
    /// Further folders to look for maps, PDBs and debug files in.
    #[serde(deserialize_with = "one_or_many")]
    pub symbols: Vec<PathBuf>,
    #[serde(deserialize_with = "one_or_many")]
    include: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    exclude: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    third_party: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    skip_functions: Vec<String>,
    /// Whether the modules under `third-party` are archived too, with whatever they have.
    pub archive_third_party: Option<bool>,
    /// The symbol servers to fetch other people's Windows binaries and PDBs from: URLs or folders.
    #[serde(deserialize_with = "one_or_many")]
    pub symbol_servers: Vec<String>,
    /// The debuginfod servers to fetch other people's ELF files from.
    #[serde(deserialize_with = "one_or_many")]
    pub debuginfod_servers: Vec<String>,
    /// Where what is fetched is kept, and what is known of large maps. The default is `postlink` in the user's cache folder.
    pub cache: Option<PathBuf>,
    /// For how many seconds a server may stay silent. The default is 30.
    pub fetch_timeout: Option<NonZeroU32>,
    /// The size of the largest file to fetch, in MiB. The default is 4096.
    pub fetch_limit: Option<NonZeroU32>,
    /// Whether warnings and unknowns are errors.
    pub strict: Option<bool>,
    pub(crate) profile: Option<Profile>,
    pub(crate) max_growth: Option<MaxGrowth>,
    #[serde(deserialize_with = "keys::kinds_of_change")]
    pub(crate) fail_on: Vec<FailOn>,
    /// Whether a run starts by moving the DLLs to their planned bases.
    pub rebase: Option<bool>,
    /// Whether the base file may only be read, so that a missing or outgrown slot is refused.
    pub locked: Option<bool>,
    pub(crate) encoding: Option<String>,
    /// The label of the release that the builds belong to.
    pub release: Option<String>,
    /// Whether `cargo postlink` labels an optimised build with its package's version.
    pub(crate) version_label: Option<bool>,
    /// The commit that was built, or `none`. The default is the git checkout's, or the CI's.
    pub commit: Option<String>,
    /// The URL of the repository that has it. The default is the git checkout's `origin`, or the CI's.
    pub repository: Option<String>,
    forge: Option<Forge>,
    pub(crate) source_root: Option<String>,
    /// Notes of your own to keep with the builds.
    pub meta: BTreeMap<String, String>,
    rules: BTreeMap<RuleCode, RuleSeverity>,
    waivers: Vec<WaiverKeys>,
    groups: BTreeMap<String, Group>,
    bases: BasesKeys,
    pub(crate) serve: ServeKeys,
}

#[derive(Debug)]
pub(crate) enum SettingsError {
    NoWorkingFolder(std::io::Error),
    /// `message` is the TOML parser's.
    InvalidToml {
        line: Option<usize>,
        message: String,
    },
    InvalidCargoMetadata(serde_json::Error),
    ControlCharacterInPath(String),
    NotASeverity(String),
    NotAnEncoding(String),
    WaiverWithoutReason {
        rule: &'static str,
    },
}

impl Cause for SettingsError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoWorkingFolder(_) => ErrorKind::Unreadable,
            _ => ErrorKind::Invalid,
        }
    }
}

impl Settings {
    /// The store that these settings name, or else the default one.
    pub fn symbol_store(&self) -> Store {
        let named = self.store.clone().unwrap_or_else(|| self.root.join(".postlink").join("store"));
        Store::at(Place::new(&named, &self.storage_options()))
    }

    pub(crate) fn storage_options(&self) -> storage::Options {
        storage::Options {
            cache: self.cache.clone(),
            cloud_identity: self.cloud_identity == Some(true),
            timeout: self
                .store_timeout
                .map_or(self.lifetime.default_timeout(), |seconds| Duration::from_secs(seconds.get().into())),
            lifetime: self.lifetime,
        }
    }

    /// These settings, with `below` for what they leave out.
    pub(crate) fn over(self, below: Self) -> Self {
        Self {
            root: below.root,
            lifetime: below.lifetime,
            is_from_file: self.is_from_file || below.is_from_file,
            store: self.store.or(below.store),
            cloud_identity: self.cloud_identity.or(below.cloud_identity),
            store_timeout: self.store_timeout.or(below.store_timeout),
            base_file: self.base_file.or(below.base_file),
            symstore: self.symstore.or(below.symstore),
            originals: self.originals.or(below.originals),
            baseline: self.baseline.or(below.baseline),
            symbols: [self.symbols, below.symbols].concat(),
            include: [self.include, below.include].concat(),
            exclude: [self.exclude, below.exclude].concat(),
            third_party: [self.third_party, below.third_party].concat(),
            skip_functions: [self.skip_functions, below.skip_functions].concat(),
            archive_third_party: self.archive_third_party.or(below.archive_third_party),
            symbol_servers: [self.symbol_servers, below.symbol_servers].concat(),
            debuginfod_servers: [self.debuginfod_servers, below.debuginfod_servers].concat(),
            cache: self.cache.or(below.cache),
            fetch_timeout: self.fetch_timeout.or(below.fetch_timeout),
            fetch_limit: self.fetch_limit.or(below.fetch_limit),
            strict: self.strict.or(below.strict),
            profile: self.profile.or(below.profile),
            max_growth: self.max_growth.or(below.max_growth),
            fail_on: if self.fail_on.is_empty() { below.fail_on } else { self.fail_on },
            rebase: self.rebase.or(below.rebase),
            locked: self.locked.or(below.locked),
            encoding: self.encoding.or(below.encoding),
            release: self.release.or(below.release),
            version_label: self.version_label.or(below.version_label),
            commit: self.commit.or(below.commit),
            repository: self.repository.or(below.repository),
            forge: self.forge.or(below.forge),
            source_root: self.source_root.or(below.source_root),
            meta: below.meta.into_iter().chain(self.meta).collect(),
            rules: below.rules.into_iter().chain(self.rules).collect(),
            waivers: [self.waivers, below.waivers].concat(),
            groups: below.groups.into_iter().chain(self.groups).collect(),
            serve: below.serve,
            bases: BasesKeys {
                start: self.bases.start.or(below.bases.start),
                bucket_size: self.bases.bucket_size.or(below.bases.bucket_size),
                headroom: self.bases.headroom.or(below.bases.headroom),
            },
        }
    }

    pub(crate) fn base_file_path(&self) -> PathBuf {
        self.base_file.clone().unwrap_or_else(|| self.root.join("bases.txt"))
    }

    /// A blank label, as from a build variable that is not set, is no label.
    pub(crate) fn release_label(&self) -> Option<&str> {
        self.release.as_deref().map(str::trim).filter(|label| !label.is_empty())
    }

    pub(crate) fn stated_provenance(&self) -> Stated {
        Stated {
            commit: self.commit.clone(),
            repository: self.repository.clone(),
            forge: self.forge,
            source_root: self.source_root.clone(),
            meta: self.meta.clone(),
        }
    }

    pub(crate) fn text_encoding(&self) -> Result<&'static Encoding> {
        let Some(label) = &self.encoding else { return Ok(encoding_rs::UTF_8) };
        Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or_else(|| SettingsError::NotAnEncoding(label.clone()).into())
    }

    pub(crate) fn third_party_patterns(&self) -> &[String] {
        &self.third_party
    }

    pub(crate) fn skip_functions(&self) -> Result<FunctionPatterns> {
        FunctionPatterns::new(&self.skip_functions)
    }

    pub(crate) fn pattern_root(&self) -> PathBuf {
        self.root.join(".")
    }

    fn patterns(&self, texts: &[String]) -> Result<Patterns> {
        Patterns::new(texts, &self.pattern_root())
    }

    /// How to look for modules. A walk stays out of the folders that postlink writes symbols to.
    pub(crate) fn search(&self, depth: Depth) -> Result<Search> {
        let mut skip = vec![self.symbol_store().root().to_owned()];
        skip.extend(self.symstore.clone());
        Ok(Search {
            depth,
            symbols: self.symbols.clone(),
            include: self.patterns(&self.include)?,
            exclude: self.patterns(&self.exclude)?,
            third_party: self.patterns(&self.third_party)?,
            pairs_third_party: depth == Depth::Symbols && self.archive_third_party == Some(true),
            skip,
            cache: None,
        })
    }

    pub(crate) fn scheme(&self) -> Result<Scheme> {
        Scheme::new(self.bases.start, self.bases.bucket_size, self.bases.headroom)
    }

    fn waiver(&self, keys: &WaiverKeys) -> Result<Waiver> {
        Ok(Waiver {
            rule: Rule::find(keys.rule.0)?,
            modules: self.patterns(&keys.modules)?,
            modules_text: if keys.modules.is_empty() { "all modules".to_owned() } else { keys.modules.join(", ") },
            reason: keys.reason.clone(),
        })
    }

    /// All but the baseline, which is a file of its own.
    pub(crate) fn policy(&self) -> Result<Policy> {
        Ok(Policy {
            strict: self.strict == Some(true),
            profile: self.profile.unwrap_or_default(),
            severities: self.rules.iter().map(|(rule, severity)| (rule.0, severity.0)).collect(),
            waivers: self.waivers.iter().map(|keys| self.waiver(keys)).collect::<Result<_>>()?,
            groups: self.groups.values().map(|group| self.patterns(&group.0)).collect::<Result<_>>()?,
            ..Policy::default()
        })
    }
}
