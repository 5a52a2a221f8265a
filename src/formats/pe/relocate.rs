//! Moves an image to another base: the relocations, the base and a non-zero checksum change,
//! and nothing else. Whatever is not fully understood is refused before a byte is touched.

use std::mem::offset_of;

use object::pe;
use xxhash_rust::xxh3::Xxh3;

use super::Pe;
use super::error::RelocationError;
use super::fixup::{Fixup, FixupKind};
use crate::formats::cursor::Cursor;
use crate::model::address::{ADDRESS_SPACE_32, ADDRESS_SPACE_64, ALLOCATION_GRANULARITY, Rva, Va};
use crate::model::error::Result;
use crate::model::identity::Machine;

/// 64-bit code sign-extends a 32-bit address, which thus reaches only this far.
const REACH_OF_32_BITS: u64 = 1 << 31;

impl Pe<'_> {
    /// The whole file at another base. The caller has already heeded `PeFacts::immovable`.
    pub fn rebased(&self, base: Va) -> Result<Vec<u8>> {
        if !base.is_usable_base() {
            return Err(RelocationError::NewBaseUnusable { base }.into());
        }
        let end = base.0.saturating_add(self.image_size.into());
        let address_space = if self.is_64_bit { ADDRESS_SPACE_64 } else { ADDRESS_SPACE_32 };
        if end > address_space {
            return Err(RelocationError::PastAddressSpace { base }.into());
        }
        if !self.base.0.is_multiple_of(ALLOCATION_GRANULARITY) {
            return Err(RelocationError::OldBaseMisaligned { base: self.base }.into());
        }
        if self.is_64_bit && end > REACH_OF_32_BITS && !self.is_large_address_aware() {
            return Err(RelocationError::NotLargeAddressAware { base }.into());
        }
        let fixups = self.fixups()?;
        if self.is_64_bit && end > REACH_OF_32_BITS && fixups.iter().any(|fixup| fixup.kind == FixupKind::HighLow) {
            return Err(RelocationError::PastReachOf32Bits { base }.into());
        }

        let mut image = self.bytes.to_vec();
        let delta = base.0.wrapping_sub(self.base.0);
        for fixup in fixups {
            fixup.apply(&mut image, delta)?;
        }
        self.write_base(&mut image, base);
        self.update_checksum(&mut image);
        Ok(image)
    }

    /// A hash of the code and data that neither rebasing, signing nor a new resource changes.
    pub fn code_hash(&self) -> String {
        let image = self.at_base_zero();
        let mut hash = Xxh3::new();
        for section in self.sections.iter().filter(|section| !matches!(section.raw_name(), b".rsrc" | b".reloc")) {
            hash.update(section.pe_data(&image[..]).unwrap_or_default());
        }
        format!("{:016x}", hash.digest())
    }

    /// The file with its addresses as they would be at base 0, which makes it fit for a hash.
    pub(super) fn at_base_zero(&self) -> Vec<u8> {
        let mut image = self.bytes.to_vec();
        let to_base_zero = self.base.0.wrapping_neg();
        for fixup in self.fixups().unwrap_or_default() {
            // A malformed fixup is hashed as it stands; such a file is never rebased.
            fixup.apply(&mut image, to_base_zero).ok();
        }
        image
    }

    /// Every relocation, in the order of the file.
    fn fixups(&self) -> Result<Vec<Fixup>> {
        const BLOCK_HEADER_SIZE: usize = size_of::<pe::ImageBaseRelocation>();
        let table = self.directory(pe::IMAGE_DIRECTORY_ENTRY_BASERELOC)?.unwrap_or_default();
        let mut fixups = Vec::new();
        let mut blocks = Cursor(table);
        // Zeros may pad the table.
        while blocks.0.iter().any(|&byte| byte != 0) {
            let (page, size) = (blocks.u32()?, blocks.u32()? as usize);
            if size < BLOCK_HEADER_SIZE || !size.is_multiple_of(2) {
                return Err(RelocationError::DamagedBlock { page }.into());
            }
            let mut block = Cursor(blocks.take(size - BLOCK_HEADER_SIZE)?);
            while !block.is_empty() {
                // Four bits of type, and twelve of offset in the page.
                let entry = block.u16()?;
                let rva = Rva(page.saturating_add(u32::from(entry & 0xfff)));
                let is_arm = || self.machine() == Machine::Arm;
                let kind = match pe::BaseRelocationType(entry >> 12) {
                    pe::IMAGE_REL_BASED_ABSOLUTE => continue,
                    pe::IMAGE_REL_BASED_HIGH if !self.is_64_bit => FixupKind::High,
                    pe::IMAGE_REL_BASED_LOW if !self.is_64_bit => FixupKind::Low,
                    pe::IMAGE_REL_BASED_HIGHLOW => FixupKind::HighLow,
                    pe::IMAGE_REL_BASED_HIGHADJ if !self.is_64_bit => FixupKind::HighAdj { low: block.u16()? as i16 },
                    pe::IMAGE_REL_BASED_ARM_MOV32 if is_arm() => FixupKind::ArmMov32,
                    pe::IMAGE_REL_BASED_THUMB_MOV32 if is_arm() => FixupKind::ThumbMov32,
                    pe::IMAGE_REL_BASED_DIR64 => FixupKind::Dir64,
                    other => return Err(RelocationError::UnknownType { number: other.0, rva }.into()),
                };
                fixups.push(self.fixup_at(rva, kind, table)?);
            }
        }
        // The order of overlapping relocations would matter, and loaders need not keep it.
        fixups.sort_by_key(|fixup| fixup.offset);
        for [fixup, next] in fixups.array_windows() {
            if fixup.range().end > next.offset {
                return Err(RelocationError::Overlap { offset: fixup.offset }.into());
            }
        }
        Ok(fixups)
    }

    /// Finds a relocation's field in the file. It must lie clear of the headers and the relocation `table`.
    fn fixup_at(&self, rva: Rva, kind: FixupKind, table: &[u8]) -> Result<Fixup> {
        let offset = match self.sections.pe_file_range_at(rva.0) {
            Some((offset, room)) if room as usize >= kind.width() => offset as usize,
            _ => return Err(RelocationError::OutsideFile { rva }.into()),
        };
        let field = Cursor::at(self.bytes, offset)?.take(kind.width())?.as_ptr_range();
        let table = table.as_ptr_range();
        let is_in_table = field.start < table.end && table.start < field.end;
        if is_in_table || offset < self.headers_end {
            return Err(RelocationError::InHeadersOrTable { rva }.into());
        }
        Ok(Fixup { offset, kind })
    }

    fn write_base(&self, image: &mut [u8], base: Va) {
        let header = &mut image[self.optional_header..];
        if self.is_64_bit {
            let offset = offset_of!(pe::ImageOptionalHeader64, image_base);
            header[offset..offset + 8].copy_from_slice(&base.0.to_le_bytes());
        } else {
            let offset = offset_of!(pe::ImageOptionalHeader32, image_base);
            header[offset..offset + 4].copy_from_slice(&(base.0 as u32).to_le_bytes());
        }
    }

    /// A checksum of zero means that there is none, and stays zero.
    fn update_checksum(&self, image: &mut [u8]) {
        // The 64-bit header has it in the same place.
        let offset = self.optional_header + offset_of!(pe::ImageOptionalHeader32, check_sum);
        let field = offset..offset + 4;
        if image[field.clone()] != [0; 4] {
            image[field.clone()].fill(0);
            let sum = checksum(image);
            image[field].copy_from_slice(&sum.to_le_bytes());
        }
    }
}

/// The 16-bit sum with end-around carry of a file whose checksum field is zero, plus its length.
fn checksum(image: &[u8]) -> u32 {
    let (words, odd) = image.as_chunks::<2>();
    let mut sum: u64 = words.iter().map(|&word| u64::from(u16::from_le_bytes(word))).sum();
    sum += odd.first().map_or(0, |&byte| u64::from(byte));
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    (sum as u32).wrapping_add(image.len() as u32)
}
