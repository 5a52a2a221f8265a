//! Chooses the builds that a report can mean. It touches no file.

use std::sync::Arc;

use super::build::{CachedBuild, Candidates};
use super::{MissingBuild, Proof, ResolveOptions, Searched, Unresolved};
use crate::formats::crash::ModuleQuery;
use crate::model::error::{Error, ErrorKind};
use crate::model::identity::Machine;
use crate::model::system::is_system_module;

pub(super) struct Choice {
    /// There is at least one.
    pub builds: Vec<Arc<CachedBuild>>,
    /// What the first of them agrees with the report in.
    pub proofs: Vec<Proof>,
    pub names: NameMatch,
}

/// How the report's name for a module is held against a build's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum NameMatch {
    Exact,
    /// A debugger has written `_` for the marks in it.
    Respelt,
    /// The file has another name now, so only its timestamp can lead to it.
    Renamed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Agreement {
    Same,
    Different,
    /// One side does not say.
    Unknown,
}
use crate::model::address::PAGE_BYTES;
use Agreement::{Different, Same, Unknown};

fn agreement<T: PartialEq>(reported: Option<T>, known: Option<T>) -> Agreement {
    match (reported, known) {
        (Some(reported), Some(known)) if reported == known => Same,
        (Some(_), Some(_)) => Different,
        _ => Unknown,
    }
}

/// One build, held against what the report says.
struct Comparison<'a> {
    build: &'a Arc<CachedBuild>,
    debug_id: Agreement,
    timestamp: Agreement,
    size: Agreement,
    version: Agreement,
    machine: Agreement,
}

impl<'a> Comparison<'a> {
    fn new(query: &ModuleQuery, build: &'a Arc<CachedBuild>) -> Self {
        let identity = &build.meta.identity;
        // Module lists round an image's size up to whole pages.
        let pages = |size: Option<u32>| size.map(|size| u64::from(size).div_ceil(PAGE_BYTES));
        Self {
            build,
            debug_id: match (&query.debug_id, &identity.debug_id) {
                (Some(reported), Some(known)) if reported.is_same_build(known) => Same,
                (reported, known) => agreement(reported.as_ref(), known.as_ref()),
            },
            timestamp: agreement(query.timestamp, identity.timestamp),
            size: agreement(pages(query.image_size), pages(identity.image_size)),
            version: agreement(query.version.as_ref(), build.meta.version.as_ref()),
            machine: agreement(query.machine, identity.machine),
        }
    }

    /// By the debug id, or else by the timestamp.
    fn identity(&self) -> Agreement {
        if self.debug_id == Unknown { self.timestamp } else { self.debug_id }
    }

    /// A debug id finds a module even if it was renamed.
    fn is_the_module(&self, query: &ModuleQuery, names: NameMatch) -> bool {
        let Some(name) = &query.name else { return true };
        match names {
            NameMatch::Exact => self.debug_id == Same || self.build.answers_to(name),
            NameMatch::Respelt => self.build.is_respelt_as(name),
            NameMatch::Renamed => self.timestamp == Same && self.size != Different && self.version != Different,
        }
    }

    fn is_the_build(&self, query: &ModuleQuery) -> bool {
        match (self.debug_id, self.timestamp) {
            (Same, _) => true,
            (Different, _) | (Unknown, Different) => false,
            // Editing resources changes the size and the version, and leaves the code as it was.
            (Unknown, Same) => self.size != Different || self.version == Same,
            // The user vouches for given files. A stored build has to prove itself, if the report can.
            (Unknown, Unknown) => {
                (self.build.is_given() || !query.identifies_build())
                    && self.size != Different
                    && self.version != Different
            }
        }
    }

    fn is_for_the_machine(&self, query: &ModuleQuery, chosen: Option<Machine>) -> bool {
        match self.build.meta.identity.machine {
            None | Some(Machine::Other) => true,
            Some(machine) => {
                chosen.is_none_or(|chosen| chosen == machine)
                    && query.is_64_bit.is_none_or(|is_64_bit| is_64_bit == machine.is_64_bit())
            }
        }
    }

    fn proofs(&self) -> impl Iterator<Item = Proof> {
        let all = [
            (Proof::DebugId, self.debug_id),
            (Proof::Timestamp, self.timestamp),
            (Proof::Size, self.size),
            (Proof::Version, self.version),
        ];
        all.into_iter().filter(|(_, agreement)| *agreement == Same).map(|(proof, _)| proof)
    }
}

