//! Finds the frames that a stack repeats.

use super::Answer;
use crate::model::system::is_system_module;

const LONGEST_CYCLE: usize = 64;
/// Fewer frames than this are easier to read than a remark about them.
const FEWEST_FRAMES: usize = 8;
const FEWEST_TIMES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cycle {
    pub start: usize,
    pub frames: usize,
    pub times: usize,
}

fn is_same_call(a: &Answer, b: &Answer) -> bool {
    let is_in_one_stack = !b.starts_stack && !b.starts_report();
    is_in_one_stack && a.rva == b.rva && a.module == b.module && (a.rva.is_some() || a.query == b.query)
}

/// The shortest that starts here.
fn cycle_at(answers: &[Answer], start: usize) -> Option<Cycle> {
    let rest = &answers[start..];
    (1..=LONGEST_CYCLE.min(rest.len() / FEWEST_TIMES)).find_map(|frames| {
        let repeated = rest.iter().zip(&rest[frames..]).take_while(|(a, b)| is_same_call(a, b)).count();
        let times = 1 + repeated / frames;
        (times >= FEWEST_TIMES && times * frames >= FEWEST_FRAMES).then_some(Cycle { start, frames, times })
    })
}

/// In order, and without overlaps.
pub(super) fn cycles(answers: &[Answer]) -> Vec<Cycle> {
    let mut cycles = Vec::new();
    let mut at = 0;
    while at < answers.len() {
        let found = cycle_at(answers, at);
        at += found.map_or(1, |cycle| cycle.frames * cycle.times);
        cycles.extend(found);
    }
    cycles
}

/// A row of a stack as people are shown it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shown<'a> {
    Frame(&'a Answer),
    /// The last `frames` frames come `more_times` again.
    Repeat {
        frames: usize,
        more_times: usize,
    },
    /// So many frames in a row are guesses in the system's modules.
    Guesses(usize),
}

fn is_guess_in_system(shown: &Shown<'_>) -> bool {
    matches!(shown, Shown::Frame(answer)
        if answer.is_guess() && !answer.blamed && answer.module.as_deref().is_some_and(is_system_module))
}

/// A scan can find a hundred stale addresses of the system's, which would bury the user's frames.
fn with_guesses_counted<'a>(rows: &[Shown<'a>]) -> Vec<Shown<'a>> {
    let mut shown = Vec::new();
    for run in rows.chunk_by(|a, b| is_guess_in_system(a) && is_guess_in_system(b)) {
        if run.len() >= FEWEST_FRAMES {
            shown.push(Shown::Guesses(run.len()));
        } else {
            shown.extend(run);
        }
    }
    shown
}

/// The answers with each cycle told once, and long runs of guesses counted.
pub(crate) fn collapsed(answers: &[Answer]) -> Vec<Shown<'_>> {
    let mut shown = Vec::new();
    let mut at = 0;
    for Cycle { start, frames, times } in cycles(answers) {
        shown.extend(answers[at..start + frames].iter().map(Shown::Frame));
        shown.push(Shown::Repeat { frames, more_times: times - 1 });
        at = start + frames * times;
    }
    shown.extend(answers[at..].iter().map(Shown::Frame));
    with_guesses_counted(&shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_told_once_and_no_frame_is_lost() {
        let spelt = |shown: Shown<'_>| match shown {
            Shown::Frame(answer) => answer.frames[0].function.clone(),
            Shown::Repeat { frames, more_times } => format!("({frames}x{more_times})"),
            Shown::Guesses(frames) => format!("({frames}?)"),
        };
        for (stack, expected) in [
            (format!("own!top {}own!a own!main", "own!a own!b ".repeat(50)), "top a b (2x49) a main"),
            (format!("{}own!main", "own!a ".repeat(8)), "a (1x7) main"),
            ("own!a own!a own!a own!main".to_owned(), "a a a main"),
        ] {
            let answers = Answer::sample_stack(&stack);
            assert_eq!(collapsed(&answers).into_iter().map(spelt).collect::<Vec<_>>().join(" "), expected);
        }
    }

    #[test]
    fn only_long_runs_of_guesses_in_the_system_are_counted() {
        let mut answers = Answer::sample_stack(&format!("own!f {}own!g ntdll! own!h", "ntdll! ".repeat(9)));
        for (answer, rva) in answers.iter_mut().zip(0..) {
            (answer.rva, answer.found_by) = (Some(crate::model::address::Rva(rva)), Some(crate::resolve::Trust::Scan));
        }
        use Shown::{Frame, Guesses};
        assert!(matches!(collapsed(&answers)[..], [Frame(_), Guesses(9), Frame(_), Frame(_), Frame(_)]));
    }
}
