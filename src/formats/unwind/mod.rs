//! How to find a caller's frame.
//!
//! Unwind data is kept much as Windows has it, one small program for each range of code. [`caller`]
//! applies a program to a frame's registers, and [`records`] spells it as Breakpad `STACK` records.

pub(super) mod arm64;
#[cfg(test)]
mod arm64_tests;
pub(crate) mod cfi;
mod registers;
pub(crate) mod signal_return;
pub(super) mod x64;
#[cfg(test)]
mod x64_tests;
pub(crate) mod x86;

use std::ops::Range;

pub(crate) use registers::{Memory, Registers};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// The first byte of an ARM64 program of unwind codes.
pub(super) const ARM64_CODES: u8 = 0;
/// The first byte of an ARM64 program that is one word of packed unwind data.
pub(super) const ARM64_PACKED: u8 = 1;
/// The part of an x64 program for code without a prologue: no frame register, and no codes.
pub(super) const X64_NO_CODES: [u8; 2] = [0, 0];

/// How a program is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scheme {
    /// A program is a `STACK WIN` record without its address and size.
    X86,
    /// For the function and then each one it is chained to: the byte of its `UNWIND_INFO` with
    /// the frame register and offset, the count of codes, and the codes.
    X64,
    /// [`ARM64_CODES`] and the unwind codes, or [`ARM64_PACKED`] and a packed word.
    Arm64,
    /// A [`cfi::Row`], for ELF modules of any machine.
    Cfi,
}

impl Scheme {
    /// Whether code without an entry is known not to have touched the stack.
    pub fn has_leaf_rule(self) -> bool {
        leaf_program(self).is_some()
    }
}

/// A module's unwind programs, each kept once, and the code that they are for.
pub(crate) struct UnwindTable {
    pub scheme: Scheme,
    /// Code, and the number of its program.
    pub entries: Vec<(Range<u32>, u32)>,
    pub programs: Vec<Vec<u8>>,
    numbers: FxHashMap<Vec<u8>, u32>,
}

impl UnwindTable {
    pub fn new(scheme: Scheme) -> Self {
        Self { scheme, entries: Vec::new(), programs: Vec::new(), numbers: FxHashMap::default() }
    }

    /// The program's number. It is added if it is new.
    pub fn intern(&mut self, program: &[u8]) -> u32 {
        if let Some(&number) = self.numbers.get(program) {
            return number;
        }
        let number = self.programs.len() as u32;
        self.programs.push(program.to_vec());
        self.numbers.insert(program.to_vec(), number);
        number
    }

    pub fn add_interned(&mut self, code: Range<u32>, program: u32) {
        if !code.is_empty() {
            self.entries.push((code, program));
        }
    }

    pub fn add(&mut self, code: Range<u32>, program: &[u8]) {
        let program = self.intern(program);
        self.add_interned(code, program);
    }

    /// Adds a function in pieces: its epilogues, which come in order, and the code around them.
    /// `program_from` gives the program for the code from an offset on.
    pub(super) fn add_function(
        &mut self,
        code: Range<u32>,
        epilogues: &[Epilogue],
        program_from: impl Fn(u32) -> Vec<u8>,
    ) {
        cut_at_epilogues(code, epilogues.iter().map(|epilogue| epilogue.code.clone()), |code, piece| match piece {
            Piece::Body { offset } => self.add(code, &program_from(offset)),
            Piece::Epilogue { index } => self.add(code, &epilogues[index].program),
        });
    }
}

/// A part of a function that has one program.
enum Piece {
    Body { offset: u32 },
    Epilogue { index: usize },
}

/// Calls `add` with each piece of a function. The epilogues are offsets in it, and come in order.
fn cut_at_epilogues(
    code: Range<u32>,
    epilogues: impl Iterator<Item = Range<u32>>,
    mut add: impl FnMut(Range<u32>, Piece),
) {
    let size = code.end - code.start;
    let mut reached = 0;
    for (index, Range { start, end }) in epilogues.enumerate() {
        if start < reached || end > size {
            continue;
        }
        if reached < start {
            add(code.start + reached..code.start + start, Piece::Body { offset: reached });
        }
        add(code.start + start..code.start + end, Piece::Epilogue { index });
        reached = end;
    }
    if reached < size {
        add(code.start + reached..code.end, Piece::Body { offset: reached });
    }
}

/// Code that takes a function's frame apart. The function's own program is wrong there.
pub(super) struct Epilogue {
    /// Offsets in the function.
    pub code: Range<u32>,
    pub program: Vec<u8>,
}

/// A frame whose caller is sought.
pub(crate) struct Callee<'a> {
    /// How far into the program's code it is.
    pub offset: u32,
    pub registers: &'a Registers,
    pub memory: &'a dyn Memory,
    /// The bytes of arguments that an x86 function has on the stack for a call of its own.
    pub pushed_arguments: u32,
}

