//! x64 unwind codes. They are listed in the order that undoes the prologue, each with the offset
//! at which its instruction has run.
//!
//! They say nothing of epilogues, which Windows knows by their instructions. A dump seldom has
//! those, so they are sought in the binary, and each gets a program of its own.

use std::collections::BTreeMap;
use std::ops::Range;

use memchr::memmem;

use super::{CfiRow, Piece, Rules, Scheme, StackAddress, UnwindTable, Value, cut_at_epilogues};
use crate::formats::cursor::Cursor;

const REGISTERS: [&str; 16] = [
    "$rax", "$rcx", "$rdx", "$rbx", "$rsp", "$rbp", "$rsi", "$rdi", "$r8", "$r9", "$r10", "$r11", "$r12", "$r13",
    "$r14", "$r15",
];

const UWOP_PUSH_NONVOL: u8 = 0;
const UWOP_ALLOC_LARGE: u8 = 1;
const UWOP_ALLOC_SMALL: u8 = 2;
const UWOP_SET_FPREG: u8 = 3;
const UWOP_SAVE_NONVOL: u8 = 4;
const UWOP_SAVE_NONVOL_FAR: u8 = 5;
const UWOP_EPILOG: u8 = 6;
const UWOP_SPARE_CODE: u8 = 7;
const UWOP_SAVE_XMM128: u8 = 8;
const UWOP_SAVE_XMM128_FAR: u8 = 9;
const UWOP_PUSH_MACHFRAME: u8 = 10;

/// Starts an epilogue's program, and is followed by its `pop` instructions. To a reader that
/// does not know it, it is one code of an unknown kind.
const EPILOGUE_MARK: [u8; 4] = [0, 1, 0, 0x0f];

/// In bytes. A code's offset is one byte.
const LONGEST_PROLOGUE: u32 = 255;

const POP: u8 = 0x58;
/// The prefix that makes an instruction use r8 to r15.
const REX_B: u8 = 0x41;

/// A machine frame holds RIP, CS, EFLAGS and then RSP.
const RSP_IN_MACHINE_FRAME: i64 = 24;

/// One instruction of a prologue.
struct Step {
    /// The offset in the function from which it has run.
    done_at: u32,
    operation: Operation,
}

enum Operation {
    Push {
        register: &'static str,
    },
    Allocate {
        size: i64,
    },
    /// From here on, the frame register tells where the stack pointer was.
    SetFrame {
        stack: StackAddress,
    },
    Save {
        register: &'static str,
        offset: i64,
    },
    /// The processor pushed its state for an interrupt or exception, and maybe an error code.
    PushMachineFrame {
        error_code_size: i64,
    },
}

/// A row for the function's start, and one after each instruction of its prologue.
pub(super) fn cfi_rows(program: &[u8]) -> Option<Vec<CfiRow>> {
    if let Some(pops) = program.strip_prefix(&EPILOGUE_MARK) {
        return epilogue_rows(pops);
    }
    let mut program = Cursor(program);
    let own = read_prologue(&mut program)?;
    let mut chained = Vec::new();
    while !program.is_empty() {
        chained.push(read_prologue(&mut program)?);
    }
    let mut offsets: Vec<u32> = own.iter().map(|step| step.done_at).chain([0]).collect();
    offsets.sort_unstable();
    offsets.dedup();

    let mut rows = Vec::new();
    for offset in offsets {
        let still_to_run = own.iter().take_while(|step| step.done_at > offset).count();
        // The prologues further up a chain have run in full.
        let mut prologues = vec![&own[still_to_run..]];
        prologues.extend(chained.iter().map(Vec::as_slice));
        rows.push(CfiRow { offset, rules: undo(&prologues) });
    }
    Some(rows)
}

