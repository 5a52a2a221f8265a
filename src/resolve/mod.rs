//! From an address in a report to a function, file and line.
//!
//! There are four steps, and each returns its result. `request` runs them in order.
//!
//! 1. Read the input: `input` and `dump` find the frames, and `target` says what each asks for.
//! 2. `search` for the module's builds, and `choose` those that it can mean.
//! 3. `place` the address in one of them. `from_symbol` and `tombstone` know the two kinds of
//!    offset that can be read in more than one way.
//! 4. `describe` what is there.
//!
//! Where a text leaves open what its numbers mean, `readings` takes each meaning through the steps.
//! `choose` and `place` touch no file. No step guesses: whatever is assumed is in the answer.
//!
//! A [`Resolver`] lasts, and keeps databases open. A [`Request`] has one caller's options.

mod annotate;
mod answer;
mod at_commit;
mod batch;
mod blame;
mod budget;
mod build;
mod by_name;
mod cache;
mod choose;
mod chosen;
mod core_file;
mod describe;
mod dump;
mod dump_exception;
mod dump_process;
mod error;
mod excerpt;
mod fetching;
mod folder;
mod from_symbol;
#[cfg(feature = "serve")]
mod function_search;
pub(crate) mod given;
mod group;
mod input;
mod instruction;
mod options;
mod place;
mod private;
mod readings;
mod reason;
mod recursion;
mod releases;
mod request;
mod search;
mod symbol_source;
mod target;
mod tombstone;
mod unpack;
mod walk;

use std::path::Path;
use std::sync::Arc;

pub(crate) use answer::{Alias, BuildName, Candidate, Findings, FunctionOffset, Role, Unnamed, UnreadLine};
pub use answer::{Answer, AnswerStatus, SourceFrame};
pub(crate) use batch::{Batch, BatchRow, PreparedNames, offsets};
pub(crate) use budget::{Bounds, Budget, Overrun};
pub(crate) use by_name::Symbol;
pub(crate) use chosen::ChosenBuild;
pub(crate) use dump_process::{DumpedModule, DumpedProcess, KnownSymbols};
pub(crate) use error::ResolveError;
pub(crate) use excerpt::Excerpt;
pub(crate) use folder::{FolderAnswers, NamedReport, PassedOver, report_files};
#[cfg(feature = "serve")]
pub(crate) use function_search::{FunctionHit, SearchedBuild};
pub(crate) use group::{CrashSite, group};
pub(crate) use input::{Input, is_named_like_map};
pub use options::ResolveOptions;
pub(crate) use reason::{Assumption, Differences, MissingBuild, Proof, Searched, Trust, UnknownBase, Unresolved};
pub use reason::{Reason, ReasonKind};
pub(crate) use recursion::{Shown, collapsed};
pub(crate) use request::Request;
pub(crate) use unpack::Contents;

use self::symbol_source::SymbolSource;
use crate::fetch::Fetcher;
use crate::formats::crash;
use crate::model::error::{Error, Result};
use crate::module::Module;
use crate::store::Store;

/// Turns addresses, crash texts and minidumps into functions, files and lines.
///
/// Keep one for as long as you like, and share it between threads. It holds the databases that it
/// last used open, and sees a newly archived build within ten seconds.
#[derive(Clone)]
pub struct Resolver {
    symbols: Arc<SymbolSource>,
    fetcher: Option<Arc<Fetcher>>,
}

impl Resolver {
    /// Answers from the builds in `store`. Nothing is read until something is asked.
    pub fn new(store: Store) -> Self {
        Self { symbols: Arc::new(SymbolSource::store(store)), fetcher: None }
    }

    /// One answer for each address in a crash text, or in a query such as `demo.exe+0x4a093`.
    /// A crash's fault comes before its callers. A text without an address gives no answers.
    pub fn resolve_text(&self, text: &str, options: &ResolveOptions) -> Vec<Answer> {
        self.request(options.clone()).answer_text(&crash::clean(text)).answers
    }

