//! What a binary says about itself: its identity, how it loads, and traces of its link.

use std::mem::offset_of;

use object::LittleEndian as LE;
use object::pe;

use super::stripping::DebugLink;
use super::{Immovable, LinkMode, Pe, Protections, whole_records};
use crate::formats::cursor::Cursor;
use crate::model::address::{Rva, Section, Va};
use crate::model::error::Result;
use crate::model::identity::{DebugId, Machine, file_name};

/// What a binary is for, which decides who chooses its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Exe,
    Dll,
    /// A kernel driver or firmware image. The system chooses where these go.
    Driver,
    /// A .NET assembly with no native code.
    Managed,
}

/// The binary's pointer to its PDB.
#[derive(Clone, Debug)]
pub(crate) struct CodeView {
    pub id: DebugId,
    pub path: String,
}

#[derive(Clone, Debug)]
pub(crate) struct PeFacts {
    pub machine: Machine,
    pub is_64_bit: bool,
    pub role: Role,
    pub timestamp: u32,
    pub base: Va,
    pub image_size: u32,
    pub entry: Rva,
    /// Its major and minor version.
    pub linker: (u8, u8),
    pub subsystem: u16,
    pub stack_reserve: u64,
    /// Only Microsoft's linker writes one, since Visual C++ 5.
    pub has_rich_header: bool,
    pub sections: Vec<Section>,
    pub aslr: bool,
    /// Linked with /FIXED: the loader cannot move it.
    pub fixed: bool,
    pub large_address_aware: bool,
    pub code_view: Option<CodeView>,
    pub has_exports: bool,
    /// The file name in its export table, which stays when the file is renamed.
    pub linked_name: Option<String>,
    /// Built by MinGW's tools, with its debug information inside.
    pub has_dwarf: bool,
    /// It has a COFF symbol table that names functions.
    pub has_symbol_table: bool,
    /// A separate debug file: it has the headers of a binary, and none of the code.
    pub debug_only: bool,
    pub debug_link: Option<DebugLink>,
    /// The DLLs it imports, at once or delayed, in lower case.
    pub imports: Vec<String>,
    /// The DLLs whose addresses are bound into its import table, in lower case.
    pub bound_to: Vec<String>,
    /// The `CompanyName` of its version resource.
    pub company: Option<String>,
    /// Whom its signature names. Nothing is verified.
    pub signer: Option<String>,
    pub version: Option<String>,
    /// The version resource has VS_FF_DEBUG.
    pub marked_debug: bool,
    /// It has VS_FF_DEBUG, and the debug runtime's heap bears that out.
    pub has_static_debug_runtime: bool,
    pub link_mode: LinkMode,
    pub protections: Protections,
    /// Why it must not be rebased.
    pub immovable: Option<Immovable>,
}

impl PeFacts {
    /// Whether it is one of the native hosts that the .NET SDK copies under the name of an assembly, to start that.
    pub fn is_dotnet_launcher(&self) -> bool {
        const HOST_PDBS: [&str; 3] = ["apphost.pdb", "singlefilehost.pdb", "comhost.pdb"];
        self.code_view.as_ref().is_some_and(|code_view| HOST_PDBS.contains(&file_name(&code_view.path)))
    }

    pub fn has_code(&self) -> bool {
        self.sections.iter().any(|section| section.code)
    }

    /// Whether symbols are in the file itself.
    pub fn has_symbols(&self) -> bool {
        self.has_dwarf || self.has_symbol_table
    }

    /// Whether it is immovable, and only linking with /BASE gives it another base.
    pub fn needs_relink(&self) -> bool {
        self.immovable.is_some_and(Immovable::needs_relink)
    }

    /// What in the binary shows a debug build. VS_FF_DEBUG alone does not: many releases set it by mistake.
    pub fn debug_trace(&self) -> Option<String> {
        if let Some(dll) = self.imports.iter().find(|dll| crate::formats::link::is_debug_runtime_dll(dll)) {
            return Some(format!("it imports the debug runtime {dll}"));
        }
        self.has_static_debug_runtime.then(|| "it has VS_FF_DEBUG, and holds the debug runtime's heap".to_owned())
    }

    /// Whether GNU ld wrote it, which makes neither Microsoft's maps nor, normally, PDBs.
    pub fn is_mingw(&self) -> bool {
        // GNU ld writes the version of binutils, or 2.56 in old releases.
        self.has_dwarf || self.debug_link.is_some() || matches!(self.linker, (2, 21..50 | 56))
    }
}

