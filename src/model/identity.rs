//! What tells one build of a module from another.
//!
//! Nothing here depends on the base address or on a signature, so a build stays the same build
//! when it is rebased or signed.

use std::fmt;

use object::pe;
use serde::{Deserialize, Serialize};

use crate::model::address::{Rva, hex_digits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Machine {
    X86,
    X64,
    Arm,
    Arm64,
    #[serde(other)]
    Other,
}

impl Machine {
    /// From its name as it is shown, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::X86, Self::X64, Self::Arm, Self::Arm64, Self::Other];
        all.into_iter().find(|machine| machine.to_string().eq_ignore_ascii_case(name))
    }

    /// From the `Machine` field of a PE header or a PDB.
    pub fn from_coff(code: u16) -> Self {
        match pe::Machine(code) {
            pe::IMAGE_FILE_MACHINE_I386 => Self::X86,
            pe::IMAGE_FILE_MACHINE_AMD64 => Self::X64,
            pe::IMAGE_FILE_MACHINE_ARM | pe::IMAGE_FILE_MACHINE_THUMB | pe::IMAGE_FILE_MACHINE_ARMNT => Self::Arm,
            pe::IMAGE_FILE_MACHINE_ARM64 | pe::IMAGE_FILE_MACHINE_ARM64EC | pe::IMAGE_FILE_MACHINE_ARM64X => {
                Self::Arm64
            }
            _ => Self::Other,
        }
    }

    pub fn is_64_bit(self) -> bool {
        matches!(self, Self::X64 | Self::Arm64)
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::X86 => "x86",
            Self::X64 => "x64",
            Self::Arm => "arm",
            Self::Arm64 => "arm64",
            Self::Other => "other",
        })
    }
}

const GUID_DIGITS: usize = 32;

/// The id that ties a binary to its debug information, in upper-case hexadecimal: a PDB's GUID
/// (or older 32-bit signature) followed by its age, or an ELF build id.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct DebugId(String);

impl DebugId {
    /// `guid` is in file order, where its first three fields are little-endian.
    pub fn from_guid(guid: [u8; 16], age: u32) -> Self {
        let id = debugid::DebugId::from_guid_age(&guid, age).expect("a GUID has 16 bytes");
        Self::from_hex(&id.breakpad().to_string())
    }

    pub fn from_signature(signature: u32, age: u32) -> Self {
        Self::from_hex(&debugid::DebugId::from_pdb20(signature, age).breakpad().to_string())
    }

    pub fn from_build_id(bytes: &[u8]) -> Self {
        Self(bytes.iter().map(|byte| format!("{byte:02X}")).collect())
    }

    pub fn from_hex(digits: &str) -> Self {
        Self(digits.to_ascii_uppercase())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The id by which Breakpad knows an ELF build: the first 16 bytes of the build id taken for a
    /// GUID, and an age of 0. An id with an odd count of digits is no build id, and stays as it is.
    pub fn elf_module_id(&self) -> Self {
        if !self.0.len().is_multiple_of(2) {
            return self.clone();
        }
        let mut guid = [0; 16];
        for (byte, digits) in guid.iter_mut().zip(self.0.as_bytes().chunks(2)) {
            *byte = hex_digits(digits).unwrap_or(0) as u8;
        }
        Self::from_guid(guid, 0)
    }

    /// Whether it is a GUID with an age of 0, as [`Self::elf_module_id`] gives.
    pub fn may_be_elf_module_id(&self) -> bool {
        self.0.len() == GUID_DIGITS + 1 && self.0.ends_with('0')
    }

    /// Whether they are equal, or one is a build id and the other what Breakpad keeps of it.
    pub fn is_same_build(&self, other: &Self) -> bool {
        self == other || self.elf_module_id() == *other || *self == other.elf_module_id()
    }

    /// As symbol servers and Breakpad spell it: the age is in lower case.
    pub fn server_key(&self) -> String {
        const SIGNATURE_DIGITS: usize = 8;
        let id_digits = if self.0.len() > GUID_DIGITS { GUID_DIGITS } else { SIGNATURE_DIGITS };
        let (id, age) = self.0.split_at_checked(id_digits).unwrap_or((&self.0, ""));
        format!("{id}{}", age.to_ascii_lowercase())
    }
}

impl fmt::Display for DebugId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Platform {
    #[default]
    Windows,
    Linux,
}

/// The XXH3-64 of no bytes. The first release gave it to every debug file without a build id.
const HASH_OF_NO_CODE: &str = "2d06800538d394c2";

/// Everything known about which build this is. A map or PDB on its own gives only part of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// The file name. It has no extension where a lone map or PDB gives no hint of one.
    pub name: String,
    pub platform: Platform,
    pub machine: Option<Machine>,
    pub timestamp: Option<u32>,
    pub image_size: Option<u32>,
    pub debug_id: Option<DebugId>,
    /// A hash of the code, for a binary with no debug id.
    pub code_hash: Option<String>,
    /// A hash of the map's symbols and their relative addresses.
    pub map_hash: Option<String>,
    /// Where the last code section ends.
    pub code_end: Option<Rva>,
}

