//! Says what is at a place in a known build.

use encoding_rs::Encoding;

use super::at_commit;
use super::build::CachedBuild;
use super::instruction::{CodePlace, Listed, listed_instruction};
use super::{Alias, Assumption, Excerpt, FunctionOffset, Request, SourceFrame, Unnamed, Unresolved};
use crate::formats::crash::AddressKind;
use crate::model::address::Rva;
use crate::model::error::Result;
use crate::model::identity::Machine;
use crate::model::names;
use crate::symdb::{Database, Meta, RawFrame, StoredName};

pub(super) struct Description {
    /// The outermost function, as the linker saw it. `None` if it has no name.
    pub symbol: Option<String>,
    pub offset: FunctionOffset,
    pub aliases: Vec<Alias>,
    pub frames: Vec<SourceFrame>,
    pub instruction: Option<String>,
    pub source: Option<Excerpt>,
    pub assumptions: Vec<Assumption>,
}

/// Reads a database's names as text. Linkers wrote the code page of their day, and later ones UTF-8.
#[derive(Clone, Copy)]
pub(super) struct Decoder<'a> {
    pub database: &'a Database,
    pub encoding: &'static Encoding,
}

impl Decoder<'_> {
    pub fn text(self, bytes: &[u8]) -> String {
        self.encoding.decode_without_bom_handling(bytes).0.into_owned()
    }

    /// The name as the linker saw it.
    pub fn symbol(self, name: StoredName) -> Result<String> {
        Ok(self.text(&self.database.name(name)?))
    }

    /// The name as the source has it.
    pub fn function(self, name: StoredName) -> Result<String> {
        let symbol = self.symbol(name)?;
        Ok(if name.decorated { names::undecorate(&symbol, self.database.meta.x86_names).into_owned() } else { symbol })
    }

    pub fn frame(self, raw: &RawFrame) -> Result<SourceFrame> {
        let file = raw.file.map(|number| self.database.file(number)).transpose()?;
        let file = file.map(|(path, _checksum)| self.text(&path));
        let name = self.function(raw.name)?;
        let is_named = !name.is_empty();
        let function = if is_named { name } else { self.unnamed(raw)?.to_string() };
        Ok(SourceFrame { function, file, line: raw.line, url: None, is_named })
    }

    fn unnamed(self, raw: &RawFrame) -> Result<Unnamed> {
        if raw.is_inlined {
            return Ok(Unnamed::InlinedCall);
        }
        let entry = self.database.function(raw)?.entry;
        let after = self.database.name_before(entry)?.map(|name| self.function(name)).transpose()?;
        Ok(Unnamed::Function { after })
    }

    fn aliases(self, entry: Rva) -> Result<Vec<Alias>> {
        let mut aliases = Vec::new();
        for name in self.database.aliases(entry)? {
            aliases.push(Alias { symbol: self.symbol(name)?, function: self.function(name)? });
        }
        Ok(aliases)
    }

    pub fn frames_at(self, rva: Rva) -> Result<Vec<SourceFrame>> {
        let mut raw_frames = Vec::new();
        self.database.raw_frames(rva, &mut raw_frames)?;
        raw_frames.iter().map(|raw| self.frame(raw)).collect()
    }
}

/// On 32-bit ARM the lowest bit says that the code is Thumb, and is no part of the address.
pub(super) fn without_thumb_bit(rva: Rva, meta: &Meta) -> Rva {
    const THUMB_BIT: u32 = 1;
    if meta.identity.machine == Some(Machine::Arm) { Rva(rva.0 & !THUMB_BIT) } else { rva }
}

pub(super) fn is_return_address(kind: AddressKind, meta: &Meta) -> bool {
    match kind {
        AddressKind::Exact => false,
        AddressKind::Return => true,
        AddressKind::BacktraceTop => meta.calls_backtrace,
        // On x86 a second step stays inside the call. On ARM it would leave it.
        AddressKind::MaybeReturn => !matches!(meta.identity.machine, Some(Machine::Arm | Machine::Arm64)),
    }
}

/// A return address is looked up one byte back, in the call.
pub(super) fn lookup_address(rva: Rva, kind: AddressKind, meta: &Meta) -> Rva {
    let rva = without_thumb_bit(rva, meta);
    if is_return_address(kind, meta) { Rva(rva.0.saturating_sub(1)) } else { rva }
}

/// Frames with neither a name nor a line are no answer.
pub(super) fn is_blank(frames: &[SourceFrame]) -> bool {
    matches!(frames, [only] if !only.is_named && only.line.is_none())
}

