//! The exception directory: where functions start and end, and how their frames are undone.

use std::ops::Range;

use object::LittleEndian as LE;
use object::pe;

use super::{Pe, whole_records};
use crate::formats::cursor::Cursor;
use crate::formats::unwind::arm64::{self, EpiloguePlace};
use crate::formats::unwind::{ARM64_CODES, ARM64_PACKED, Epilogue, Scheme, UnwindTable, X64_NO_CODES, bits, x64};
use crate::model::address::Va;
use crate::model::identity::Machine;
use crate::model::symbols::Extent;

/// The loader gives up on longer chains too.
const LONGEST_CHAIN: usize = 32;
/// In an x64 `UNWIND_INFO`: the entry of the function that this code is a part of follows the codes.
const UNW_FLAG_CHAININFO: u8 = 4;
/// In the address of an `UNWIND_INFO`: it is the address of another table entry instead.
const RUNTIME_FUNCTION_INDIRECT: u32 = 1;
/// Marks the address of a function as that of Thumb code.
const THUMB_BIT: u32 = 1;

/// The program for ARM64 code in an x64 table. It announces a code and has none, so no reader makes
/// a rule of it; and as the code now has an entry, it is not taken for an x64 leaf.
const X64_NO_RULE: [u8; 2] = [0, 1];
/// Where the hybrid metadata has the address and length of its code map, and of its ARM64 unwind table.
const CHPE_CODE_MAP: usize = 4;
const CHPE_EXTRA_RFE_TABLE: usize = 64;
/// The low bits of a code map's start say what kind of code it is.
const CHPE_RANGE_TYPE_MASK: u32 = 3;
const CHPE_RANGE_AMD64: u32 = 2;

/// What an x64 `UNWIND_INFO` and those that it is chained to come to.
struct X64Chain {
    /// The start of the last function in the chain. `None` if nothing is chained.
    owner: Option<u32>,
}

/// The unwind data of one ARM or ARM64 function.
struct ArmFunction {
    /// In units of the shortest instruction.
    length: u32,
    program: Vec<u8>,
    epilogues: Vec<Epilogue>,
}