pub(crate) struct Caller {
    /// A program counter of 0 means that the callee is the thread's root.
    pub registers: Registers,
    /// An exception or a signal stopped it, so its program counter is no return address.
    pub is_interrupted: bool,
}

/// Applies a program to a frame. `None` if it is not understood, or needs a value that is not known.
pub(crate) fn caller(scheme: Scheme, program: &[u8], callee: &Callee<'_>) -> Option<Caller> {
    let rows = match scheme {
        Scheme::X86 => return x86::FrameData::read(program)?.caller(callee),
        Scheme::Cfi => return cfi::Row::read(program)?.caller(callee),
        Scheme::X64 => x64::cfi_rows(program)?,
        Scheme::Arm64 => arm64::cfi_rows(program)?,
    };
    rows.iter().rfind(|row| row.offset <= callee.offset)?.rules.apply(callee)
}

/// The Breakpad records for one range of code. Empty if the program is not understood.
pub(crate) fn records(scheme: Scheme, code: &Range<u32>, program: &[u8]) -> String {
    let (start, size) = (code.start, code.end - code.start);
    let rows = match scheme {
        Scheme::X86 => {
            let program = String::from_utf8_lossy(program);
            let (kind, rest) = program.split_once(' ').unwrap_or_default();
            return format!("STACK WIN {kind} {start:x} {size:x} {rest}\n");
        }
        Scheme::Cfi => return cfi::records(&[(code.clone(), program)]),
        Scheme::X64 => x64::cfi_rows(program),
        Scheme::Arm64 => arm64::cfi_rows(program),
    };
    let mut text = String::new();
    for CfiRow { offset, rules } in rows.unwrap_or_default() {
        if offset >= size {
            break;
        }
        text += &match offset {
            0 => format!("STACK CFI INIT {start:x} {size:x} {rules}\n"),
            _ => format!("STACK CFI {:x} {rules}\n", start + offset),
        };
    }
    text
}

/// The program of a function that has no entry in the table, and so has not touched the stack.
pub(crate) fn leaf_program(scheme: Scheme) -> Option<&'static [u8]> {
    match scheme {
        Scheme::X86 | Scheme::Cfi => None,
        Scheme::X64 => Some(&X64_NO_CODES),
        Scheme::Arm64 => Some(&[ARM64_CODES]),
    }
}

/// How to recover the caller's registers, from one offset in a function until the next row's.
struct CfiRow {
    offset: u32,
    rules: Rules,
}

struct Rules {
    /// The caller's stack pointer.
    cfa: Value,
    return_address: Value,
    /// Where the caller's registers are. The others have not changed.
    saved: Vec<(&'static str, StackAddress)>,
}

#[derive(Clone, Copy)]
enum Value {
    Register(&'static str),
    Address(StackAddress),
    StoredAt(StackAddress),
}

impl Rules {
    fn apply(&self, callee: &Callee<'_>) -> Option<Caller> {
        let layout = callee.registers.layout;
        let locate =
            |address: StackAddress| callee.registers.named(address.register)?.checked_add_signed(address.offset);
        let evaluate = |value| match value {
            Value::Register(name) => callee.registers.named(name),
            Value::Address(address) => locate(address),
            Value::StoredAt(address) => callee.memory.word(locate(address)?, layout.word_size),
        };
        let mut registers = callee.registers.returning_to(evaluate(self.return_address)?, evaluate(self.cfa)?);
        for &(name, address) in &self.saved {
            registers.set(layout.number_of(name)?, evaluate(Value::StoredAt(address)));
        }
        // Only the record of an interruption holds a stack pointer.
        Some(Caller { registers, is_interrupted: matches!(self.cfa, Value::StoredAt(_)) })
    }
}

/// In Breakpad's postfix notation, where `^` reads memory.
impl std::fmt::Display for Rules {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, ".cfa: {} .ra: {}", self.cfa, self.return_address)?;
        self.saved.iter().try_for_each(|(register, address)| write!(f, " {register}: {address} ^"))
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Register(name) => f.write_str(name),
            Self::Address(address) => write!(f, "{address}"),
            Self::StoredAt(address) => write!(f, "{address} ^"),
        }
    }
}

/// An address given as a register of the callee plus a constant.
#[derive(Clone, Copy)]
struct StackAddress {
    register: &'static str,
    offset: i64,
}

impl StackAddress {
    fn plus(self, bytes: i64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

impl std::fmt::Display for StackAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} +", self.register, self.offset)
    }
}

/// A field of a word. Bit 0 is the lowest.
pub(super) fn bits(word: u32, field: Range<u32>) -> u32 {
    word >> field.start & ((1 << field.len()) - 1)
}