/// A row for each `pop`, and one for the instruction that leaves.
fn epilogue_rows(mut code: &[u8]) -> Option<Vec<CfiRow>> {
    /// There are no more registers to pop.
    const LONGEST: usize = 2 * REGISTERS.len();
    let length = Some(code.len()).filter(|&length| length <= LONGEST)?;
    let mut steps = Vec::new();
    let mut offsets = vec![0];
    while !code.is_empty() {
        let first_register = if code.starts_with(&[REX_B]) { 8 } else { 0 };
        let (&opcode, rest) = code[first_register / 8..].split_first()?;
        let register = REGISTERS.get(first_register + usize::from(opcode.checked_sub(POP)?))?;
        steps.push(Step { done_at: 0, operation: Operation::Push { register } });
        code = rest;
        offsets.push((length - code.len()) as u32);
    }
    Some(
        offsets
            .into_iter()
            .enumerate()
            .map(|(done, offset)| CfiRow { offset, rules: undo(&[&steps[done..]]) })
            .collect(),
    )
}

/// The program for the code from `offset` on, as if that were a function's start.
pub(super) fn program_from(program: &[u8], offset: u32) -> Vec<u8> {
    let mut moved = program.to_vec();
    let count_of_codes = program.get(1).map_or(0, |&count| usize::from(count));
    let mut slot = 1;
    while slot <= count_of_codes
        && let Some([done_at, code]) = moved.get_mut(slot * 2..slot * 2 + 2)
    {
        *done_at = u32::from(*done_at).saturating_sub(offset) as u8;
        slot += match (*code & 0xf, *code >> 4) {
            (UWOP_ALLOC_LARGE, 0) | (UWOP_SAVE_NONVOL | UWOP_SAVE_XMM128, _) => 2,
            (UWOP_ALLOC_LARGE | UWOP_SAVE_NONVOL_FAR | UWOP_SPARE_CODE | UWOP_SAVE_XMM128_FAR, _) => 3,
            _ => 1,
        };
    }
    moved
}

/// Adds functions to a table, each cut at its epilogues. Many functions share a program, so what
/// follows from one is worked out once.
pub(in crate::formats) struct TableBuilder {
    pub table: UnwindTable,
    /// By the number of a function's program.
    plans: Vec<Option<Box<Plan>>>,
    starts: Vec<u32>,
}

/// What is known of the functions that have one program.
struct Plan {
    search: Option<EpilogueSearch>,
    /// The numbers of the programs for an epilogue and for code past the prologue, once they are needed.
    epilogue: Option<u32>,
    body: Option<u32>,
}

impl TableBuilder {
    pub fn new() -> Self {
        Self { table: UnwindTable::new(Scheme::X64), plans: Vec::new(), starts: Vec::new() }
    }

    /// `bytes` are the function's instructions, as far as they are to be searched.
    pub fn add_function(&mut self, code: Range<u32>, program: &[u8], bytes: &[u8]) {
        let Self { table, plans, starts } = self;
        let number = table.intern(program);
        plans.resize_with(table.programs.len(), || None);
        let new_plan = || Box::new(Plan { search: EpilogueSearch::new(program), epilogue: None, body: None });
        let Plan { search, epilogue, body } = &mut **plans[number as usize].get_or_insert_with(new_plan);
        let Some(search) = search else { return table.add_interned(code, number) };
        search.find(bytes, starts);
        let epilogues = starts.iter().map(|&start| start..start + search.frame.pops.len() as u32 + 1);
        cut_at_epilogues(code, epilogues, |code, piece| {
            let number = match piece {
                Piece::Body { offset: 0 } => number,
                Piece::Body { offset: offset @ ..LONGEST_PROLOGUE } => table.intern(&program_from(program, offset)),
                Piece::Body { offset } => *body.get_or_insert_with(|| table.intern(&program_from(program, offset))),
                Piece::Epilogue { .. } => {
                    *epilogue.get_or_insert_with(|| table.intern(&[&EPILOGUE_MARK, &search.frame.pops[..]].concat()))
                }
            };
            table.add_interned(code, number);
        });
    }
}