impl Pe<'_> {
    /// The code that the unwind table has entries for. Those that cannot be read are left out.
    pub fn extents(&self) -> Vec<Extent> {
        match (self.machine_code, self.exception_directory()) {
            (pe::IMAGE_FILE_MACHINE_AMD64, Some(directory)) => self.x64_extents(whole_records(directory)),
            (pe::IMAGE_FILE_MACHINE_ARM64 | pe::IMAGE_FILE_MACHINE_ARMNT, Some(directory)) => {
                self.arm_extents(whole_records(directory))
            }
            _ => Vec::new(),
        }
    }

    /// Entries that cannot be read are left out. `None` unless this is x64 or ARM64.
    pub fn unwind_table(&self) -> Option<UnwindTable> {
        let directory = self.exception_directory()?;
        match self.machine_code {
            pe::IMAGE_FILE_MACHINE_AMD64 => Some(self.x64_table(whole_records(directory))),
            pe::IMAGE_FILE_MACHINE_ARM64 => Some(self.arm64_table(whole_records(directory))),
            _ => None,
        }
    }

    /// `None` if it is damaged, and empty if there is none.
    fn exception_directory(&self) -> Option<&[u8]> {
        Some(self.directory(pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION).ok()?.unwrap_or_default())
    }

    /// Calls `visit` with the extent and the program of each entry that can be read.
    fn for_each_x64_entry(&self, entries: &[pe::ImageRuntimeFunctionEntry], mut visit: impl FnMut(Extent, &[u8])) {
        let mut program = Vec::new();
        for entry in entries {
            let (start, end) = (entry.begin_address.get(LE), entry.end_address.get(LE));
            if start < end
                && let Some(chain) = self.x64_chain(entry.unwind_info_address_or_data.get(LE), &mut program)
            {
                visit(Extent { start, end, owner: chain.owner.unwrap_or(start) }, &program);
            }
        }
    }

    fn x64_extents(&self, entries: &[pe::ImageRuntimeFunctionEntry]) -> Vec<Extent> {
        let mut extents = Vec::with_capacity(entries.len());
        self.for_each_x64_entry(entries, |extent, _| extents.push(extent));
        // An ARM64EC binary calls itself x64, but its exception directory has only the x64 code.
        if let Some((rva, size)) = self.hybrid_table(CHPE_EXTRA_RFE_TABLE)
            && let Some(entries) = self.array_at::<u8>(rva, size)
        {
            extents.extend(self.arm_extents(whole_records(entries)));
            extents.sort_by_key(|extent| extent.start);
        }
        extents
    }

    fn x64_table(&self, entries: &[pe::ImageRuntimeFunctionEntry]) -> UnwindTable {
        let mut builder = x64::TableBuilder::new();
        let mut searched_to = 0;
        self.for_each_x64_entry(entries, |Extent { start, end, .. }, program| {
            // Entries that overlap are damage, and must not have the same code searched again and again.
            let code = self.bytes_at(start).filter(|_| start >= searched_to).unwrap_or_default();
            searched_to = searched_to.max(end);
            builder.add_function(start..end, program, code.get(..(end - start) as usize).unwrap_or(code));
        });
        let mut table = builder.table;
        if let Some((rva, count)) = self.hybrid_table(CHPE_CODE_MAP) {
            for range in self.array_at::<[object::U32<LE>; 2]>(rva, count).unwrap_or_default() {
                let [start_and_type, length] = range.map(|field| field.get(LE));
                if start_and_type & CHPE_RANGE_TYPE_MASK != CHPE_RANGE_AMD64 {
                    let start = start_and_type & !CHPE_RANGE_TYPE_MASK;
                    table.add(start..start.saturating_add(length), &X64_NO_RULE);
                }
            }
        }
        table
    }

    /// The address and length that the hybrid metadata has at `offset`.
    fn hybrid_table(&self, offset: usize) -> Option<(u32, u32)> {
        let mut fields = Cursor::at(self.hybrid_metadata()?, offset).ok()?;
        Some((fields.u32().ok()?, fields.u32().ok()?))
    }

    /// The bytes from the start of the metadata that a binary with ARM64EC code has.
    fn hybrid_metadata(&self) -> Option<&[u8]> {
        let directory = self.directories.get(pe::IMAGE_DIRECTORY_ENTRY_LOAD_CONFIG)?;
        let config = self.bytes_at(directory.virtual_address.get(LE))?;
        // Older linkers write a shorter structure, and its first field is its size.
        let config = config.get(..Cursor(config).u32().ok()? as usize)?;
        let field = std::mem::offset_of!(pe::ImageLoadConfigDirectory64, chpe_metadata_pointer);
        let pointer = Cursor::at(config, field).ok()?.u64().ok().filter(|&pointer| pointer != 0)?;
        self.bytes_at(Va(pointer).within(self.base, self.image_size)?.0)
    }

    /// Joins the codes of the `UNWIND_INFO` at `info` and of those that it is chained to into `program`.
    fn x64_chain(&self, mut info: u32, program: &mut Vec<u8>) -> Option<X64Chain> {
        program.clear();
        let mut owner = None;
        for _ in 0..LONGEST_CHAIN {
            let mut record = Cursor(self.bytes_at(info & !RUNTIME_FUNCTION_INDIRECT)?);
            if info & RUNTIME_FUNCTION_INDIRECT != 0 {
                // This code has no prologue, and that of the other entry has run in full.
                program.extend(X64_NO_CODES);
            } else {
                let [version_and_flags, _size_of_prolog, count_of_codes, frame] = record.array().ok()?;
                program.extend([frame, count_of_codes]);
                program.extend(record.take(usize::from(count_of_codes) * 2).ok()?);
                let flags = version_and_flags >> 3;
                if flags & UNW_FLAG_CHAININFO == 0 {
                    return Some(X64Chain { owner });
                }
                // The codes are padded to an even number.
                record.skip(usize::from(count_of_codes % 2) * 2).ok()?;
            }
            let (chained, _) = object::from_bytes::<pe::ImageRuntimeFunctionEntry>(record.0).ok()?;
            owner = Some(chained.begin_address.get(LE));
            info = chained.unwind_info_address_or_data.get(LE);
        }
        None
    }

    /// The entries of 32-bit ARM have the same shape, but only their extents are used.
    fn arm_functions(
        &self,
        entries: &[pe::ImageArm64RuntimeFunctionEntry],
    ) -> impl Iterator<Item = (Range<u32>, ArmFunction)> {
        let instruction_size = if self.machine() == Machine::Arm { 2 } else { 4 };
        entries.iter().filter_map(move |entry| {
            let function = self.arm_function(entry.unwind_data.get(LE))?;
            let start = entry.begin_address.get(LE) & !THUMB_BIT;
            Some((start..start.saturating_add(function.length * instruction_size), function))
        })
    }

    fn arm_extents(&self, entries: &[pe::ImageArm64RuntimeFunctionEntry]) -> Vec<Extent> {
        self.arm_functions(entries).map(|(Range { start, end }, _)| Extent { start, end, owner: start }).collect()
    }

    fn arm64_table(&self, entries: &[pe::ImageArm64RuntimeFunctionEntry]) -> UnwindTable {
        let mut table = UnwindTable::new(Scheme::Arm64);
        for (code, function) in self.arm_functions(entries) {
            table.add_function(code, &function.epilogues, |offset| arm64::program_from(&function.program, offset));
        }
        table
    }

    /// `unwind_data` is either packed unwind data or the address of an .xdata record.
    fn arm_function(&self, unwind_data: u32) -> Option<ArmFunction> {
        let is_packed = bits(unwind_data, 0..2) != 0;
        if is_packed {
            let program = [&[ARM64_PACKED], &unwind_data.to_le_bytes()[..]].concat();
            let length = bits(unwind_data, 2..13);
            let epilogues = arm64::epilogue(&program, EpiloguePlace::EndsAt(length * 4)).into_iter().collect();
            return Some(ArmFunction { length, program, epilogues });
        }
        let mut record = Cursor(self.bytes_at(unwind_data)?);
        let header = record.u32().ok()?;
        if self.machine() == Machine::Arm64 {
            return arm64_function(header, record);
        }
        Some(ArmFunction { length: bits(header, 0..18), program: vec![ARM64_CODES], epilogues: Vec::new() })
    }
}

