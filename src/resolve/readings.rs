//! Lets the builds decide among the things that a frame's numbers can mean: hexadecimal or decimal,
//! an address or an offset, a module or a function.

use std::collections::BTreeMap;
use std::mem::discriminant;

use super::answer::Candidate;
use super::options::same_module;
use super::{Answer, AnswerStatus, Assumption, Reason, Request, Unresolved};
use crate::formats::crash::{AddressSpec, ModuleQuery, Process, ReportFrame};
use crate::model::address::PAGE_BYTES;

fn why(answer: &Answer) -> Option<&Unresolved> {
    answer.reason.as_ref().map(|Reason(why)| why)
}

fn is_resolved(answer: &Answer) -> bool {
    answer.status == AnswerStatus::Resolved
}

fn leaves_its_function(answer: &Answer) -> bool {
    answer
        .assumptions
        .iter()
        .any(|found| matches!(found, Assumption::PastEndOfFunction(_) | Assumption::CountedFromExport(_)))
}

/// The one that has a function. Two that differ make it ambiguous.
fn survivor(mut answers: Vec<Answer>) -> Answer {
    if !answers.iter().any(is_resolved) {
        let ambiguous = answers.iter().position(|answer| answer.status == AnswerStatus::Ambiguous);
        return answers.swap_remove(ambiguous.unwrap_or(0));
    }
    answers.retain(is_resolved);
    if !answers.iter().all(leaves_its_function) {
        answers.retain(|answer| !leaves_its_function(answer));
    }
    if answers.iter().all(|answer| answer.frames == answers[0].frames) {
        return answers.swap_remove(0);
    }
    let mut ambiguous = Answer::new(answers[0].query.clone()).because(Unresolved::SeveralReadings);
    (ambiguous.status, ambiguous.module, ambiguous.line) =
        (AnswerStatus::Ambiguous, answers[0].module.clone(), answers[0].line);
    for Answer { build, rva, frames, is_return, .. } in answers {
        ambiguous.candidates.extend(build.map(|build| Candidate {
            build: build.into(),
            base: None,
            rva,
            frames,
            is_return,
        }));
    }
    ambiguous
}

/// The frame with its offset read as hexadecimal, and as decimal. `None` if it has only one value.
fn in_each_radix(frame: &ReportFrame) -> Option<[ReportFrame; 2]> {
    let (decimal, rest) = frame.other_readings.split_first()?;
    let with = |address: &AddressSpec| ReportFrame {
        address: address.clone(),
        other_readings: rest.to_vec(),
        ..frame.clone()
    };
    let is_offset = matches!(decimal, AddressSpec::Relative(_) | AddressSpec::Symbol { .. });
    (is_offset && discriminant(decimal) == discriminant(&frame.address)).then(|| [with(&frame.address), with(decimal)])
}

impl Request {
    /// The frames of one stack, which explain each other.
    pub(super) fn answer_frames(&self, frames: &[ReportFrame], process: &Process) -> Vec<Answer> {
        let mut answers: Vec<Answer> = frames.iter().map(|frame| self.answer_frame(frame, process)).collect();
        self.share_radix(&mut answers, frames, process);
        self.share_bases(&mut answers, frames, process);
        answers
    }

    /// A frame with an address and `function+offset` shows where its module was, for those with only an address.
    fn share_bases(&self, answers: &mut [Answer], frames: &[ReportFrame], process: &Process) {
        let mut bases = BTreeMap::new();
        for (answer, frame) in answers.iter().zip(frames).filter(|(answer, _)| is_resolved(answer)) {
            if let (Some(address), Some(rva), Some(module)) = (frame.loaded_at, answer.rva, &answer.module) {
                bases.insert(
                    address.0.wrapping_sub(rva.0.into()),
                    ModuleQuery { name: Some(module.clone()), ..frame.module.clone() },
                );
            }
        }
        for (answer, frame) in answers.iter_mut().zip(frames).filter(|(answer, _)| !is_resolved(answer)) {
            let AddressSpec::Absolute(address) = frame.address else { continue };
            let Some((base, module)) =
                bases.range(..=address.0).next_back().filter(|(base, _)| *base % PAGE_BYTES == 0)
            else {
                continue;
            };
            if frame.module.name.as_ref().zip(module.name.as_ref()).is_none_or(|(own, other)| same_module(own, other)) {
                let placed = ReportFrame {
                    address: AddressSpec::Relative(address.0 - base),
                    module: module.clone(),
                    ..frame.clone()
                };
                let placed = self.answer_reading(&placed, process);
                if is_resolved(&placed) {
                    *answer = placed;
                }
            }
        }
    }

