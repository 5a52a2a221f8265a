//! One build on one side. It answers the same questions whether it is in files or in the store.

use std::path::{Path, PathBuf};

use super::Lack;
use crate::files;
use crate::model::address::{Section, Va};
use crate::model::error::Result;
use crate::model::exports::Export;
use crate::model::identity::{Identity, Platform};
use crate::model::image_facts::ImageFacts;
use crate::model::link_facts::LinkFacts;
use crate::module::Module;
use crate::store::{Build, Store};
use crate::symdb::{Database, Meta, Source};

pub(super) struct Shipped {
    pub identity: Identity,
    pub base: Option<Va>,
    pub third_party: bool,
    /// Where its copies lie, from the top of the side. A release does not know.
    pub folders: Vec<String>,
    /// What was read from the binary, if that was seen.
    binary: Option<Meta>,
    origin: Origin,
}

enum Origin {
    Files(Box<Module>),
    Archived {
        store: Store,
        build: Box<Build>,
        /// The database that `binary` is from.
        of_binary: Option<PathBuf>,
    },
}

fn saw_binary(meta: &Meta) -> bool {
    let is_elf_debug_file = meta.identity.platform == Platform::Linux && meta.segments.is_empty();
    meta.identity.image_size.is_some() && !is_elf_debug_file && !meta.sources.contains(&Source::Breakpad)
}

impl Shipped {
    pub fn of_module(given: &Path, module: Module) -> Result<Self> {
        let meta = module.meta()?;
        let path = module.path.to_string_lossy().replace('\\', "/");
        let top = given.to_string_lossy().replace('\\', "/");
        let below_top = path.strip_prefix(&top).unwrap_or(&path).trim_start_matches(['/', '!']);
        Ok(Self {
            identity: meta.identity.clone(),
            base: module.base(),
            third_party: module.third_party,
            folders: vec![below_top.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned()],
            binary: meta.image.is_some().then_some(meta),
            origin: Origin::Files(Box::new(module)),
        })
    }

    pub fn of_build(store: &Store, build: Build, label: &str) -> Self {
        let labelled = || build.archive_records().filter(|record| record.release.as_deref() == Some(label));
        let last_labelled = |database: &Path| {
            labelled().filter(|record| record.database == files::name_of(database)).map(|record| record.archived).max()
        };
        // A tool such as editbin changes a binary's settings and leaves it the same build, so the label chooses.
        let with_binary = build.databases.iter().filter(|(_, meta)| saw_binary(meta));
        let of_binary = with_binary.max_by_key(|(path, meta)| (meta.image.is_some(), last_labelled(path)));
        let (of_binary, binary) = of_binary.cloned().unzip();
        let mut identity = build.meta.identity.clone();
        identity.image_size = binary.as_ref().map_or(identity.image_size, |meta| meta.identity.image_size);
        let with_base = labelled().filter(|record| record.base.is_some());
        let base = with_base.max_by_key(|record| record.archived).and_then(|record| record.base);
        Self {
            identity,
            base,
            third_party: build.meta.third_party,
            folders: Vec::new(),
            binary,
            origin: Origin::Archived { store: store.clone(), build: Box::new(build), of_binary },
        }
    }

    /// Its name, in the letter case that its system compares.
    pub fn name_key(&self) -> String {
        match self.identity.platform {
            Platform::Windows => self.identity.name.to_lowercase(),
            Platform::Linux => self.identity.name.clone(),
        }
    }

    fn may_share_machine(&self, other: &Self) -> bool {
        let machines = self.identity.machine.zip(other.identity.machine);
        self.identity.platform == other.identity.platform && machines.is_none_or(|(ours, theirs)| ours == theirs)
    }

    pub fn is_namesake_of(&self, other: &Self) -> bool {
        self.may_share_machine(other) && self.name_key() == other.name_key()
    }

    /// Also `libz.so.1.2` and `libz.so.1.3`, and a name that was guessed from a lone map or PDB.
    pub fn is_version_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.identity, &other.identity);
        let names_agree = match (ours.name.split_once(".so"), theirs.name.split_once(".so")) {
            (Some((ours, our_version)), Some((theirs, their_version))) if self.identity.platform == Platform::Linux => {
                let is_version = |text: &str| text.chars().all(|c| c == '.' || c.is_ascii_digit());
                ours == theirs && is_version(our_version) && is_version(their_version)
            }
            _ => {
                (ours.image_size.is_none() && ours.answers_to(&theirs.name))
                    || (theirs.image_size.is_none() && theirs.answers_to(&ours.name))
            }
        };
        self.is_namesake_of(other) || (self.may_share_machine(other) && names_agree)
    }

    /// What tells it from other builds of its module: its file, or its best database.
    pub fn path(&self) -> &Path {
        match &self.origin {
            Origin::Files(module) => &module.path,
            Origin::Archived { build, .. } => build.best_database(),
        }
    }

    pub fn has_symbols(&self) -> bool {
        match &self.origin {
            Origin::Files(module) => module.has_symbols(),
            Origin::Archived { build, .. } => !build.meta.has_only_exports(),
        }
    }

    /// Whether it is a file that `archive` passes over by design, so that nobody expects it in a release.
    pub fn is_not_for_archiving(&self) -> bool {
        matches!(&self.origin, Origin::Files(module) if module.third_party || !module.has_native_code())
    }

    /// Without those of debug information, which are never loaded.
    pub fn sections(&self) -> Result<Vec<&Section>, Lack> {
        let meta = self.binary.as_ref().ok_or(Lack::NoBinary)?;
        let is_loaded = |section: &&Section| section.start.0 < meta.size() && !section.name.starts_with(".debug_");
        Ok(meta.sections.iter().filter(is_loaded).collect())
    }

    pub fn aslr(&self) -> Option<bool> {
        self.binary.as_ref()?.aslr
    }

    pub fn image(&self) -> Result<&ImageFacts, Lack> {
        self.binary.as_ref().ok_or(Lack::NoBinary)?.image.as_ref().ok_or(Lack::NotRecorded)
    }

    pub fn link_command(&self) -> Option<&str> {
        match &self.origin {
            Origin::Files(module) => module.pdb()?.link_command.as_deref(),
            Origin::Archived { build, .. } => build.databases.iter().find_map(|(_, meta)| meta.link_command.as_deref()),
        }
    }

    pub fn link_facts(&self) -> Option<LinkFacts> {
        match &self.origin {
            Origin::Files(module) => Some(module.link_facts()),
            Origin::Archived { build, .. } => build.databases.iter().find_map(|(_, meta)| meta.link_facts.clone()),
        }
    }

    pub fn exports(&self) -> Result<Result<Vec<Export>, Lack>> {
        let exports = match &self.origin {
            Origin::Files(module) => module.export_table()?,
            Origin::Archived { store, of_binary: Some(path), .. } => store.database(path)?.exports_of_any_platform()?,
            Origin::Archived { of_binary: None, .. } => None,
        };
        Ok(exports.ok_or_else(|| self.image().err().unwrap_or(Lack::Damaged)))
    }

    pub fn database(&self) -> Result<Database> {
        match &self.origin {
            Origin::Files(module) => module.database(module.meta()?),
            Origin::Archived { store, build, .. } => store.database(build.best_database()),
        }
    }
}
