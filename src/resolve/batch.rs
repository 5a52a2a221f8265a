//! Answers long lists of offsets in one build, without an `Answer` for each.

use std::sync::{Arc, OnceLock};

use encoding_rs::Encoding;
use rayon::prelude::*;

use super::describe::{Decoder, is_blank, without_thumb_bit};
use super::{Request, SourceFrame, place};
use crate::formats::crash;
use crate::model::address::Rva;
use crate::model::error::Result;
use crate::model::identity::Platform;
use crate::symdb::Database;

pub(crate) struct Batch {
    pub module: String,
    database: Arc<Database>,
    encoding: &'static Encoding,
}

/// One frame at an offset, or that there is none.
pub(crate) enum BatchRow<'a, T> {
    /// `names` is what was prepared from the frame's function and file.
    Frame {
        names: &'a T,
        line: Option<u32>,
    },
    Unresolved,
}

/// What was prepared from each distinct function and file so far. Threads share it.
pub(crate) struct PreparedNames<T>(Vec<OnceLock<T>>);

/// `None` unless the text has only numbers of 32 bits, one to a line.
pub(crate) fn offsets(text: &str) -> Option<Vec<Rva>> {
    let lines = text.par_lines().map(str::trim_ascii).filter(|line| !line.is_empty());
    lines.map(|line| u32::try_from(crash::bare_number(line)?).ok().map(Rva)).collect()
}

impl Request {
    /// `None` unless the options make each number an offset in one and the same build.
    pub fn batch(&self) -> Option<Batch> {
        if !self.options.rva || !self.options.listings.is_empty() {
            return None;
        }
        let build = self.only_build_of(&self.chosen_module())?;
        // In a fixed ELF executable, a number may be a linked address instead of an offset.
        if build.meta.identity.platform == Platform::Linux && !build.uses_aslr() {
            return None;
        }
        let database = self.symbols.database(&build).ok()?;
        let module = place::module_name(&build, self.options.module.clone());
        Some(Batch { module, database, encoding: self.options.encoding })
    }
}

impl Batch {
    pub fn no_names_yet<T>(&self) -> PreparedNames<T> {
        PreparedNames((0..self.database.origin_count()).map(|_| OnceLock::new()).collect())
    }

    /// Calls `visit` with each offset's frames, innermost first. `prepare` is called only for a
    /// function and file that are not yet in `prepared`.
    pub fn each<T>(
        &self,
        rvas: &[Rva],
        prepared: &PreparedNames<T>,
        prepare: impl Fn(&SourceFrame) -> T,
        mut visit: impl FnMut(Rva, BatchRow<'_, T>),
    ) -> Result<()> {
        let decoder = Decoder { database: &self.database, encoding: self.encoding };
        let mut raw_frames = Vec::new();
        for &rva in rvas {
            decoder.database.raw_frames(without_thumb_bit(rva, &self.database.meta), &mut raw_frames)?;
            if raw_frames.is_empty() {
                visit(rva, BatchRow::Unresolved);
            }
            for raw in &raw_frames {
                let slot = &prepared.0[raw.origin as usize];
                if let Some(names) = slot.get() {
                    visit(rva, BatchRow::Frame { names, line: raw.line });
                    continue;
                }
                let frame = decoder.frame(raw)?;
                if frame.is_named {
                    visit(rva, BatchRow::Frame { names: slot.get_or_init(|| prepare(&frame)), line: raw.line });
                } else if raw_frames.len() == 1 && is_blank(std::slice::from_ref(&frame)) {
                    visit(rva, BatchRow::Unresolved);
                } else {
                    // The unnamed functions of a file share one origin, but each has its own description.
                    visit(rva, BatchRow::Frame { names: &prepare(&frame), line: raw.line });
                }
            }
        }
        Ok(())
    }
}