    /// The same for the bytes of a minidump or of a crash text, which may be zipped or gzipped.
    /// Fails if they are neither, or are damaged.
    pub fn resolve_bytes(&self, bytes: &[u8], options: &ResolveOptions) -> Result<Vec<Answer>, Error> {
        if unpack::is_packed(bytes) {
            let input = Input::from_bytes(bytes.to_vec(), options.encoding)?;
            return Ok(self.request(options.clone()).answer_input(&input, Path::new("packed report"))?.answers);
        }
        if dump::is_dump(bytes) {
            return self.request(options.clone()).answer_dump_with_blame(bytes);
        }
        Ok(self.request(options.clone()).answer_text(&input::text_of(bytes, options.encoding)?).answers)
    }

    /// The same for a file. Fails if it cannot be read, is damaged, or is a binary, map or PDB.
    pub fn resolve_file(&self, path: impl AsRef<Path>, options: &ResolveOptions) -> Result<Vec<Answer>, Error> {
        let path = path.as_ref();
        Ok(self.request(options.clone()).answer_input(&Input::from_file(path, options.encoding)?, path)?.answers)
    }

    /// Answers from modules that are not archived.
    pub(crate) fn from_modules(modules: Vec<Module>) -> Result<Self> {
        Ok(Self { symbols: Arc::new(SymbolSource::given(modules)?), fetcher: None })
    }

    /// Has it turn to servers for the modules that it lacks.
    pub(crate) fn with_fetcher(self, fetcher: Option<Fetcher>) -> Self {
        Self { fetcher: fetcher.map(Arc::new), ..self }
    }

    pub(crate) fn uses_store(&self) -> bool {
        self.symbols.is_store()
    }

    /// For when what the store seemed to hold cannot be trusted.
    pub(crate) fn forget_searches(&self) {
        self.symbols.forget_searches();
    }

    pub(crate) fn has_servers(&self) -> bool {
        self.fetcher.is_some()
    }

    /// One whose reasons do not say where the symbols are, and which keeps only so many bytes of databases open.
    pub(crate) fn for_other_people(self, cache_bytes: u64) -> Self {
        Self { symbols: Arc::new(self.symbols.for_other_people(cache_bytes)), ..self }
    }

    pub(crate) fn request(&self, options: ResolveOptions) -> Request {
        Request::new(self.symbols.clone(), self.fetcher.clone(), options)
    }

    /// The errors of given modules whose symbols were needed and could not be read.
    pub(crate) fn errors(&self) -> Vec<Error> {
        self.symbols.errors()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_1() -> (Resolver, std::path::PathBuf) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/format-1");
        (Resolver::new(Store::new(folder.join("store"))), folder)
    }

    #[test]
    fn threads_share_a_resolver() {
        let (resolver, folder) = format_1();
        let (dump, options) = (folder.join("x64.dmp"), ResolveOptions::default());
        let (from_file, from_bytes) = std::thread::scope(|scope| {
            let other = scope.spawn(|| resolver.resolve_file(&dump, &options).unwrap());
            let from_bytes = resolver.resolve_bytes(&std::fs::read(&dump).unwrap(), &options).unwrap();
            (other.join().unwrap(), from_bytes)
        });
        assert_eq!(from_file[0].status(), AnswerStatus::Resolved);
        assert!(from_file[0].is_fault() && from_file[0].reason().is_none());
        assert_eq!(from_file[0].frames(), from_bytes[0].frames());
    }

    #[test]
    fn an_unresolved_answer_has_a_typed_reason() {
        let answers = format_1().0.resolve_text("other.dll+0x1234", &ResolveOptions::default());
        assert_eq!((answers[0].module(), answers[0].rva()), (Some("other.dll"), Some(0x1234)));
        assert_eq!(answers[0].reason().map(Reason::kind), Some(ReasonKind::NotArchived));
    }
}
