//! Gets a build's binary and its symbols, proves that they are that build's, and makes its database.
//!
//! Either file is of use without the other. A database that lacks one is kept as partial, and is
//! made again once a server has what it lacks.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::cache::Completeness;
use super::wanted::ServerFile;
use super::{FetchError, Fetched, Fetcher, Outcome, Wanted, unpack};
use crate::files;
use crate::formats::{dwarf, pdb};
use crate::model::error::{Error, Result};
use crate::model::identity::{DebugId, Platform, stem};
use crate::module::Module;
use crate::symdb::{Database, Meta};

const PE_MAGIC: &[u8] = b"MZ";

pub(super) fn fetch(fetcher: &Fetcher, wanted: &Wanted) -> Outcome {
    if let Some(complete) = fetcher.cache.open(wanted, Completeness::Complete) {
        return Outcome { fetched: Some(complete), failure: None };
    }
    let partial = fetcher.cache.open(wanted, Completeness::Partial);
    let unreadable = |cause| fetcher.warn(FetchError::Unreadable { module: wanted.name.clone(), cause });
    let folder = match fetcher.cache.download_folder() {
        Ok(folder) => folder,
        Err(error) => {
            let failure = Some(unreadable(files::unwritable(&std::env::temp_dir(), error)));
            return Outcome { fetched: partial, failure };
        }
    };
    let mut job = Job { fetcher, wanted, folder, files: 0, failure: None };
    let made = match &partial {
        Some(partial) => job.complete(&partial.database.meta),
        None => job.make(),
    };
    match made {
        Ok(made) => Outcome { fetched: made.or(partial), failure: job.failure },
        Err(cause) => Outcome { fetched: partial, failure: Some(unreadable(cause.without_file())) },
    }
}

struct Job<'a> {
    fetcher: &'a Fetcher,
    wanted: &'a Wanted,
    folder: TempDir,
    /// How many names in the folder are used up.
    files: usize,
    failure: Option<Error>,
}