impl Pe<'_> {
    /// Optional tables that cannot be read count as absent, as they do for the loader.
    pub fn facts(&self) -> PeFacts {
        let imports = self.imports();
        let version = self.file_version();
        let marked_debug = version.as_ref().is_some_and(|version| version.marked_debug);
        PeFacts {
            machine: self.machine(),
            is_64_bit: self.is_64_bit,
            role: self.role(),
            company: self.company_name(),
            signer: self.signer(),
            timestamp: self.timestamp,
            base: self.base,
            image_size: self.image_size,
            entry: Rva(self.entry),
            linker: self.linker,
            subsystem: self.subsystem.0,
            stack_reserve: self.stack_reserve,
            has_rich_header: object::read::pe::RichHeaderInfo::parse(self.bytes, self.optional_header as u64).is_some(),
            sections: self.sections(),
            aslr: self.dll_characteristics.contains(pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE) && !self.is_fixed(),
            fixed: self.is_fixed(),
            large_address_aware: self.is_large_address_aware(),
            code_view: self.code_view().ok().flatten(),
            has_exports: self.export_count().is_some_and(|count| count > 0),
            linked_name: self.linked_name(),
            has_dwarf: crate::formats::dwarf::is_present(self.bytes),
            has_symbol_table: self.has_coff_functions(),
            debug_only: self.is_debug_only(),
            debug_link: self.debug_link(),
            imports: imports.all,
            bound_to: imports.bound,
            marked_debug,
            has_static_debug_runtime: marked_debug && self.has_debug_heap(),
            link_mode: self.link_mode(),
            protections: self.protections(),
            version: version.map(|version| version.number),
            immovable: self.immovable(),
        }
    }

    pub(super) fn is_large_address_aware(&self) -> bool {
        self.characteristics.contains(pe::IMAGE_FILE_LARGE_ADDRESS_AWARE)
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.characteristics.contains(pe::IMAGE_FILE_RELOCS_STRIPPED)
    }

    /// Whether it has a .NET header with this flag.
    pub(super) fn has_clr_flag(&self, flag: pe::CorFlags) -> bool {
        // A header must at least reach to the end of its strong-name field.
        const SHORTEST_HEADER: usize = offset_of!(pe::ImageCor20Header, code_manager_table);
        let Ok(Some(header)) = self.directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR) else { return false };
        let flags = u32_at(header, offset_of!(pe::ImageCor20Header, flags));
        header.len() >= SHORTEST_HEADER && flags.is_some_and(|flags| pe::CorFlags(flags).contains(flag))
    }

    pub(super) fn role(&self) -> Role {
        let runs_outside_user_mode = matches!(
            self.subsystem,
            pe::IMAGE_SUBSYSTEM_NATIVE
                | pe::IMAGE_SUBSYSTEM_EFI_APPLICATION
                | pe::IMAGE_SUBSYSTEM_EFI_BOOT_SERVICE_DRIVER
                | pe::IMAGE_SUBSYSTEM_EFI_RUNTIME_DRIVER
                | pe::IMAGE_SUBSYSTEM_EFI_ROM
                | pe::IMAGE_SUBSYSTEM_WINDOWS_BOOT_APPLICATION
        );
        // IL_LIBRARY marks a precompiled assembly.
        if self.has_clr_flag(pe::COMIMAGE_FLAGS_ILONLY) || self.has_clr_flag(pe::COMIMAGE_FLAGS_IL_LIBRARY) {
            Role::Managed
        } else if runs_outside_user_mode {
            Role::Driver
        } else if self.characteristics.contains(pe::IMAGE_FILE_DLL) {
            Role::Dll
        } else {
            Role::Exe
        }
    }

    fn code_view(&self) -> Result<Option<CodeView>> {
        let directory = self.directory(pe::IMAGE_DIRECTORY_ENTRY_DEBUG)?.unwrap_or_default();
        for entry in whole_records::<pe::ImageDebugDirectory>(directory) {
            if entry.typ.get(LE) != pe::IMAGE_DEBUG_TYPE_CODEVIEW {
                continue;
            }
            let (offset, size) = (entry.pointer_to_raw_data.get(LE), entry.size_of_data.get(LE));
            let mut record = Cursor(Cursor::at(self.bytes, offset as usize)?.take(size as usize)?);
            // PDB 7.0 has a GUID and an age. PDB 2.0 has an unused offset, a timestamp and an age.
            let id = match &record.array()? {
                b"RSDS" => DebugId::from_guid(record.array()?, record.u32()?),
                b"NB10" => DebugId::from_signature(record.skip(4)?.u32()?, record.u32()?),
                _ => continue,
            };
            return Ok(Some(CodeView { id, path: String::from_utf8_lossy(record.c_string()).into_owned() }));
        }
        Ok(None)
    }

    fn linked_name(&self) -> Option<String> {
        let directory = self.directory(pe::IMAGE_DIRECTORY_ENTRY_EXPORT).ok()??;
        let name = self.bytes_at(u32_at(directory, offset_of!(pe::ImageExportDirectory, name))?)?;
        Some(String::from_utf8_lossy(Cursor(name).c_string()).into_owned())
    }

    fn export_count(&self) -> Option<u32> {
        let directory = self.directory(pe::IMAGE_DIRECTORY_ENTRY_EXPORT).ok()??;
        u32_at(directory, offset_of!(pe::ImageExportDirectory, number_of_functions))
    }

    pub fn export_names(&self) -> Vec<&[u8]> {
        let Ok(Some(table)) = self.directories.export_table(self.bytes, &self.sections) else { return Vec::new() };
        table.name_iter().filter_map(|(pointer, _)| table.name_from_pointer(pointer).ok()).collect()
    }
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Cursor::at(bytes, offset).ok()?.u32().ok()
}
