//! Looks for a function's name in many stored builds, as far as one request may.
//!
//! A store has no index of names, so each database is read whole. A search stops between two builds once
//! it has reached one of its bounds, and says how far it came.

use super::Request;
use super::by_name::{matcher, read_index, without_parameters};
use crate::model::address::Rva;
use crate::model::error::Result;
use crate::patterns::NamePattern;
use crate::repository;
use crate::store::Build;

const MOST_BUILDS: usize = 100;
const MOST_FUNCTIONS_READ: u64 = 300_000;
/// Also the most that are given of one build.
const MOST_HITS: usize = 200;

pub(crate) struct FunctionHit {
    pub function: String,
    pub rva: Rva,
    pub size: u32,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub url: Option<String>,
}

#[derive(Default)]
pub(crate) struct Hits {
    /// Those with exactly the name come first, and the others by name.
    pub given: Vec<FunctionHit>,
    pub left_out: usize,
}

pub(crate) struct SearchedBuild<'a> {
    pub build: &'a Build,
    pub hits: Result<Hits>,
}

impl Request {
    /// Searches the first of `builds`, and at least one. Fails only if the pattern is not valid.
    pub fn search_functions<'a>(&self, pattern: &str, builds: &[&'a Build]) -> Result<Vec<SearchedBuild<'a>>> {
        let matcher = matcher(pattern)?;
        let mut searched = Vec::new();
        let (mut functions_read, mut hit_count) = (0, 0);
        for &build in builds.iter().take(MOST_BUILDS) {
            if functions_read >= MOST_FUNCTIONS_READ || hit_count >= MOST_HITS {
                break;
            }
            let hits = self.hits_in(build, pattern, &matcher);
            functions_read += u64::from(build.meta.functions);
            hit_count += hits.as_ref().map_or(0, |hits| hits.given.len());
            searched.push(SearchedBuild { build, hits });
        }
        Ok(searched)
    }

    fn hits_in(&self, build: &Build, pattern: &str, matcher: &NamePattern) -> Result<Hits> {
        let database = self.symbols.open(build.best_database())?;
        let decoder = self.decoder(&database);
        let mut found = read_index(decoder)?.functions;
        found.retain(|named| named.has_spelling(|spelling| matcher.matches(spelling)));
        found.sort_by_cached_key(|named| {
            let is_exact = without_parameters(&named.function).eq_ignore_ascii_case(pattern);
            (!is_exact, named.function.to_lowercase(), named.entry)
        });
        // A map and a PDB may spell one name in two ways.
        found.dedup_by(|a, b| a.entry == b.entry && a.function == b.function);

        let provenance = build.provenance();
        let mut hits = Hits { given: Vec::new(), left_out: found.len().saturating_sub(MOST_HITS) };
        for named in found.into_iter().take(MOST_HITS) {
            // Functions that the linker folded share their code, whose lines are those of only one of them.
            let is_own = |function: &str| without_parameters(function) == without_parameters(&named.function);
            let frame = decoder.frames_at(named.entry)?.pop().filter(|frame| is_own(&frame.function));
            let (file, line) = frame.map_or((None, None), |frame| (frame.file, frame.line));
            let url = file.as_ref().zip(line).and_then(|(file, line)| repository::line_url(&provenance, file, line));
            hits.given.push(FunctionHit {
                function: named.function,
                rva: named.entry,
                size: named.size,
                file,
                line,
                url,
            });
        }
        Ok(hits)
    }
}