impl Job<'_> {
    fn make(&mut self) -> Result<Option<Fetched>> {
        let binary = match self.binary() {
            Some(binary) if !needs_symbol_file(&binary) => return self.keep(binary, Completeness::Complete).map(Some),
            other => other,
        };
        let meta = binary.as_ref().map(Module::meta).transpose()?;
        match (binary, self.symbols(meta.as_ref())) {
            (Some(binary), Some(symbols)) => self.keep_both(binary, symbols).map(Some),
            (Some(only), None) | (None, Some(only)) => self.keep(only, Completeness::Partial).map(Some),
            (None, None) => Ok(None),
        }
    }

    /// Asks first for what `partial` lacks, so that nothing is fetched twice in vain.
    fn complete(&mut self, partial: &Meta) -> Result<Option<Fetched>> {
        let (binary, symbols) = if has_binary(partial) {
            let Some(symbols) = self.symbols(Some(partial)) else { return Ok(None) };
            (self.binary(), Some(symbols))
        } else {
            let Some(binary) = self.binary() else { return Ok(None) };
            if !needs_symbol_file(&binary) {
                return self.keep(binary, Completeness::Complete).map(Some);
            }
            let symbols = self.symbols(Some(&binary.meta()?));
            (Some(binary), symbols)
        };
        binary.zip(symbols).map(|(binary, symbols)| self.keep_both(binary, symbols)).transpose()
    }

    fn binary(&mut self) -> Option<Module> {
        let wanted = self.wanted;
        self.first_proven(&wanted.binary()?, |path| {
            let binary = read_binary(path, wanted.platform)?;
            if wanted.is_binary(&binary.identity()?) { Ok(binary) } else { Err(FetchError::OtherBuild.into()) }
        })
    }

    /// The PDB or debug file. Only the binary knows the PDB's name; without it, the usual one is tried.
    fn symbols(&mut self, binary: Option<&Meta>) -> Option<Module> {
        let Wanted { name, platform, debug_id, .. } = self.wanted;
        let id = binary.map_or(debug_id, |meta| &meta.identity.debug_id).as_ref()?;
        let file = match platform {
            Platform::Windows => {
                let recorded = binary.and_then(|meta| meta.debug_name.clone());
                ServerFile::pdb(&recorded.unwrap_or_else(|| format!("{}.pdb", stem(name))), id)?
            }
            Platform::Linux => ServerFile::debug_file(name, id)?,
        };
        self.first_proven(&file, |path| read_symbols(path, *platform, id))
    }

    /// Asks each server in turn, until `prove` accepts one's file.
    fn first_proven<T>(&mut self, file: &ServerFile, prove: impl Fn(&Path) -> Result<T>) -> Option<T> {
        let fetcher = self.fetcher;
        let mut failure = None;
        for server in fetcher.servers.iter().filter(|server| server.protocol == file.protocol) {
            let error = match server.get(fetcher, file, &self.new_path()) {
                Ok(None) => continue,
                Ok(Some(path)) => {
                    match unpack::plain_file(&path, &self.new_path(), fetcher.max_bytes).and_then(|path| prove(&path)) {
                        Ok(proven) => return Some(proven),
                        Err(cause) => server.failed(fetcher, file, cause.without_file()),
                    }
                }
                Err(error) => error,
            };
            failure.get_or_insert(error);
        }
        self.failure = self.failure.take().or(failure);
        None
    }

    fn new_path(&mut self) -> PathBuf {
        self.files += 1;
        self.folder.path().join(self.files.to_string())
    }

    /// Symbols that cannot be read do not take the binary's unwind data with them.
    fn keep_both(&mut self, binary: Module, symbols: Module) -> Result<Fetched> {
        let mut both = read_binary(&binary.path, self.wanted.platform)?;
        match both.add_downloaded(symbols).and_then(|()| self.keep(both, Completeness::Complete)) {
            Ok(fetched) => Ok(fetched),
            Err(cause) => {
                let (module, cause) = (self.wanted.name.clone(), cause.without_file());
                self.failure = Some(self.fetcher.warn(FetchError::Unreadable { module, cause }));
                self.keep(binary, Completeness::Partial)
            }
        }
    }

    fn keep(&mut self, mut module: Module, mut completeness: Completeness) -> Result<Fetched> {
        if !self.add_shared_dwarf_file(&mut module)? {
            completeness = Completeness::Partial;
        }
        let (fetched, failure) = self.fetcher.cache.keep(self.wanted, completeness, self.database(&module)?);
        if let Some(failure) = failure {
            self.fetcher.warn(failure);
        }
        Ok(fetched)
    }

    /// Distributions move what their debug files share into a file of its own. Returns false if
    /// a server failed to give it, and so is worth asking again.
    fn add_shared_dwarf_file(&mut self, module: &mut Module) -> Result<bool> {
        let Some(link) = module.note_missing_dwarf_files()? else { return Ok(true) };
        let Some(file) = ServerFile::debug_file(&self.wanted.name, &link.id) else { return Ok(true) };
        let prove = |path: &Path| match dwarf::is_shared_file(&files::map(path, u64::MAX)?, &link) {
            true => Ok(path.to_owned()),
            false => Err(FetchError::OtherBuild.into()),
        };
        let Some(path) = self.first_proven(&file, prove) else { return Ok(self.failure.is_none()) };
        module.add_shared_dwarf_file(&link, &path);
        Ok(true)
    }

    fn database(&self, module: &Module) -> Result<Database> {
        let mut meta = module.meta()?;
        meta.identity.name.clone_from(&self.wanted.name);
        meta.third_party = true;
        if module.pe().is_none() {
            // It would be the name of the download.
            meta.debug_name = None;
        }
        module.database_on_own_threads(meta)
    }
}

/// Whether a database was made with the binary, and not from a PDB or a debug file alone.
fn has_binary(meta: &Meta) -> bool {
    match meta.identity.platform {
        Platform::Windows => meta.identity.image_size.is_some(),
        Platform::Linux => !meta.segments.is_empty(),
    }
}

