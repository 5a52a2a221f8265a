//! Answers as one line a frame: RVA, function, file, line, module, status.
//! A frame that is or rests on a guess has a further column, `scan`.

use std::borrow::Cow;

use rayon::prelude::*;

use super::safe::escape_field_for_ci;
use crate::model::address::Rva;
use crate::model::error::Result;
use crate::resolve::{Answer, Batch, BatchRow, PreparedNames, SourceFrame, Symbol, Trust};

/// A spreadsheet runs a cell that starts with one of the first four. It takes the quotes off the last, and may then.
const FORMULA_STARTS: [char; 5] = ['=', '+', '-', '@', '"'];

/// An apostrophe keeps what looks like a formula text.
fn cell(text: &str) -> Cow<'_, str> {
    let text = escape_field_for_ci(text);
    if text.trim_start().starts_with(FORMULA_STARTS) { Cow::Owned(format!("'{text}")) } else { text }
}

fn field(value: Option<impl ToString>) -> String {
    value.map(|value| cell(&value.to_string()).into_owned()).unwrap_or_default()
}

/// With the tabs around them.
fn function_and_file(frame: &SourceFrame) -> String {
    ["\t", &cell(&frame.function), "\t", &cell(frame.file.as_deref().unwrap_or_default()), "\t"].concat()
}

pub(crate) fn answers(answers: &[Answer]) -> String {
    let mut out = String::new();
    for answer in answers {
        let (rva, module, status) = (field(answer.rva), field(answer.module.as_ref()), answer.status);
        let mark = if answer.found_by == Some(Trust::Scan) { "\tscan" } else { "" };
        if answer.frames.is_empty() {
            out += &format!("{rva}\t\t\t\t{module}\t{status}{mark}\n");
        }
        for frame in &answer.frames {
            out += &format!("{rva}{}{}\t{module}\t{status}{mark}\n", function_and_file(frame), field(frame.line));
        }
    }
    out
}

pub(crate) fn symbols(symbols: &[Symbol]) -> String {
    let mut out = String::new();
    for symbol in symbols {
        let (function, module) = (cell(&symbol.function), cell(&symbol.module));
        let (file, line) = (field(symbol.file.as_ref()), field(symbol.line));
        out += &format!("{}\t{function}\t{file}\t{line}\t{module}\tresolved\n", symbol.rva);
    }
    out
}

/// `write!` would cost more than the lookup.
fn push_number<const RADIX: u32>(out: &mut Vec<u8>, mut number: u32) {
    let mut digits = [0; 10];
    let mut first = digits.len();
    loop {
        first -= 1;
        digits[first] = b"0123456789abcdef"[(number % RADIX) as usize];
        number /= RADIX;
        if number == 0 {
            break;
        }
    }
    out.extend_from_slice(&digits[first..]);
}

const RVAS_IN_PIECE: usize = 512;
const PIECES_IN_ROUND: usize = 16;

/// Gives the same lines as [`answers`], for any number of lists of offsets in one build.
pub(crate) struct TsvBatch<'a> {
    speller: BatchSpeller<'a>,
    /// One round's pieces are written while the next round's are filled.
    filling: Vec<Vec<u8>>,
    full: Vec<Vec<u8>>,
}

struct BatchSpeller<'a> {
    batch: &'a Batch,
    names: PreparedNames<String>,
    resolved_ending: String,
    unresolved_ending: String,
}

impl BatchSpeller<'_> {
    /// Returns whether all resolved.
    fn spell(&self, rvas: &[Rva], out: &mut Vec<u8>) -> Result<bool> {
        let mut all_resolved = true;
        self.batch.each(rvas, &self.names, function_and_file, |rva, row| {
            out.extend_from_slice(b"0x");
            push_number::<16>(out, rva.0);
            match row {
                BatchRow::Frame { names, line } => {
                    out.extend_from_slice(names.as_bytes());
                    if let Some(line) = line {
                        push_number::<10>(out, line);
                    }
                    out.extend_from_slice(self.resolved_ending.as_bytes());
                }
                BatchRow::Unresolved => {
                    all_resolved = false;
                    out.extend_from_slice(self.unresolved_ending.as_bytes());
                }
            }
        })?;
        Ok(all_resolved)
    }
}

impl<'a> TsvBatch<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        let speller = BatchSpeller {
            batch,
            names: batch.no_names_yet(),
            resolved_ending: format!("\t{}\tresolved\n", cell(&batch.module)),
            unresolved_ending: format!("\t\t\t\t{}\tunresolved\n", cell(&batch.module)),
        };
        Self { speller, filling: vec![Vec::new(); PIECES_IN_ROUND], full: vec![Vec::new(); PIECES_IN_ROUND] }
    }

    /// Hands all the lines to `emit`, piece by piece. Returns whether all resolved.
    pub fn print(&mut self, rvas: &[Rva], mut emit: impl FnMut(&[u8]) + Send) -> Result<bool> {
        let Self { speller, filling, full } = self;
        let mut emit_round = |pieces: &mut [Vec<u8>]| {
            for piece in pieces.iter_mut().filter(|piece| !piece.is_empty()) {
                emit(piece);
                piece.clear();
            }
        };
        let mut all_resolved = true;
        for round in rvas.chunks(RVAS_IN_PIECE * PIECES_IN_ROUND) {
            let pieces = round.par_chunks(RVAS_IN_PIECE).zip(&mut *filling);
            let fill = || pieces.map(|(rvas, out)| speller.spell(rvas, out)).collect::<Result<Vec<bool>>>();
            let ((), resolved) = rayon::join(|| emit_round(full), fill);
            all_resolved &= !resolved?.contains(&false);
            std::mem::swap(filling, full);
        }
        emit_round(full);
        Ok(all_resolved)
    }
}