/// Finds the epilogues in a function's code, from the instructions that its prologue calls for.
pub(super) struct EpilogueSearch {
    frame: Frame,
    releases: Vec<Vec<u8>>,
    /// For the pops, or without any for each release.
    finders: Vec<memmem::Finder<'static>>,
}

impl EpilogueSearch {
    /// `None` if the program calls for no epilogues.
    pub fn new(program: &[u8]) -> Option<Self> {
        let frame = Frame::of(program)?;
        let releases = frame.releases();
        let sought = if frame.pops.is_empty() { &releases } else { std::slice::from_ref(&frame.pops) };
        let finders = sought.iter().map(|bytes| memmem::Finder::new(bytes).into_owned()).collect();
        Some(Self { frame, releases, finders })
    }

    /// Replaces `starts` with the offsets of the epilogues, in order.
    ///
    /// Each starts after the instruction that frees the locals, since the frame is whole until that
    /// has run. Bytes inside another instruction can match too, but no thread stops there.
    pub fn find(&self, code: &[u8], starts: &mut Vec<u32>) {
        starts.clear();
        for finder in &self.finders {
            let mut end = 0;
            while let Some(at) = finder.find(&code[end..]) {
                end += at + finder.needle().len();
                let start = end - self.frame.pops.len();
                let leaves = match code[end..] {
                    [0xc2 | 0xc3, ..] | [0xf2 | 0xf3, 0xc3, ..] => true,
                    // A tail call. Most jumps are none, so more is asked of what comes before.
                    [0xe9 | 0xeb, ..] | [0x40..=0x4f, 0xff, ..] | [0xff, ..] => self.is_released_by(&code[..start]),
                    _ => false,
                };
                if leaves {
                    starts.push(start as u32);
                }
            }
        }
        starts.sort_unstable();
    }

    /// Whether the locals are gone at the end of `code`.
    fn is_released_by(&self, code: &[u8]) -> bool {
        let sets_rsp_from_frame_pointer = matches!(
            code,
            [.., 0x48 | 0x49, 0x8d, 0x60..=0x67, _] // lea rsp, [register + byte]
                | [.., 0x48 | 0x49, 0x8d, 0xa0..=0xa7, _, _, _, _] // lea rsp, [register + word]
                | [.., 0x48, 0x89, 0xec] // mov rsp, rbp
                | [.., 0x48, 0x8b, 0xe5] // the same
        );
        self.frame.locals == 0
            || sets_rsp_from_frame_pointer
            || self.releases.iter().any(|release| code.ends_with(release))
    }
}

/// What an epilogue has to undo.
struct Frame {
    /// The instructions that restore the pushed registers.
    pops: Vec<u8>,
    /// In bytes.
    locals: i64,
}

impl Frame {
    /// `None` if there is nothing to undo, or the program is not understood.
    fn of(program: &[u8]) -> Option<Self> {
        let mut program = Cursor(program);
        let mut frame = Self { pops: Vec::new(), locals: 0 };
        while !program.is_empty() {
            for step in read_prologue(&mut program)? {
                match step.operation {
                    Operation::Push { register } => {
                        let number = REGISTERS.iter().position(|&name| name == register)? as u8;
                        frame.pops.extend((number >= 8).then_some(REX_B));
                        frame.pops.push(POP + number % 8);
                    }
                    Operation::Allocate { size } => frame.locals += size,
                    Operation::PushMachineFrame { .. } => return None,
                    Operation::SetFrame { .. } | Operation::Save { .. } => {}
                }
            }
        }
        (frame.locals > 0 || !frame.pops.is_empty()).then_some(frame)
    }