/// `rva` is the address that was asked about, and `looked_up` the one that no function holds.
fn why_no_function(rva: Rva, looked_up: Rva, meta: &Meta, database: &Database) -> Unresolved {
    let module = meta.identity.name.clone();
    if looked_up.0 >= meta.size() {
        return Unresolved::BeyondEnd { rva, module };
    }
    match meta.section_at(looked_up) {
        Some(section) if section.code && database.meta.has_only_exports() => Unresolved::NotExported { rva, module },
        Some(section) if section.code => Unresolved::BetweenFunctions { rva, section: section.name.clone() },
        Some(section) => Unresolved::InData { rva, section: section.name.clone() },
        None => Unresolved::InNoSection { rva, module },
    }
}

impl Request {
    pub(super) fn decoder<'a>(&self, database: &'a Database) -> Decoder<'a> {
        Decoder { database, encoding: self.options.encoding }
    }

    pub(super) fn describe(&self, build: &CachedBuild, rva: Rva, kind: AddressKind) -> Result<Description, Unresolved> {
        let database = self.symbols.database(build)?;
        let decoder = self.decoder(&database);
        let looked_up = lookup_address(rva, kind, &build.meta);
        let mut raw_frames = Vec::new();
        database.raw_frames(looked_up, &mut raw_frames)?;
        let (Some(innermost), Some(outermost)) = (raw_frames.first(), raw_frames.last()) else {
            return Err(why_no_function(rva, looked_up, &build.meta, &database));
        };
        let function = database.function(outermost)?;
        let symbol = decoder.symbol(outermost.name)?;
        let mut frames = raw_frames.iter().map(|raw| decoder.frame(raw)).collect::<Result<Vec<_>>>()?;
        let aliases = decoder.aliases(function.entry)?;

        let mut assumptions = Vec::new();
        if database.meta.has_only_exports() && !function.end_known {
            assumptions.push(Assumption::NamedByExport);
        } else if database.meta.may_lack_functions {
            let has_binary = database.meta.identity.image_size.is_some();
            assumptions.push(Assumption::FunctionsMayBeMissing { has_binary });
        } else if !function.end_known {
            assumptions.push(Assumption::FunctionEndUnknown);
        }
        if database.meta.missing_dwarf_files > 0 {
            assumptions.push(Assumption::DwarfFilesMissing);
        }
        if innermost.hidden {
            assumptions.push(Assumption::GeneratedCode);
        }

        let mut instruction = None;
        if let Some(offset) = looked_up.0.checked_sub(function.entry.0) {
            let place = CodePlace { symbol: &symbol, entry: function.entry, offset, frames: &frames };
            match listed_instruction(self.listings(), build, &place) {
                Listed::Nothing => {}
                Listed::Contradiction => assumptions.push(Assumption::ListingsDisagree),
                Listed::Instruction(listed) => {
                    instruction = Some(listed.text.clone());
                    if let [frame] = &mut frames[..]
                        && frame.line.is_none()
                        && listed.line.is_some()
                    {
                        frame.file = listed.file.as_deref().map(str::to_owned);
                        frame.line = listed.line;
                        assumptions.push(Assumption::LineFromListing);
                    }
                }
            }
        }

        if is_blank(&frames) && database.meta.has_only_exports() {
            return Err(Unresolved::NotExported { rva, module: build.module().to_owned() });
        }
        if is_blank(&frames) {
            return Err(Unresolved::InUnnamedFunction { rva, function: decoder.unnamed(outermost)? });
        }

        let mut source = None;
        if let (Some(number), SourceFrame { file: Some(path), line: Some(line), .. }) = (innermost.file, &frames[0]) {
            let (_, checksum) = database.file(number)?;
            source = self.excerpt(build, path, *line, checksum);
        }
        at_commit::add_links(build, &mut frames);
        assumptions.extend(at_commit::doubts(build, &frames, source.as_ref()));
        let offset = FunctionOffset(i64::from(rva.0) - i64::from(function.entry.0));
        let symbol = (!symbol.is_empty()).then_some(symbol);
        Ok(Description { symbol, offset, aliases, frames, instruction, source, assumptions })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::symbols::{PublicSymbol, Symbols};

    #[test]
    fn a_function_without_a_name_is_called_after_the_last_that_has_one() {
        let mut symbols = Symbols::default();
        for (address, name) in [(0x10, ""), (0x20, "_f@4"), (0x30, ""), (0x40, ""), (0x50, "_g"), (0x60, "")] {
            let name = symbols.linker_name(name.as_bytes()).unwrap();
            symbols.publics.push(PublicSymbol { address, name, size: 0x10 });
        }
        symbols.boundaries.push(0x70);
        symbols.finish();
        let file = crate::symdb::write(Meta { x86_names: true, ..Meta::default() }, symbols, None).unwrap();
        let database = Database::from_bytes(file).unwrap();
        let decoder = Decoder { database: &database, encoding: encoding_rs::UTF_8 };
        for (rva, expected) in [
            (0x14, "an unnamed function"),
            (0x24, "f"),
            (0x44, "an unnamed function after f"),
            (0x64, "an unnamed function after g"),
        ] {
            assert_eq!(decoder.frames_at(Rva(rva)).unwrap()[0].function, expected);
        }
    }
}
