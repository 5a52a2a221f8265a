//! What a PDB says about its link. None of this reads the bulk of the file.

use super::codeview::{DEBUG_S_LINES, S_BUILDINFO, S_ENVBLOCK};
use super::compiler::CompileRecord;
use super::dbi::Compiland;
use super::items::Items;
use super::lines::{Files, LINES_HEADER_BYTES};
use super::records::{records, subsections};
use super::{INFO_STREAM, Pdb};
use crate::formats::cursor::Cursor;
use crate::model::address::Section;
use crate::model::error::Result;
use crate::model::identity::{DebugId, Machine};

/// An object file that contributed code.
#[derive(Clone, Debug)]
pub(crate) struct PdbObject {
    pub name: String,
    /// The library it came from, if any.
    pub library: Option<String>,
    pub has_lines: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct PdbFacts {
    pub id: DebugId,
    /// Tools that add to a PDB raise its age but not the DBI stream's. A DBI age of 0 says nothing,
    /// so every age up to the file's own then matches.
    other_ids: Vec<DebugId>,
    /// Its signature, which link.exe takes from the clock when it creates the file. `None` once a later
    /// link has written to the file, since that leaves the signature as it was.
    pub only_link_time: Option<u32>,
    pub machine: Machine,
    pub linker: Option<(u8, u8)>,
    pub sections: Vec<Section>,
    pub incremental: bool,
    pub stripped: bool,
    pub fastlink: bool,
    pub link_command: Option<String>,
    pub objects: Vec<PdbObject>,
}

impl PdbFacts {
    pub fn matches(&self, binary: &DebugId) -> bool {
        self.id == *binary || self.other_ids.contains(binary)
    }
}

/// The version of the info stream that Visual C++ 7 brought in, together with GUIDs.
const PDB_IMPV_VC70: u32 = 20_000_404;
/// The feature code of a PDB that was linked with /DEBUG:FASTLINK.
const FEATURE_MINIMAL_DEBUG_INFO: &[u8] = b"MINI";
/// The info stream ends with at most this many feature codes.
const MOST_FEATURE_CODES: usize = 4;
/// Bounds [`PdbFacts::other_ids`], which a damaged age would make huge.
const MOST_AGES: u32 = 1024;

/// The value of `cmd` among an S_ENVBLOCK's pairs.
fn command_in(mut block: Cursor<'_>) -> Option<&[u8]> {
    block.skip(1).ok()?; // Flags.
    while !block.is_empty() {
        let key = block.c_string();
        let value = block.c_string();
        if key == b"cmd" {
            return Some(value);
        }
    }
    None
}

/// Rust's standard library is compiled as if it lay under `/rustc`, and its dependencies under `/rust/`.
fn is_in_rust_std(path: &[u8]) -> bool {
    matches!(path, [b'/' | b'\\', b'r', b'u', b's', b't', b'c' | b'/' | b'\\', ..])
}

impl Pdb {
    pub fn facts(&self) -> Result<PdbFacts> {
        let stream = self.stream(INFO_STREAM)?;
        let info = stream.as_deref().unwrap_or_default();
        let mut fields = Cursor(info);
        let version = fields.u32()?;
        let signature = fields.u32()?;
        let age = fields.u32()?;
        let guid = if version < PDB_IMPV_VC70 { None } else { Some(fields.array()?) };
        let id_with_age = |age| match guid {
            Some(guid) => DebugId::from_guid(guid, age),
            None => DebugId::from_signature(signature, age),
        };
        let mut feature_codes = info.rchunks_exact(4).take(MOST_FEATURE_CODES);
        Ok(PdbFacts {
            id: id_with_age(self.header.age.unwrap_or(age)),
            other_ids: match self.header.age {
                Some(_) => Vec::new(),
                None => (1..age.min(MOST_AGES)).map(id_with_age).collect(),
            },
            only_link_time: (self.header.age.unwrap_or(age) == 1).then_some(signature),
            machine: self.machine()?,
            linker: self.header.linker_version(),
            sections: self.sections.clone(),
            incremental: self.header.is_incremental(),
            stripped: self.header.is_stripped(),
            fastlink: feature_codes.any(|code| code == FEATURE_MINIMAL_DEBUG_INFO),
            link_command: self.link_command()?,
            objects: self.compilands_with_code().map(|compiland| self.object(compiland)).collect::<Result<_>>()?,
        })
    }

