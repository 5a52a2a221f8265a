//! Looks for the module that a report names: under that name, under the name that a debugger
//! would have respelt so, and under any name if the file was renamed.
//!
//! Each search is made only if the one before it fails, so an exact name never lists the store.

use std::sync::Arc;

use super::build::{CachedBuild, Candidates};
use super::choose::{Choice, NameMatch, choose};
use super::{Proof, Request, Unresolved};
use crate::formats::crash::ModuleQuery;
use crate::model::error::Result;
use crate::model::identity::may_be_debugger_spelling;
use crate::model::system::is_system_module;

/// A run of this many hexadecimal digits in a file's name was made by a program.
const GENERATED_DIGITS: usize = 8;

/// Whether a file was given a temporary name, as `0a1b2c3d-1111.tmp.node` was.
fn is_generated(name: &str) -> bool {
    let mut runs = name.split(|c: char| !c.is_ascii_hexdigit());
    name.to_lowercase().split('.').skip(1).any(|part| part == "tmp") || runs.any(|run| run.len() >= GENERATED_DIGITS)
}

/// A linker that is told to leave the time out writes 0, which says nothing of the build.
fn telling_timestamp(query: &ModuleQuery) -> Option<u32> {
    query.timestamp.filter(|&timestamp| timestamp != 0)
}

impl Request {
    /// Adds the options' timestamp. Where the name may hold spaces, takes the longest that a build has.
    pub(super) fn complete(&self, reported: &ModuleQuery) -> Result<ModuleQuery> {
        let mut query = reported.clone();
        if query.timestamp.is_none() && self.options.are_about(query.name.as_deref()) {
            query.timestamp = self.options.timestamp;
        }
        for name in &reported.longer_names {
            let longer = ModuleQuery { name: Some(name.clone()), ..query.clone() };
            if self.candidates_for(&longer, NameMatch::Exact)?.builds.iter().any(|build| build.answers_to(name)) {
                return Ok(longer);
            }
        }
        Ok(query)
    }

    pub(super) fn search(&self, query: &ModuleQuery) -> Result<Choice, Unresolved> {
        self.or_fetched(query, self.search_at_hand(query))
    }

    fn search_at_hand(&self, query: &ModuleQuery) -> Result<Choice, Unresolved> {
        let why = match self.choose(query, NameMatch::Exact) {
            Err(why) if !matches!(why, Unresolved::CannotRead(_)) => why,
            found_or_damaged => return found_or_damaged,
        };
        let is_unknown_name = matches!(why, Unresolved::NoSymbols { .. });
        if query.name.as_deref().is_some_and(may_be_debugger_spelling) {
            match self.choose(query, NameMatch::Respelt) {
                Ok(choice) => return Ok(self.narrowed_by_options(choice)),
                Err(Unresolved::NoSymbols { .. }) => {}
                Err(better) => return Err(if is_unknown_name { better } else { why }),
            }
        }
        if is_unknown_name && let Some(choice) = self.renamed_on_the_users_word(query) {
            return Ok(choice);
        }
        Err(why)
    }

    /// The builds of any name that have the report's timestamp, and nothing against them. That is
    /// no proof: all modules that were linked in one second have the same.
    pub(super) fn maybe_renamed(&self, query: &ModuleQuery) -> Vec<Arc<CachedBuild>> {
        if telling_timestamp(query).is_none() {
            return Vec::new();
        }
        self.choose(query, NameMatch::Renamed).map(|choice| choice.builds).unwrap_or_default()
    }

    /// `--module` says which module it is. So does `--in` with a single one, if there is a further
    /// sign that the report's is not just another module of the same second.
    fn renamed_on_the_users_word(&self, query: &ModuleQuery) -> Option<Choice> {
        telling_timestamp(query)?;
        if let Some(module) = &self.options.module {
            let under_own_name = ModuleQuery { name: Some(module.clone()), ..query.clone() };
            let mut candidates = Candidates::clone(&*self.candidates_for(&under_own_name, NameMatch::Exact).ok()?);
            candidates.builds.retain(|build| build.answers_to(module));
            return choose(query, NameMatch::Renamed, &candidates, &self.options, self.symbols.searched()).ok();
        }
        if self.symbols.is_store() || self.candidates_for(query, NameMatch::Renamed).ok()?.builds.len() != 1 {
            return None;
        }
        let choice = self.choose(query, NameMatch::Renamed).ok()?;
        (choice.proofs.contains(&Proof::Size) || is_generated(query.name.as_deref()?)).then_some(choice)
    }

    /// `a-b.dll` and `a.b.dll` are respelt alike, and `--module` chooses between them.
    fn narrowed_by_options(&self, mut choice: Choice) -> Choice {
        if let Some(module) = &self.options.module
            && choice.builds.iter().any(|build| build.answers_to(module))
        {
            choice.builds.retain(|build| build.answers_to(module));
        }
        choice
    }

    fn candidates_for(&self, query: &ModuleQuery, names: NameMatch) -> Result<Arc<Candidates>> {
        self.symbols.candidates(query, names, self.options.release.as_deref())
    }

    fn choose(&self, query: &ModuleQuery, names: NameMatch) -> Result<Choice, Unresolved> {
        choose(query, names, &*self.candidates_for(query, names)?, &self.options, self.symbols.searched())
    }

    /// Whether the user has archived any build of this name as their own. One that cannot be read may be.
    pub(super) fn is_own_module(&self, query: &ModuleQuery) -> bool {
        let Some(name) = query.name.as_deref().filter(|name| !is_system_module(name)) else { return false };
        let Ok(found) = self.symbols.some_builds_of(name) else { return true };
        let mut builds = found.builds.iter().filter(|build| build.answers_to(name)).peekable();
        builds.peek().is_none() || builds.any(|build| build.is_own())
    }

    /// The builds that fit a module and the options. There is at least one.
    pub(super) fn builds_of(&self, module: &ModuleQuery) -> Result<Vec<Arc<CachedBuild>>, Unresolved> {
        Ok(self.search(&self.complete(module)?)?.builds)
    }

    pub(super) fn only_build_of(&self, module: &ModuleQuery) -> Option<Arc<CachedBuild>> {
        let mut builds = self.builds_of(module).ok()?;
        if builds.len() == 1 { builds.pop() } else { None }
    }

    /// The module that the options name, or any module.
    pub(super) fn chosen_module(&self) -> ModuleQuery {
        ModuleQuery { name: self.options.module.clone(), ..ModuleQuery::default() }
    }
}