    /// The instructions by which compilers free the locals without a frame pointer.
    fn releases(&self) -> Vec<Vec<u8>> {
        let add_to_rsp = match i8::try_from(self.locals) {
            Ok(size) => vec![0x48, 0x83, 0xc4, size as u8],
            Err(_) => [[0x48, 0x81, 0xc4].as_slice(), &(self.locals as u32).to_le_bytes()].concat(),
        };
        let mov_rsp_r11 = vec![0x49, 0x8b, 0xe3];
        let mut releases = vec![add_to_rsp, mov_rsp_r11];
        match self.locals {
            8 => releases.extend([vec![POP], vec![POP + 1]]),   // pop rax, pop rcx
            128 => releases.push(vec![0x48, 0x83, 0xec, 0x80]), // sub rsp, -128
            _ => {}
        }
        releases
    }
}

fn read_prologue(program: &mut Cursor<'_>) -> Option<Vec<Step>> {
    let [frame, count_of_codes] = program.array().ok()?;
    let frame_register = REGISTERS[usize::from(frame & 0xf)];
    let frame_offset = i64::from(frame >> 4) * 16;
    let mut codes = Cursor(program.take(usize::from(count_of_codes) * 2).ok()?);
    let mut steps = Vec::new();
    while let Ok([done_at, code]) = codes.array() {
        let (opcode, info) = (code & 0xf, code >> 4);
        let register = REGISTERS[usize::from(info)];
        let operation = match opcode {
            UWOP_PUSH_NONVOL => Operation::Push { register },
            UWOP_ALLOC_LARGE if info == 0 => Operation::Allocate { size: i64::from(codes.u16().ok()?) * 8 },
            UWOP_ALLOC_LARGE => Operation::Allocate { size: codes.u32().ok()?.into() },
            UWOP_ALLOC_SMALL => Operation::Allocate { size: i64::from(info) * 8 + 8 },
            UWOP_SET_FPREG => {
                Operation::SetFrame { stack: StackAddress { register: frame_register, offset: -frame_offset } }
            }
            UWOP_SAVE_NONVOL => Operation::Save { register, offset: i64::from(codes.u16().ok()?) * 8 },
            UWOP_SAVE_NONVOL_FAR => Operation::Save { register, offset: codes.u32().ok()?.into() },
            UWOP_PUSH_MACHFRAME => Operation::PushMachineFrame { error_code_size: i64::from(info) * 8 },
            // Epilogue positions and vector registers are not needed to find the caller.
            UWOP_EPILOG => continue,
            UWOP_SAVE_XMM128 => {
                codes.skip(2).ok()?;
                continue;
            }
            UWOP_SPARE_CODE | UWOP_SAVE_XMM128_FAR => {
                codes.skip(4).ok()?;
                continue;
            }
            _ => return None,
        };
        steps.push(Step { done_at: done_at.into(), operation });
    }
    Some(steps)
}

/// The rules that undo these steps.
fn undo(prologues: &[&[Step]]) -> Rules {
    let from_frame_register = prologues.iter().copied().flatten().find_map(|step| match step.operation {
        Operation::SetFrame { stack } => Some(stack),
        _ => None,
    });
    let mut stack = StackAddress { register: "$rsp", offset: 0 };
    let mut saved = BTreeMap::new();
    let mut machine_frame = None;
    for &prologue in prologues {
        // Offsets of saved registers count from here.
        let frame_base = from_frame_register.unwrap_or(stack);
        for step in prologue {
            match step.operation {
                Operation::Push { register } => {
                    saved.insert(register, stack);
                    stack = stack.plus(8);
                }
                Operation::Allocate { size } => stack = stack.plus(size),
                Operation::SetFrame { stack: earlier } => stack = earlier,
                Operation::Save { register, offset } => {
                    saved.insert(register, frame_base.plus(offset));
                }
                Operation::PushMachineFrame { error_code_size } => machine_frame = Some(stack.plus(error_code_size)),
            }
        }
    }
    let (cfa, return_address) = match machine_frame {
        Some(frame) => (Value::StoredAt(frame.plus(RSP_IN_MACHINE_FRAME)), Value::StoredAt(frame)),
        None => (Value::Address(stack.plus(8)), Value::StoredAt(stack)),
    };
    Rules { cfa, return_address, saved: saved.into_iter().collect() }
}