impl Identity {
    /// Whether the strongest evidence that both sides have says that they are one build.
    pub fn same_build(&self, other: &Self) -> bool {
        /// `None` unless both sides have a value.
        fn agree<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> Option<bool> {
            Some(a.as_ref()? == b.as_ref()?)
        }
        let timestamp = agree(&self.timestamp, &other.timestamp);
        if timestamp == Some(false) || agree(&self.machine, &other.machine) == Some(false) {
            return false;
        }
        let by_id = self.debug_id.as_ref().zip(other.debug_id.as_ref()).map(|(a, b)| a.is_same_build(b));
        let by_code = agree(&self.code_hash, &other.code_hash)
            .map(|same| same && self.code_hash.as_deref() != Some(HASH_OF_NO_CODE));
        let by_contents = by_id.or(by_code).or(agree(&self.map_hash, &other.map_hash));
        if let Some(same) = by_contents {
            return same;
        }
        // Two copies of one binary would both have had a debug id, or both a code hash.
        let two_binaries = self.image_size.is_some() && other.image_size.is_some();
        let same_second = timestamp == Some(true) || self.is_old_pdb_of(other) || other.is_old_pdb_of(self);
        !two_binaries && same_second && agree(&self.code_end, &other.code_end) == Some(true)
    }

    /// Before Visual C++ 7, the id of a new PDB was the timestamp of its link, with an age of 1.
    fn is_old_pdb_of(&self, link: &Self) -> bool {
        let Some(timestamp) = link.timestamp else { return false };
        self.debug_id == Some(DebugId::from_signature(timestamp, 1))
            && stem(&self.name).eq_ignore_ascii_case(stem(&link.name))
    }

    /// Whether a crash report that says `name` can mean this module. Reports and lone maps may
    /// both leave out the extension.
    pub fn answers_to(&self, name: &str) -> bool {
        let name = file_name(name);
        match self.platform {
            Platform::Linux => self.name == name || is_version_of(&self.name, name) || is_version_of(name, &self.name),
            Platform::Windows => {
                let (ours, theirs) = (self.name.to_lowercase(), name.to_lowercase());
                // A lone map shows that it is a library's, but not whether a .dll, .ocx or .pyd.
                let guessed = self.image_size.is_none() && ours.ends_with(".dll") && !theirs.ends_with(".exe");
                ours == theirs
                    || stem(&ours) == theirs
                    || ours == stem(&theirs)
                    || (guessed && stem(&ours) == stem(&theirs))
            }
        }
    }
}

/// Whether a module's name in a report can be one that a debugger has respelt.
pub(crate) fn may_be_debugger_spelling(name: &str) -> bool {
    name.contains('_') && !name.contains('.')
}

/// Whether WinDbg can call the module in this file `spelt`. It drops the extension and writes `_` for
/// each mark. To a name that another module has taken, it adds the extension or the load base.
pub(crate) fn is_debugger_spelling(spelt: &str, file: &str) -> bool {
    if !may_be_debugger_spelling(spelt) {
        return false;
    }
    let (spelt, file) = (spelt.to_lowercase(), file.to_lowercase());
    let spells = |spelt: &str, name: &str| {
        let is_same = |(theirs, ours): (char, char)| theirs == ours || theirs == '_' && !ours.is_ascii_alphanumeric();
        spelt.chars().count() == name.chars().count() && spelt.chars().zip(name.chars()).all(is_same)
    };
    // Windows loads modules at multiples of 0x10000.
    let is_base =
        |digits: &str| digits.len() > 4 && digits.ends_with("0000") && u64::from_str_radix(digits, 16).is_ok();
    spells(&spelt, stem(&file))
        || spells(&spelt, &file)
        || spelt.rsplit_once('_').is_some_and(|(name, base)| is_base(base) && spells(name, stem(&file)))
}

/// `libz.so.1.3` is a version of `libz.so.1` and of `libz.so`.
fn is_version_of(long: &str, short: &str) -> bool {
    short.contains(".so")
        && long
            .strip_prefix(short)
            .is_some_and(|rest| rest.starts_with('.') && rest.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit()))
}

/// The last part of a path written on any system.
pub(crate) fn file_name(path: &str) -> &str {
    super::package_path::without_package(path.rsplit(['/', '\\']).next().unwrap_or(path))
}