    /// Old linkers leave the header's field 0.
    fn machine(&self) -> Result<Machine> {
        if self.header.machine != 0 {
            return Ok(Machine::from_coff(self.header.machine));
        }
        // The linker's own record comes last, and serves if no object has debug information.
        for compiland in self.compilands_with_code().chain(self.compilands.last()) {
            if let Some(stream) = self.stream(compiland.stream)?
                && let Some(record) = CompileRecord::find(compiland.parts(&stream)?.symbols)
                && let Some(machine) = record.machine()
            {
                return Ok(machine);
            }
        }
        Ok(if self.header.has_fpo_table() { Machine::X86 } else { Machine::Other })
    }

    pub(super) fn is_before_vc7(&self) -> Result<bool> {
        let stream = self.stream(INFO_STREAM)?;
        let version = Cursor(stream.as_deref().unwrap_or_default()).u32()?;
        Ok(version < PDB_IMPV_VC70)
    }

    fn link_command(&self) -> Result<Option<String>> {
        let Some(linker) = self.compilands.iter().rfind(|compiland| compiland.name == "* Linker *") else {
            return Ok(None);
        };
        let Some(stream) = self.stream(linker.stream)? else { return Ok(None) };
        let block = records(linker.parts(&stream)?.symbols).flatten().find(|record| record.kind == S_ENVBLOCK);
        let command = block.and_then(|block| command_in(block.fields));
        Ok(command.map(|command| String::from_utf8_lossy(command).into_owned()))
    }

    /// All compilands, if the PDB does not say which of them contributed code.
    fn compilands_with_code(&self) -> impl Iterator<Item = &Compiland> {
        let mut has_code = vec![self.contributions.is_empty(); self.compilands.len()];
        for contribution in &self.contributions {
            if let Some(has_code) = has_code.get_mut(usize::from(contribution.compiland)) {
                *has_code = true;
            }
        }
        self.compilands.iter().zip(has_code).filter_map(|(compiland, has_code)| has_code.then_some(compiland))
    }

    fn object(&self, compiland: &Compiland) -> Result<PdbObject> {
        let in_library = !compiland.library.is_empty() && !compiland.library.eq_ignore_ascii_case(&compiland.name);
        let mut has_lines = compiland.lines_size > 0 || compiland.c13_lines_size > 0;
        if has_lines && !in_library && compiland.name.ends_with(".rcgu.o") {
            has_lines = self.has_lines_outside_rust_std(compiland)?;
        }
        Ok(PdbObject {
            name: compiland.name.clone(),
            library: in_library.then(|| compiland.library.clone()),
            has_lines,
        })
    }

    /// Link-time optimisation merges Rust's standard library, with its lines, into the crate's object.
    fn has_lines_outside_rust_std(&self, compiland: &Compiland) -> Result<bool> {
        let Some(stream) = self.stream(compiland.stream)? else { return Ok(false) };
        let strings = self.string_table()?;
        if !strings.is_present() {
            return Ok(false);
        }
        let parts = compiland.parts(&stream)?;
        let files = Files::new(&parts, strings.text())?;
        for table in subsections(parts.subsections, DEBUG_S_LINES) {
            if let Ok(first_file) = table?.skip(LINES_HEADER_BYTES)?.u32()
                && !is_in_rust_std(files.entry(first_file)?.path)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The compiler's arguments for each of `PdbFacts::objects`, where they were recorded.
    pub fn compile_commands(&self) -> Result<Vec<Option<String>>> {
        let items = Items::new(self);
        self.compilands_with_code().map(|compiland| self.compile_command(compiland, &items)).collect()
    }

    fn compile_command(&self, compiland: &Compiland, items: &Items<'_>) -> Result<Option<String>> {
        let Some(stream) = self.stream(compiland.stream)? else { return Ok(None) };
        for mut record in records(compiland.parts(&stream)?.symbols).flatten() {
            let command = match record.kind {
                S_BUILDINFO => match record.fields.u32() {
                    Ok(id) => items.compile_command(id),
                    Err(_) => None,
                },
                S_ENVBLOCK => command_in(record.fields).map(<[u8]>::to_vec),
                _ => None,
            };
            if let Some(command) = command {
                return Ok(Some(String::from_utf8_lossy(&command).into_owned()));
            }
        }
        Ok(None)
    }
}