/// If some builds agree in a respect, drops the others.
fn prefer(fitting: &mut Vec<&Comparison<'_>>, respect: fn(&Comparison<'_>) -> Agreement) {
    if fitting.iter().any(|build| respect(build) == Same) {
        fitting.retain(|build| respect(build) == Same);
    }
}

/// Such a build need not have the label of the user's release.
fn is_proven_third_party(fit: &Comparison<'_>) -> bool {
    fit.build.is_third_party() && fit.identity() == Same
}

/// A record has only labels and bases. A later postlink's database beside one that fits is of the same build.
fn may_hide_build(damage: &Error, fitting: &[&Comparison<'_>], options: &ResolveOptions) -> bool {
    let Some(path) = damage.path() else { return true };
    let is_beside_fit = fitting.iter().any(|fit| fit.build.path().parent() == path.parent());
    if path.extension().is_some_and(|extension| extension == "json") {
        return options.release.is_some() || fitting.is_empty();
    }
    !(damage.kind() == ErrorKind::Unsupported && is_beside_fit)
}

fn is_stored_third_party(fit: &Comparison<'_>) -> bool {
    fit.build.is_third_party() && !fit.build.is_given()
}

/// Builds that are proven to be others show only that the module is known, and whose it is. One of each
/// kind is enough for that, and spares comparing the names of the rest.
fn builds_of_module<'a>(query: &ModuleQuery, names: NameMatch, candidates: &'a Candidates) -> Vec<Comparison<'a>> {
    let (mut of_module, mut kinds_of_others) = (Vec::new(), Vec::new());
    for build in &candidates.builds {
        let compared = Comparison::new(query, build);
        let kind = (compared.identity() == Different).then(|| is_stored_third_party(&compared));
        if kind.is_none_or(|kind| !kinds_of_others.contains(&kind)) && compared.is_the_module(query, names) {
            kinds_of_others.extend(kind);
            of_module.push(compared);
        }
    }
    of_module
}