/// A file name without its last extension.
pub(crate) fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers are those of the PE specification's table of machine types.
    #[test]
    fn machines_are_known_by_number_and_by_name() {
        for (code, name) in [
            (0x14c, "x86"),
            (0x8664, "X64"),
            (0x1c0, "arm"),
            (0x1c2, "arm"),
            (0x1c4, "arm"),
            (0xaa64, "ARM64"),
            (0xa641, "arm64"),
            (0xa64e, "arm64"),
            (0x200, "other"),
        ] {
            assert_eq!(Some(Machine::from_coff(code)), Machine::named(name), "{code:#x}");
        }
        assert_eq!(Machine::named("mips"), None);
    }

    #[test]
    fn debug_ids_are_spelt_as_symbol_servers_spell_them() {
        // {00112233-4455-6677-8899-AABBCCDDEEFF}
        let guid = *b"\x33\x22\x11\x00\x55\x44\x77\x66\x88\x99\xaa\xbb\xcc\xdd\xee\xff";
        for (id, shown, key) in [
            (
                DebugId::from_guid(guid, 0x1a),
                "00112233445566778899AABBCCDDEEFF1A",
                "00112233445566778899AABBCCDDEEFF1a",
            ),
            (DebugId::from_guid(guid, 0), "00112233445566778899AABBCCDDEEFF0", "00112233445566778899AABBCCDDEEFF0"),
            (DebugId::from_signature(0xabc, 0xb), "00000ABCB", "00000ABCb"),
            (DebugId::from_build_id(&[0x0a, 0xff]), "0AFF", "0AFF"),
        ] {
            assert_eq!(serde_json::to_value(&id).unwrap(), shown);
            assert_eq!(id.server_key(), key);
        }
    }

    #[test]
    fn the_strongest_shared_evidence_decides_the_build() {
        let map = Identity { timestamp: Some(1), code_end: Some(Rva(0x2000)), ..Identity::default() };
        let binary = Identity { image_size: Some(0x5000), machine: Some(Machine::X86), ..map.clone() };
        let with_id = |id| Identity { debug_id: Some(DebugId::from_hex(id)), ..binary.clone() };
        let with_hash = |hash: &str| Identity { code_hash: Some(hash.into()), ..binary.clone() };
        let with_map = |hash: &str, rest: &Identity| Identity { map_hash: Some(hash.into()), ..rest.clone() };
        let old_pdb = |signature, age| Identity {
            timestamp: None,
            debug_id: Some(DebugId::from_signature(signature, age)),
            ..map.clone()
        };
        for (case, a, b, expected) in [
            ("one debug id", with_id("a"), with_id("A"), true),
            ("two debug ids", with_id("a"), with_id("b"), false),
            ("two timestamps", with_id("a"), Identity { timestamp: Some(2), ..with_id("a") }, false),
            ("two machines", with_id("a"), Identity { machine: Some(Machine::X64), ..with_id("a") }, false),
            ("the id outranks the map", with_map("m", &with_id("a")), with_map("n", &with_id("a")), true),
            ("one code hash", with_hash("c"), with_hash("c"), true),
            ("two code hashes", with_hash("c"), with_hash("d"), false),
            ("two debug files of the first release", with_hash(HASH_OF_NO_CODE), with_hash(HASH_OF_NO_CODE), false),
            ("two maps", with_map("m", &map), with_map("n", &map), false),
            ("a binary and its map", with_id("a"), map.clone(), true),
            ("a map of other code", with_id("a"), Identity { code_end: Some(Rva(0x3000)), ..map.clone() }, false),
            ("binaries with and without an id", with_id("a"), with_hash("c"), false),
            ("an old PDB and its map", old_pdb(1, 1), map.clone(), true),
            ("an old PDB that was linked into again", old_pdb(1, 2), map.clone(), false),
            ("an old PDB of another second", old_pdb(2, 1), map.clone(), false),
            ("no evidence", Identity::default(), Identity::default(), false),
        ] {
            assert_eq!(a.same_build(&b), expected, "{case}");
            assert_eq!(b.same_build(&a), expected, "{case}, the other way round");
        }
    }

    #[test]
    fn a_debugger_writes_underscores_for_marks() {
        for (spelt, file, expected) in [
            ("My_Filter_core", "my-filter.core.dll", true),
            ("notepad__", "notepad++.exe", true),
            ("my_app__1_", "My App (1).exe", true),
            ("codec_dll", "codec.dll", true),
            ("codec_7ffe7d0e0000", "codec.dll", true),
            ("codec_2", "codec.dll", false),
            ("codec_exe", "codec.dll", false),
            ("a_b", "axb.dll", false),
            ("a_b.dll", "a-b.dll", false),
        ] {
            assert_eq!(is_debugger_spelling(spelt, file), expected, "{spelt}");
        }
    }

    #[test]
    fn a_module_answers_to_the_names_that_reports_use() {
        let lone_map = |name: &str| Identity { name: name.into(), ..Identity::default() };
        let windows = |name| Identity { image_size: Some(0x5000), ..lone_map(name) };
        let linux = |name| Identity { platform: Platform::Linux, ..windows(name) };
        for (module, asked, expected) in [
            (windows("codec.dll"), r"C:\App\CODEC.DLL", true),
            (windows("codec.dll"), "codec", true),
            (windows("codec.dll"), "codec.ocx", false),
            (lone_map("codec.dll"), "codec.ocx", true),
            (lone_map("codec.dll"), "codec.exe", false),
            (lone_map("codec"), "codec.exe", true),
            (linux("libz.so.1.3"), "/lib/libz.so.1", true),
            (linux("libz.so"), "libz.so.1", true),
            (linux("libz.so.1"), "libz.so.12", false),
            (linux("libz.so"), "LIBZ.so", false),
            (linux("python3"), "python3.12", false),
        ] {
            assert_eq!(module.answers_to(asked), expected, "{} as {asked}", module.name);
        }
    }
}