/// Reads an .xdata record, given its first word and the rest.
fn arm64_function(header: u32, mut rest: Cursor<'_>) -> Option<ArmFunction> {
    /// Many functions can share a record, so a damaged one must not be costly.
    const MOST_EPILOGUES: usize = 256;
    let length = bits(header, 0..18);
    let (mut epilog_count, mut code_words) = (bits(header, 22..27), bits(header, 27..32));
    if epilog_count == 0 && code_words == 0 {
        let extension = rest.u32().ok()?;
        (epilog_count, code_words) = (bits(extension, 0..16), bits(extension, 16..24));
    }
    // Each epilogue's place, and the index of its first code.
    let mut scopes = Vec::new();
    // With the E bit, the header describes the only epilogue, and no list of them follows.
    if bits(header, 21..22) == 1 {
        scopes.push((EpiloguePlace::EndsAt(length * 4), epilog_count));
    } else {
        for &word in rest.take(epilog_count as usize * 4).ok()?.as_chunks().0.iter().take(MOST_EPILOGUES) {
            let scope = u32::from_le_bytes(word);
            scopes.push((EpiloguePlace::StartsAt(bits(scope, 0..18) * 4), bits(scope, 22..32)));
        }
    }
    let codes = rest.take(code_words as usize * 4).ok()?;
    let program_at = |index: u32| [&[ARM64_CODES], codes.get(index as usize..).unwrap_or_default()].concat();
    let epilogues = scopes.into_iter().filter_map(|(place, index)| arm64::epilogue(&program_at(index), place));
    Some(ArmFunction { length, program: program_at(0), epilogues: epilogues.collect() })
}
