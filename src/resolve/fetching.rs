//! Turns to the servers for a module that is not at hand, and says what a walk had to do without.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::build::{CachedBuild, Candidates, Origin};
use super::choose::{Choice, NameMatch, choose};
use super::target::Target;
use super::{Answer, Assumption, Request, Trust, Unresolved};
use crate::fetch::{Fetched, Fetcher, Wanted};
use crate::formats::crash::{ModuleQuery, Reading};
use crate::model::error::Error;

/// How many modules of one text are fetched side by side.
const MOST_DOWNLOADS: usize = 8;

/// Whether a server could answer better than what is at hand.
fn is_worth_fetching(at_hand: &Result<Choice, Unresolved>) -> bool {
    match at_hand {
        Ok(choice) => choice.builds.iter().all(|build| build.has_only_exports()),
        Err(why) => {
            matches!(
                why,
                Unresolved::SystemModule { .. } | Unresolved::NoSymbols { .. } | Unresolved::BuildNotArchived(_)
            )
        }
    }
}

/// A PDB alone has more names, but may lack the binary's unwind data.
fn improves_on_a_binary(fetched: &Fetched) -> bool {
    let meta = &fetched.database.meta;
    !meta.has_only_exports() && meta.unwind.is_some()
}

fn fetched_build(Fetched { path, database }: Fetched, failure: Option<Error>) -> CachedBuild {
    let meta = database.meta.clone();
    CachedBuild::new(meta, Vec::new(), Origin::Fetched { path, database, failure }, Default::default())
}

impl Request {
    fn fetcher_for(&self, query: &ModuleQuery) -> Option<(&Fetcher, Wanted)> {
        let fetcher = self.fetcher.as_deref()?;
        let wanted = Wanted::of(query)?;
        fetcher.serves(&wanted).then_some((fetcher, wanted))
    }

    /// What is at hand, unless a server has more.
    pub(super) fn or_fetched(
        &self,
        query: &ModuleQuery,
        at_hand: Result<Choice, Unresolved>,
    ) -> Result<Choice, Unresolved> {
        let Some((fetcher, wanted)) = self.fetcher_for(query).filter(|_| is_worth_fetching(&at_hand)) else {
            return at_hand;
        };
        let outcome = fetcher.fetch(&wanted);
        match (outcome.fetched, outcome.failure, at_hand) {
            (Some(fetched), _, Ok(choice)) if !improves_on_a_binary(&fetched) => Ok(choice),
            (Some(fetched), failure, at_hand) => {
                let builds = vec![Arc::new(fetched_build(fetched, failure))];
                let candidates = Candidates { builds, damage: Vec::new() };
                choose(query, NameMatch::Exact, &candidates, &self.options, self.symbols.searched()).or(at_hand)
            }
            (None, Some(failure), Err(why)) => {
                Err(Unresolved::NotFetched { module: wanted.name().to_owned(), failure, kind: why.kind() })
            }
            (None, _, at_hand) => at_hand,
        }
    }

    /// Fetches the modules that a text's frames lie in, side by side. The answers then find them ready.
    pub(super) fn fetch_ahead(&self, reading: &Reading) {
        if self.fetcher.is_none() {
            return;
        }
        let frames = reading.reports.iter().flat_map(|report| &report.stacks).flat_map(|stack| &stack.frames);
        let targets = frames.filter_map(|frame| Target::of(frame, &reading.process, &self.options).ok());
        let modules: FxHashSet<ModuleQuery> = targets.map(|target| target.module).collect();
        let modules: Vec<_> = modules.into_iter().filter(|module| self.fetcher_for(module).is_some()).collect();
        std::thread::scope(|scope| {
            for share in modules.chunks(modules.len().div_ceil(MOST_DOWNLOADS).max(1)) {
                scope.spawn(move || {
                    for module in share {
                        self.only_build_of(module);
                    }
                });
            }
        });
    }

    /// Where a stack was first scanned because a module is not at hand, says what would supply it.
    pub(super) fn advise_on_scans(&self, answers: &mut [Answer]) {
        for stack in answers.chunk_by_mut(|a, b| a.stack == b.stack) {
            let Some(scanned) = stack.iter().position(|answer| answer.found_by == Some(Trust::Scan)) else { continue };
            if let Some(callee) = stack[..scanned].last()
                && let (Some(module), None) = (callee.module.clone(), &callee.build)
            {
                stack[scanned]
                    .assumptions
                    .push(Assumption::ScannedPast { module, has_servers: self.fetcher.is_some() });
            }
        }
    }
}
