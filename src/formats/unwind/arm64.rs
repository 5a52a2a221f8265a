//! ARM64 unwind codes, and the packed form that stands for a canonical prologue. Each code
//! undoes one instruction, last instruction first.

use std::collections::BTreeMap;

use super::Place;
use crate::formats::cursor::Cursor;

const FP: u32 = 29;
const LR: u32 = 30;

/// What undoes one instruction: reload registers from above the stack pointer, then raise it.
#[derive(Clone, Copy, Default)]
struct Step {
    /// One or two neighbouring slots, from this offset.
    saves: ([Option<u32>; 2], u32),
    pop: u32,
    /// The frame pointer was set this far above the stack pointer.
    frame: Option<u32>,
}

fn save(first: u32, second: Option<u32>, offset: u32) -> Step {
    Step { saves: ([Some(first), second], offset), ..Step::default() }
}

fn push(first: u32, second: Option<u32>, size: u32) -> Step {
    Step { pop: size, ..save(first, second, 0) }
}

fn allocate(size: u32) -> Step {
    Step { pop: size, ..Step::default() }
}

fn set_frame(offset: u32) -> Step {
    Step { frame: Some(offset), ..Step::default() }
}

/// The rule that holds from each offset in the function.
pub(super) fn rules(program: &[u8]) -> Option<Vec<(u32, String)>> {
    let mut program = Cursor(program);
    let (steps, prologue) = match program.u8().ok()? {
        0 => unpacked(program)?,
        _ => packed(program.u32().ok()?)?,
    };
    Some((0..=prologue).map(|done| (done as u32 * 4, rule(&steps[prologue - done..]))).collect())
}

/// The steps, and how many of them belong to this code's own prologue.
fn unpacked(mut codes: Cursor<'_>) -> Option<(Vec<Step>, usize)> {
    let (mut steps, mut prologue) = (Vec::new(), None);
    let mut further_pairs = 0;
    while let Ok(first) = codes.u8() {
        let mut code = u32::from(first);
        let more = match first {
            0xc0..=0xdf | 0xe2 => 1,
            0xe0 => 3,
            _ => 0,
        };
        code = codes.take(more).ok()?.iter().fold(code, |code, &byte| code << 8 | u32::from(byte));
        let (offset, short_offset, register) = ((code & 0x3f) * 8, (code & 0x1f) * 8, 19 + (code >> 6 & 0xf));
        let step = match first {
            0x00..=0x1f => allocate(code * 16),
            0x20..=0x3f => push(19, Some(20), short_offset),
            0x40..=0x7f => save(FP, Some(LR), offset),
            0x80..=0xbf => push(FP, Some(LR), offset + 8),
            0xc0..=0xc7 => allocate((code & 0x7ff) * 16),
            0xc8..=0xcb => save(register, Some(register + 1), offset),
            0xcc..=0xcf => push(register, Some(register + 1), offset + 8),
            0xd0..=0xd3 => save(register, None, offset),
            0xd4..=0xd5 => push(19 + (code >> 5 & 0xf), None, short_offset + 8),
            0xd6..=0xd7 => save(19 + 2 * (code >> 6 & 7), Some(LR), offset),
            // Floating-point registers matter only where saving them moves the stack pointer.
            0xda..=0xdb => allocate(offset + 8),
            0xde => allocate(short_offset + 8),
            0xd8..=0xd9 | 0xdc..=0xdd | 0xe3 | 0xfc => Step::default(),
            0xe0 => allocate((code & 0xff_ffff) * 16),
            0xe1 => set_frame(0),
            0xe2 => set_frame((code & 0xff) * 8),
            0xe4 => break,
            // The codes that follow are those of the function that this code is a fragment of.
            0xe5 => {
                prologue = prologue.or(Some(steps.len()));
                continue;
            }
            // The pair after the one that a later code names.
            0xe6 => {
                further_pairs += 1;
                continue;
            }
            _ => return None,
        };
        for pair in (1..=std::mem::take(&mut further_pairs)).rev() {
            let next = step.saves.0[0].map(|register| register + 2 * pair).filter(|&register| register < 28);
            steps.push(next.map_or(Step::default(), |next| save(next, Some(next + 1), step.saves.1 + 16 * pair)));
        }
        steps.push(step);
    }
    let prologue = prologue.unwrap_or(steps.len());
    Some((steps, prologue))
}

fn packed(word: u32) -> Option<(Vec<Step>, usize)> {
    let (floats, integers, homes, chain) = (word >> 13 & 7, word >> 16 & 0xf, word >> 20 & 1, word >> 21 & 3);
    let floats = if floats == 0 { 0 } else { floats + 1 };
    let registers: Vec<u32> = (19..19 + integers).chain((chain == 1).then_some(LR)).collect();
    let save_area = ((registers.len() as u32 + floats + 8 * homes) * 8).next_multiple_of(16);
    let locals = ((word >> 23) * 16).checked_sub(save_area)?;

    // In the order of the prologue. Its first store also makes room for the whole save area.
    let mut steps: Vec<Step> =
        (registers.chunks(2).zip(0..)).map(|(pair, i)| save(pair[0], pair.get(1).copied(), i * 16)).collect();
    steps.resize(steps.len() + (floats.div_ceil(2) + 4 * homes) as usize, Step::default());
    if registers == [19, LR] {
        steps.insert(0, Step::default());
    }
    steps.first_mut().into_iter().for_each(|first| first.pop = save_area);
    if chain == 2 {
        steps.insert(0, Step::default());
    }
    if chain >= 2 && locals <= 512 {
        steps.push(push(FP, Some(LR), locals));
    } else {
        steps
            .extend([locals.min(4080), locals.saturating_sub(4080)].into_iter().filter(|&size| size > 0).map(allocate));
        steps.extend((chain >= 2).then(|| save(FP, Some(LR), 0)));
    }
    steps.extend((chain >= 2).then(|| set_frame(0)));
    steps.reverse();
    let prologue = if word & 3 == 2 { 0 } else { steps.len() };
    Some((steps, prologue))
}

fn rule(steps: &[Step]) -> String {
    let mut stack = Place("sp", 0);
    let mut saved = BTreeMap::new();
    for step in steps {
        if let Some(offset) = step.frame {
            stack = Place("x29", -i64::from(offset));
        }
        let (registers, offset) = step.saves;
        for (register, slot) in registers.into_iter().flatten().zip([0, 8]) {
            saved.insert(register, stack.plus(i64::from(offset) + slot));
        }
        stack = stack.plus(step.pop.into());
    }
    let return_address = saved.remove(&LR).map_or("x30".to_owned(), |place| format!("{place} ^"));
    let mut rule = format!(".cfa: {stack} .ra: {return_address}");
    rule.extend(saved.range(..LR).map(|(register, place)| format!(" x{register}: {place} ^")));
    rule
}