pub(super) fn choose(
    query: &ModuleQuery,
    names: NameMatch,
    candidates: &Candidates,
    options: &ResolveOptions,
    searched: &Searched,
) -> Result<Choice, Unresolved> {
    let mut of_module = builds_of_module(query, names, candidates);
    // A bare number is a question about the user's own code, if there is any.
    if query.name.is_none() && !query.identifies_build() && of_module.iter().any(|fit| !fit.build.is_third_party()) {
        of_module.retain(|fit| !fit.build.is_third_party());
    }
    let mut fitting: Vec<_> = of_module.iter().collect();
    fitting.retain(|build| build.is_the_build(query) && build.is_for_the_machine(query, options.machine));
    prefer(&mut fitting, |build| build.debug_id);
    prefer(&mut fitting, |build| build.timestamp);
    prefer(&mut fitting, |build| build.version);
    prefer(&mut fitting, |build| build.machine);

    // What cannot be read could be the build that is meant, unless another is proven to be it.
    if let Some(damage) = candidates.damage.iter().find(|damage| may_hide_build(damage, &fitting, options))
        && !fitting.iter().any(|build| build.identity() == Same)
    {
        return Err(Unresolved::CannotRead(damage.clone()));
    }
    // A system module differs from machine to machine, so its name alone does not choose a build.
    if query.name.as_deref().is_some_and(is_system_module) {
        let is_proven = |fit: &&Comparison<'_>| fit.identity() == Same || fit.version == Same;
        if of_module.iter().all(is_stored_third_party) && !fitting.iter().any(is_proven) {
            return Err(Unresolved::SystemModule { module: query.name.clone().unwrap_or_default() });
        }
    }
    if of_module.is_empty() {
        return Err(Unresolved::NoSymbols { module: query.name.clone(), searched: searched.clone() });
    }
    if fitting.is_empty() {
        return Err(Unresolved::BuildNotArchived(Box::new(MissingBuild {
            wanted: query.clone(),
            machine: options.machine,
            searched: searched.clone(),
            one_is_unidentified: query.identifies_build() && of_module.iter().any(|build| build.identity() == Unknown),
        })));
    }

    let mut proofs = Vec::new();
    if let Some(release) = &options.release
        && !fitting[0].build.is_given()
        && !is_proven_third_party(fitting[0])
    {
        fitting.retain(|fit| fit.build.sightings.iter().any(|sighting| sighting.release.as_ref() == Some(release)));
        if fitting.is_empty() {
            return Err(Unresolved::NotInRelease { module: query.name.clone(), release: release.clone() });
        }
        proofs.push(Proof::Release);
    }
    if query.name.is_some() && names != NameMatch::Renamed {
        proofs.push(Proof::Name);
    }
    proofs.extend(fitting[0].proofs());
    Ok(Choice { builds: fitting.iter().map(|fit| fit.build.clone()).collect(), proofs, names })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::FileError;
    use crate::model::identity::DebugId;
    use crate::resolve::ReasonKind::{self, NotArchived, SystemModule, Unreadable};

    /// a.dll with timestamps 1 and 2, and b.dll with 3.
    fn candidates() -> Candidates {
        let mut second = CachedBuild::sample("a.dll", 2, "2.0");
        second.meta.identity.debug_id = Some(DebugId::from_hex("AB"));
        second.meta.version = Some("2.0.0.0".into());
        let builds = [CachedBuild::sample("a.dll", 1, "1.0"), second, CachedBuild::sample("b.dll", 3, "2.0")];
        Candidates { builds: builds.map(Arc::new).into(), damage: Vec::new() }
    }

    fn timestamps(query: &ModuleQuery, release: Option<&str>, candidates: &Candidates) -> Result<Vec<u32>, ReasonKind> {
        let options = ResolveOptions { release: release.map(str::to_owned), ..ResolveOptions::default() };
        let choice =
            choose(query, NameMatch::Exact, candidates, &options, &Searched::GivenFiles).map_err(|why| why.kind())?;
        Ok(choice.builds.iter().filter_map(|build| build.meta.identity.timestamp).collect())
    }

    #[test]
    fn what_a_report_says_rules_builds_out() {
        let a = || ModuleQuery::named("a.dll");
        let stamped = |timestamp| ModuleQuery { timestamp: Some(timestamp), ..a() };
        let id = |digits| Some(DebugId::from_hex(digits));
        let version = Some("2.0.0.0".to_owned());
        for (query, release, expected) in [
            (ModuleQuery::default(), None, Ok(vec![1, 2, 3])),
            (ModuleQuery::named("A"), None, Ok(vec![1, 2])),
            (stamped(1), None, Ok(vec![1])),
            (stamped(3), None, Err(NotArchived)),
            (a(), Some("2.0"), Ok(vec![2])),
            (stamped(1), Some("2.0"), Err(NotArchived)),
            (ModuleQuery { debug_id: id("AB"), ..ModuleQuery::named("renamed.dll") }, None, Ok(vec![2])),
            (ModuleQuery { debug_id: id("AB"), ..stamped(1) }, None, Ok(vec![2])),
            (ModuleQuery { debug_id: id("CD"), ..stamped(2) }, None, Err(NotArchived)),
            (ModuleQuery { version: version.clone(), ..a() }, None, Ok(vec![2])),
            (ModuleQuery { image_size: Some(0x4001), ..stamped(2) }, None, Ok(vec![2])),
            (ModuleQuery { image_size: Some(0x6000), ..stamped(2) }, None, Err(NotArchived)),
            (ModuleQuery { image_size: Some(0x6000), version, ..stamped(2) }, None, Ok(vec![2])),
            (ModuleQuery { is_64_bit: Some(true), ..a() }, None, Err(NotArchived)),
            (ModuleQuery { machine: Some(Machine::Arm64), ..a() }, None, Ok(vec![1, 2])),
            (ModuleQuery::named("c.dll"), None, Err(NotArchived)),
            (ModuleQuery::named("NTDLL.DLL"), None, Err(SystemModule)),
        ] {
            assert_eq!(timestamps(&query, release, &candidates()), expected, "{query:?} {release:?}");
        }
    }

    #[test]
    fn an_unreadable_file_stops_all_but_a_proven_build() {
        let candidates = Candidates { damage: vec![FileError::NotFound.into()], ..candidates() };
        let named = ModuleQuery::named("b.dll");
        assert_eq!(timestamps(&named, None, &candidates), Err(Unreadable));
        assert_eq!(timestamps(&ModuleQuery { timestamp: Some(3), ..named }, None, &candidates), Ok(vec![3]));
    }
}