    /// The offsets of one stack are written in one way, which any of its frames may show.
    fn share_radix(&self, answers: &mut [Answer], frames: &[ReportFrame], process: &Process) {
        let is_open = |answer: &Answer| matches!(why(answer), Some(Unresolved::SeveralReadings));
        if !answers.iter().any(is_open) {
            return;
        }
        let fits = |frame: &ReportFrame| {
            let answer = self.answer_reading(frame, process);
            is_resolved(&answer) && !leaves_its_function(&answer)
        };
        let mut possible = [true, true];
        for both in frames.iter().filter_map(in_each_radix) {
            let fitting = both.each_ref().map(fits);
            if fitting.contains(&true) {
                possible = [possible[0] && fitting[0], possible[1] && fitting[1]];
            }
        }
        for (answer, frame) in answers.iter_mut().zip(frames).filter(|(answer, _)| is_open(answer)) {
            match (possible, in_each_radix(frame)) {
                ([true, false], Some([only, _])) | ([false, true], Some([_, only])) => {
                    *answer = self.answer_frame(&only, process)
                }
                _ => {}
            }
        }
    }

    pub(super) fn answer_frame(&self, frame: &ReportFrame, process: &Process) -> Answer {
        let all = || std::iter::once(&frame.address).chain(&frame.other_readings);
        let read = |address: &AddressSpec| {
            self.answer_reading(&ReportFrame { address: address.clone(), ..frame.clone() }, process)
        };
        match frame.address {
            AddressSpec::Symbol { .. } => {
                let (symbols, addresses): (Vec<_>, Vec<_>) =
                    all().partition(|address| matches!(address, AddressSpec::Symbol { .. }));
                let by_symbol = survivor(symbols.into_iter().map(read).collect());
                let is_settled =
                    is_resolved(&by_symbol) || matches!(why(&by_symbol), Some(Unresolved::OtherLayout { .. }));
                match addresses.first() {
                    Some(address) if !is_settled => instead_of_symbol(by_symbol, read(address), frame),
                    _ => by_symbol,
                }
            }
            AddressSpec::Relative(_) => {
                let answer = survivor(all().map(read).collect());
                let is_unknown = matches!(why(&answer), Some(Unresolved::NoSymbols { .. }));
                let as_function = if is_unknown { self.with_name_as_function(frame, process) } else { None };
                as_function.unwrap_or(answer)
            }
            _ => survivor(all().map(read).collect()),
        }
    }

    /// `name+0x60`, where no module has that name.
    fn with_name_as_function(&self, frame: &ReportFrame, process: &Process) -> Option<Answer> {
        let name = frame
            .module
            .name
            .as_ref()
            .filter(|name| !name.contains('.') && !frame.module.identifies_build() && !process.places(name))?;
        let mut answers = Vec::new();
        for address in std::iter::once(&frame.address).chain(&frame.other_readings) {
            let AddressSpec::Relative(offset) = *address else { continue };
            let address = AddressSpec::Symbol { name: name.clone(), offset: offset.try_into().ok()? };
            answers.push(
                self.answer_reading(&ReportFrame { address, module: ModuleQuery::default(), ..frame.clone() }, process),
            );
        }
        Some(survivor(answers)).filter(|answer| is_resolved(answer) && !leaves_its_function(answer))
    }
}

/// A name may be spelt in a way that the symbols do not know. Then the address counts, if the text
/// names its module, if it is one of several places that the name fits, or if it lies as far into a
/// function as the text says.
fn instead_of_symbol(by_symbol: Answer, by_address: Answer, frame: &ReportFrame) -> Answer {
    let is_as_far = |address: &AddressSpec| match (address, by_address.offset) {
        (AddressSpec::Symbol { offset, .. }, Some(found)) => found.0 == i64::from(*offset),
        _ => false,
    };
    let is_placed = frame.module.name.is_some() || by_address.matched_by.contains(&super::Proof::ModuleList);
    let is_candidate = by_symbol
        .candidates
        .iter()
        .any(|found| Some(&*found.build) == by_address.build.as_ref() && found.rva == by_address.rva);
    let is_borne_out =
        is_placed || is_candidate || std::iter::once(&frame.address).chain(&frame.other_readings).any(is_as_far);
    let says_more = by_symbol.status != AnswerStatus::Ambiguous && frame.module.name.is_none();
    if is_resolved(&by_address) && is_borne_out || !is_resolved(&by_address) && says_more {
        by_address
    } else {
        by_symbol
    }
}
