//! Takes lines from assembly listings, for functions that have none from anywhere else.
//!
//! A listing carries no identity. It is used for a function only if it comes from one of the
//! module's objects, names that function alone, fits into it, and agrees with the binary's code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::Module;
use crate::files;
use crate::formats::listing::{self, Instruction, ListedFunction};
use crate::formats::pe::Pe;
use crate::formats::plain_string;
use crate::model::address::Rva;
use crate::model::error::{InFile, Result};
use crate::model::identity::{file_name, stem};
use crate::model::limits;
use crate::model::symbols::{LooseLine, Symbols};

pub(crate) fn read_listing(path: &Path) -> Result<Vec<ListedFunction>> {
    let bytes = files::read_bytes(path, limits::TEXT_BYTES)?;
    listing::read(&plain_string(&bytes)).in_file(path)
}

impl Module {
    /// Up to `length` bytes of the binary, to hold a listing against. `None` if there is no Windows binary.
    pub fn code_at(&self, start: Rva, length: usize) -> Option<Vec<u8>> {
        let path = &self.pe_file()?.path;
        // A binary that can no longer be read vouches for no listing.
        Some(read_code(path, start, length).unwrap_or_default())
    }
}

fn read_code(path: &Path, start: Rva, length: usize) -> Result<Vec<u8>> {
    let bytes = files::map(path, limits::FILE_BYTES)?;
    let code = Pe::parse(&bytes)?.bytes_at(start.0).unwrap_or_default();
    Ok(code[..length.min(code.len())].to_vec())
}

/// Those of `listings` that are named after one of the module's objects that has no lines.
pub(super) fn wanted_by(module: &Module, listings: &[PathBuf]) -> Vec<PathBuf> {
    if listings.is_empty() {
        return Vec::new();
    }
    let mut has_lines: FxHashMap<String, bool> = FxHashMap::default();
    if let Some(map) = module.map() {
        for (name, lines) in &map.objects {
            *has_lines.entry(object_key(name)).or_default() |= lines;
        }
    }
    if let Some(pdb) = module.pdb() {
        for object in &pdb.objects {
            *has_lines.entry(object_key(&object.name)).or_default() |= object.has_lines;
        }
    }
    let is_wanted = |path: &&PathBuf| has_lines.get(&object_key(&files::name_of(path))) == Some(&false);
    listings.iter().filter(is_wanted).cloned().collect()
}

/// What an object and its listing have in common: `view` for `ui:View.obj`, `C:\out\View.obj` and `View.cod`.
fn object_key(name: &str) -> String {
    let after_library = name.rsplit(':').next().unwrap_or(name);
    stem(file_name(after_library)).to_lowercase()
}

/// Adds the listings' lines to symbols that are still being gathered. Returns whether there were any.
pub(super) fn add_lines(listings: &[PathBuf], pe: Option<&Pe<'_>>, symbols: &mut Symbols) -> Result<bool> {
    if listings.is_empty() {
        return Ok(false);
    }
    let fitting = fitting_functions(listings, pe, symbols);
    let mut source_files = FxHashMap::default();
    for (entry, versions) in &fitting {
        // Debug and release listings of one source can lie side by side. If both fit, they must agree.
        let [function, others @ ..] = &versions[..] else { continue };
        if !others.iter().all(|other| have_same_lines(function, other)) {
            continue;
        }
        for instruction in &function.instructions {
            let Some(line) = instruction.line else { continue };
            // An excerpt of a listing may not name its source.
            let mut file = None;
            if let Some(path) = &instruction.file {
                if !source_files.contains_key(path) {
                    source_files.insert(path, symbols.add_file(path.as_bytes(), &[])?);
                }
                file = Some(source_files[path]);
            }
            symbols.listing_lines.push(LooseLine { address: entry + instruction.offset, file, line });
        }
    }
    Ok(!symbols.listing_lines.is_empty())
}

/// For the address of each function, the listed functions that can be it.
fn fitting_functions(
    listings: &[PathBuf],
    pe: Option<&Pe<'_>>,
    symbols: &Symbols,
) -> BTreeMap<u32, Vec<ListedFunction>> {
    let addresses = unique_addresses(symbols);
    let mut starts: Vec<u32> = symbols.publics.iter().map(|public| public.address).collect();
    starts.sort_unstable();

    let mut fitting: BTreeMap<u32, Vec<ListedFunction>> = BTreeMap::new();
    for function in listings.iter().filter_map(|path| read_listing(path).ok()).flatten() {
        let Some(&entry) = addresses.get(function.name.as_bytes()) else { continue };
        let next_start = starts.get(starts.partition_point(|&start| start <= entry)).copied().unwrap_or(u32::MAX);
        let code = pe.and_then(|pe| pe.bytes_at(entry));
        let fits = function.instructions.iter().all(|instruction| instruction.offset < next_start - entry);
        if fits && code.is_none_or(|code| function.agrees_with(code)) {
            fitting.entry(entry).or_default().push(function);
        }
    }
    fitting
}

/// The address of each name that has only one. Static functions of different objects can share a name.
fn unique_addresses(symbols: &Symbols) -> FxHashMap<&[u8], u32> {
    let mut addresses = FxHashMap::default();
    let mut shared = Vec::new();
    for public in &symbols.publics {
        let name = symbols.text(public.name);
        if *addresses.entry(name).or_insert(public.address) != public.address {
            shared.push(name);
        }
    }
    for name in shared {
        addresses.remove(name);
    }
    addresses
}

fn have_same_lines(a: &ListedFunction, b: &ListedFunction) -> bool {
    let place = |instruction: &Instruction| (instruction.offset, instruction.line);
    a.instructions.iter().map(place).eq(b.instructions.iter().map(place))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_and_its_listing_have_one_key() {
        for name in ["View.obj", "ui:View.obj", r"C:\out\View.obj", "out/view.o", "VIEW.COD"] {
            assert_eq!(object_key(name), "view", "{name}");
        }
    }
}