fn needs_symbol_file(binary: &Module) -> bool {
    !binary.has_dwarf() && binary.pe().is_none_or(|pe| pe.code_view.is_some() && binary.has_native_code())
}

/// Some servers answer every request with a page.
fn require_start(path: &Path, is_right: impl Fn(&[u8]) -> bool) -> Result<()> {
    if is_right(&files::map(path, u64::MAX)?) { Ok(()) } else { Err(FetchError::OtherKindOfFile.into()) }
}

fn read_binary(path: &Path, platform: Platform) -> Result<Module> {
    let magic = if platform == Platform::Windows { PE_MAGIC } else { &object::elf::ELFMAG };
    require_start(path, |bytes| bytes.starts_with(magic))?;
    Ok(Module::of_downloaded_binary(path, platform)?.ok_or(FetchError::OtherKindOfFile)?)
}

fn read_symbols(path: &Path, platform: Platform, id: &DebugId) -> Result<Module> {
    let symbols = match platform {
        Platform::Windows => {
            require_start(path, pdb::has_magic)?;
            Module::of_downloaded_pdb(path)?.ok_or(FetchError::OtherKindOfFile)?
        }
        Platform::Linux => read_binary(path, platform)?,
    };
    if symbols.identity()?.debug_id.as_ref() == Some(id) { Ok(symbols) } else { Err(FetchError::OtherBuild.into()) }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::fetch::{FetchOptions, Location, Protocol};
    use crate::formats::crash::ModuleQuery;
    use crate::symdb::Source;

    /// A folder as a server, and what a minidump would say of the demo's codec.dll.
    struct FolderServer {
        folder: TempDir,
        query: ModuleQuery,
    }

    fn in_demo(name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/demo/bin").join(name)
    }

    impl FolderServer {
        fn new() -> Self {
            let identity = read_binary(&in_demo("codec.dll"), Platform::Windows).unwrap().identity().unwrap();
            let (timestamp, image_size, debug_id) = (identity.timestamp, identity.image_size, identity.debug_id);
            let query = ModuleQuery { timestamp, image_size, debug_id, ..ModuleQuery::named("codec.dll") };
            Self { folder: tempfile::tempdir().unwrap(), query }
        }

        fn publish(&self, file: Option<ServerFile>) {
            let file = file.unwrap();
            let bytes = std::fs::read(in_demo(&file.title)).unwrap();
            files::replace(&self.folder.path().join(file.path.join("/")), &bytes).unwrap();
        }

        fn fetch(&self) -> Outcome {
            let options = FetchOptions {
                lifetime: crate::storage::Lifetime::Command,
                servers: vec![(Protocol::SymbolServer, Location::Folder(self.folder.path().to_owned()))],
                cache: Some(self.folder.path().join("cache")),
                timeout: Duration::ZERO,
                max_bytes: u64::MAX,
            };
            Fetcher::new(options, |_| {}).fetch(&Wanted::of(&self.query).unwrap())
        }
    }

    #[test]
    fn a_pdb_serves_alone_until_its_binary_comes() {
        let server = FolderServer::new();
        server.publish(ServerFile::pdb("codec.pdb", server.query.debug_id.as_ref().unwrap()));
        let alone = server.fetch().fetched.unwrap().database.meta.clone();
        assert_eq!((alone.identity.name.as_str(), &alone.sources[..]), ("codec.dll", &[Source::Pdb][..]));
        assert!(!has_binary(&alone));

        server.publish(Wanted::of(&server.query).unwrap().binary());
        let both = server.fetch().fetched.unwrap().database.meta.clone();
        assert!(has_binary(&both) && both.sources == [Source::Pdb]);
    }

    #[test]
    fn a_binary_with_the_right_key_and_another_debug_id_is_refused() {
        let mut server = FolderServer::new();
        server.query.debug_id = Some(DebugId::from_guid([7; 16], 1));
        server.publish(Wanted::of(&server.query).unwrap().binary());
        let outcome = server.fetch();
        assert!(outcome.fetched.is_none() && outcome.failure.is_some());
    }
}
