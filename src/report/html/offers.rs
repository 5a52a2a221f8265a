//! What the server's page offers where an answer needs something from its reader, and its lasting links.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use crate::model::address::{Rva, Va};
use crate::model::identity::Identity;
use crate::report::text;
use crate::report::wording::page;
use crate::resolve::{Answer, BuildName, Candidate, ChosenBuild, Role, SourceFrame, Unresolved};

const SHOWN_CANDIDATES: usize = 20;
/// Of one report. The others come up once these are settled.
const SHOWN_OFFERS: usize = 3;
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Serialize)]
pub(super) struct Offer<'a> {
    reason: String,
    module: Option<&'a str>,
    candidates: Vec<CandidateView<'a>>,
    more_candidates: usize,
    asks: Vec<Ask>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Ask {
    Base,
    /// Whether the number is an offset.
    Offset,
    Module,
    Release,
}

#[derive(Serialize)]
struct CandidateView<'a> {
    title: String,
    build: String,
    base: Option<Va>,
    frame: Option<&'a SourceFrame>,
    action: Option<Action>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Action {
    /// Sends the report again, with these fields.
    Send { name: &'static str, value: String },
    /// The candidates are places in one build, so each has its own page.
    Open { link: String },
}

fn place_link(build: &BuildName, rva: Rva, is_return: bool) -> Option<String> {
    let BuildName { module: name, machine, timestamp, debug_id, .. } = build.clone();
    link_to_place(&Identity { name, machine, timestamp, debug_id, ..Identity::default() }, rva, is_return)
}

/// Where `/place` shows this again. `None` for a build without an identity, which a later one could be taken for.
pub(super) fn link_to_place(build: &Identity, rva: Rva, is_return: bool) -> Option<String> {
    if build.timestamp.is_none() && build.debug_id.is_none() {
        return None;
    }
    let fields = [
        ("module", Some(build.name.clone())),
        ("machine", build.machine.map(|machine| machine.to_string())),
        ("timestamp", build.timestamp.map(|timestamp| format!("{timestamp:#x}"))),
        ("id", build.debug_id.as_ref().map(ToString::to_string)),
        ("rva", Some(rva.to_string())),
        ("caller", is_return.then(|| "true".to_owned())),
    ];
    let pair =
        |(name, value): (&str, Option<String>)| Some(format!("{name}={}", utf8_percent_encode(&value?, IN_QUERY)));
    Some(format!("/place?{}", fields.into_iter().filter_map(pair).collect::<Vec<_>>().join("&")))
}

pub(super) fn link_of(answer: &Answer) -> Option<String> {
    place_link(answer.build.as_ref().filter(|_| answer.reason.is_none())?, answer.rva?, answer.is_return)
}

fn action(why: &Unresolved, candidate: &Candidate) -> Option<Action> {
    let module = &candidate.build.module;
    match why {
        Unresolved::SeveralBuilds { .. } | Unresolved::SeveralBases { .. } | Unresolved::SeveralModules => {
            Some(Action::Send { name: "choice", value: ChosenBuild::of(candidate).to_string() })
        }
        Unresolved::MaybeRenamed { .. } => Some(Action::Send { name: "module", value: module.clone() }),
        Unresolved::NeedsLoadBase { .. } | Unresolved::Relocated(_) => {
            Some(Action::Send { name: "loaded", value: format!("{module}@{}", candidate.base?) })
        }
        _ => Some(Action::Open { link: place_link(&candidate.build, candidate.rva?, candidate.is_return)? }),
    }
}

fn candidate<'a>(why: &Unresolved, candidate: &'a Candidate) -> CandidateView<'a> {
    let build = &candidate.build;
    CandidateView {
        title: format!("{} {}", build.module, build.releases.join(", ")),
        build: text::build(build),
        base: candidate.base,
        frame: candidate.frames.first(),
        action: action(why, candidate),
    }
}

fn asks(why: &Unresolved, answer: &Answer) -> Vec<Ask> {
    let is_cut = answer.candidates.len() > SHOWN_CANDIDATES;
    match why {
        Unresolved::NeedsLoadBase { .. }
        | Unresolved::Relocated(_)
        | Unresolved::OutsideModule { .. }
        | Unresolved::BelowLoadBase { .. } => vec![Ask::Base],
        Unresolved::InNoModule { .. } if answer.role == Role::Address => vec![Ask::Base, Ask::Offset],
        // Most callers in no known module are the system's.
        Unresolved::InNoModule { .. } if answer.role == Role::Fault => vec![Ask::Base],
        Unresolved::TooSmallForAddress { .. } if answer.role == Role::Address => vec![Ask::Offset],
        Unresolved::SeveralModules if is_cut || answer.candidates.is_empty() => vec![Ask::Module, Ask::Release],
        Unresolved::SeveralBuilds { .. } if is_cut => vec![Ask::Release],
        _ => Vec::new(),
    }
}

fn offer(answer: &Answer) -> Option<Offer<'_>> {
    let why = &answer.reason.as_ref()?.0;
    let offer = Offer {
        reason: page::reason(why),
        module: answer.module.as_deref(),
        candidates: answer.candidates.iter().take(SHOWN_CANDIDATES).map(|found| candidate(why, found)).collect(),
        more_candidates: answer.candidates.len().saturating_sub(SHOWN_CANDIDATES),
        asks: asks(why, answer),
    };
    (!offer.candidates.is_empty() || !offer.asks.is_empty()).then_some(offer)
}

/// One for each module, since settling one of its frames settles the rest.
pub(super) fn offers(answers: &[Answer]) -> Vec<Offer<'_>> {
    let mut offers: Vec<Offer<'_>> = Vec::new();
    for answer in answers {
        if offers.len() < SHOWN_OFFERS && !offers.iter().any(|earlier| earlier.module == answer.module.as_deref()) {
            offers.extend(offer(answer));
        }
    }
    offers
}
