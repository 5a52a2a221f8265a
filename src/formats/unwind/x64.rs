//! x64 unwind codes. They are listed in the order that undoes the prologue, each with the offset
//! at which its instruction has run.

use std::collections::BTreeMap;

use super::Place;
use crate::formats::cursor::Cursor;

const REGISTERS: [&str; 16] = [
    "$rax", "$rcx", "$rdx", "$rbx", "$rsp", "$rbp", "$rsi", "$rdi", "$r8", "$r9", "$r10", "$r11", "$r12", "$r13",
    "$r14", "$r15",
];

enum Step {
    Push(&'static str),
    Allocate(i64),
    SetFrame(Place),
    Save(&'static str, i64),
    /// The processor pushed a trap frame, after an error code of this size.
    Trap(i64),
}

/// The rule that holds from each offset in the function.
pub(super) fn rules(program: &[u8]) -> Option<Vec<(u32, String)>> {
    let mut program = Cursor(program);
    let mut levels: Vec<Vec<(u32, Step)>> = Vec::new();
    while !program.is_empty() {
        levels.push(steps(&mut program, !levels.is_empty())?);
    }
    let mut offsets: Vec<u32> = levels.first()?.iter().map(|&(offset, _)| offset).chain([0]).collect();
    offsets.sort_unstable();
    offsets.dedup();
    Some(offsets.into_iter().map(|offset| (offset, rule(&levels, offset))).collect())
}

/// The steps of a function further up a chain have all run, so they get offset 0.
fn steps(program: &mut Cursor<'_>, chained: bool) -> Option<Vec<(u32, Step)>> {
    let [frame, count] = program.array().ok()?;
    let mut codes = Cursor(program.take(usize::from(count) * 2).ok()?);
    let mut steps = Vec::new();
    while let Ok([offset, code]) = codes.array() {
        let (operand, register) = (i64::from(code >> 4), REGISTERS[usize::from(code >> 4)]);
        let step = match code & 0xf {
            0 => Step::Push(register),
            1 if operand == 0 => Step::Allocate(i64::from(codes.u16().ok()?) * 8),
            1 => Step::Allocate(codes.u32().ok()?.into()),
            2 => Step::Allocate(operand * 8 + 8),
            3 => Step::SetFrame(Place(REGISTERS[usize::from(frame & 0xf)], -16 * i64::from(frame >> 4))),
            4 => Step::Save(register, i64::from(codes.u16().ok()?) * 8),
            5 => Step::Save(register, codes.u32().ok()?.into()),
            10 => Step::Trap(operand * 8),
            // Epilogue positions and vector registers.
            kind @ 6..=9 => {
                codes.skip([0, 4, 2, 4][usize::from(kind - 6)]).ok()?;
                continue;
            }
            _ => return None,
        };
        steps.push((if chained { 0 } else { offset.into() }, step));
    }
    Some(steps)
}

fn rule(levels: &[Vec<(u32, Step)>], offset: u32) -> String {
    let done = |level: &'_ [(u32, Step)]| level.iter().position(|&(at, _)| at <= offset).unwrap_or(level.len());
    let levels = levels.iter().map(|level| &level[done(level)..]);
    let frame_pointer = levels.clone().flatten().find_map(|(_, step)| match step {
        Step::SetFrame(place) => Some(*place),
        _ => None,
    });
    let mut stack = Place("$rsp", 0);
    let mut saved = BTreeMap::new();
    let mut trap = None;
    for level in levels {
        let frame = frame_pointer.unwrap_or(stack);
        for (_, step) in level {
            match *step {
                Step::Push(register) => {
                    saved.insert(register, stack);
                    stack = stack.plus(8);
                }
                Step::Allocate(size) => stack = stack.plus(size),
                Step::SetFrame(place) => stack = place,
                Step::Save(register, distance) => drop(saved.insert(register, frame.plus(distance))),
                Step::Trap(code_size) => trap = Some(stack.plus(code_size)),
            }
        }
    }
    let mut rule = match trap {
        Some(frame) => format!(".cfa: {} ^ .ra: {frame} ^", frame.plus(24)),
        None => format!(".cfa: {} .ra: {stack} ^", stack.plus(8)),
    };
    rule.extend(saved.iter().map(|(register, place)| format!(" {register}: {place} ^")));
    rule
}
