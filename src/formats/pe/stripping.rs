//! What `strip` and `objcopy` leave in a MinGW binary and in its separate debug file.
//!
//! GNU's tools write a new timestamp and image size into both, so neither tells which link a file is from.

use object::LittleEndian as LE;
use object::pe;
use xxhash_rust::xxh3::Xxh3;

use super::Pe;
use crate::formats::cursor::Cursor;

/// The contents of a `.gnu_debuglink` section.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DebugLink {
    pub file_name: String,
    /// Of the whole debug file.
    pub crc32: u32,
}

impl<'a> Pe<'a> {
    pub(super) fn debug_link(&self) -> Option<DebugLink> {
        // A linker that is told to keep section names short cuts this one to eight bytes.
        let is_link = |section: &&_| matches!(self.section_name(section), b".gnu_debuglink" | b".gnu_deb");
        let contents = self.sections.iter().find(is_link)?.pe_data(self.bytes).ok()?;
        let name = Cursor(contents).c_string();
        let crc32 = Cursor::at(contents, (name.len() + 1).next_multiple_of(4)).ok()?.u32().ok()?;
        Some(DebugLink { file_name: String::from_utf8_lossy(name).into_owned(), crc32 })
    }

    /// `objcopy --only-keep-debug` keeps the header of each section, and the contents only of debug sections.
    /// A packed program has empty code sections too, but never only those.
    pub(super) fn is_debug_only(&self) -> bool {
        let code: Vec<_> =
            self.sections.iter().filter(|section| super::is_code(section.characteristics.get(LE).0)).collect();
        !code.is_empty()
            && code.iter().all(|section| section.size_of_raw_data.get(LE) == 0)
            && !self.coff_table.is_empty()
    }

    /// A hash of the code and data, and of their places, that is the same after stripping, rebasing and signing.
    pub fn stripped_hash(&self) -> String {
        let mut image = self.at_base_zero();
        // The debug directory has offsets in the file, which change when the section table shrinks.
        if let Some(directory) = self.directories.get(pe::IMAGE_DIRECTORY_ENTRY_DEBUG)
            && let Ok((offset, size)) = directory.file_range(&self.sections)
            && let Some(entries) = image.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size as usize))
        {
            entries.fill(0);
        }
        let mut hash = Xxh3::new();
        for section in self.sections.iter() {
            let name = self.section_name(section);
            let is_left_out = [&b".debug"[..], b".zdebug", b".gnu_deb", b".stab", b".rsrc", b".reloc"]
                .iter()
                .any(|prefix| name.starts_with(prefix));
            if !is_left_out {
                hash.update(&section.virtual_address.get(LE).to_le_bytes());
                hash.update(section.pe_data(&image[..]).unwrap_or_default());
            }
        }
        format!("{:032x}", hash.digest128())
    }

    /// A name of more than eight bytes is in the symbol table's strings.
    fn section_name(&self, section: &'a pe::ImageSectionHeader) -> &'a [u8] {
        section.name(self.coff_table.strings()).unwrap_or(section.raw_name())
    }
}
