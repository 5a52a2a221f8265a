//! Reads which file a debugger's path asks for. Letter case never counts.

use percent_encoding::percent_decode_str;

use crate::model::identity::{DebugId, Identity, stem};

const TIMESTAMP_DIGITS: usize = 8;

/// The Simple Symbol Query Protocol (SSQP) pads a build id with zeros to this many digits.
const PADDED_ID_DIGITS: usize = 40;

/// The digits of the shorter build ids that linkers write: MD5 or a UUID, and lld's xxHash.
const SHORT_ID_DIGITS: [usize; 2] = [32, 16];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Wanted {
    Pe(PeKey),
    Pdb {
        name: String,
        id: DebugId,
    },
    /// `ids` are the build ids that the key can stand for.
    Elf {
        ids: Vec<DebugId>,
        part: ElfPart,
    },
    /// The key is a debug id or a code id. A short one reads as both.
    Sym {
        name: String,
        id: DebugId,
        code: Option<PeKey>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ElfPart {
    Executable,
    DebugInfo,
}

/// What an EXE or DLL is known by. Breakpad calls the two numbers its code id.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct PeKey {
    /// In lower case.
    pub name: String,
    pub timestamp: u32,
    pub image_size: u32,
}

impl PeKey {
    fn read(name: &str, key: &DebugId) -> Option<Self> {
        let (timestamp, image_size) = key.as_str().split_at_checked(TIMESTAMP_DIGITS)?;
        let number = |digits| u32::from_str_radix(digits, 16).ok();
        Some(Self { name: name.to_owned(), timestamp: number(timestamp)?, image_size: number(image_size)? })
    }

    pub fn is_of(&self, identity: &Identity) -> bool {
        identity.timestamp == Some(self.timestamp)
            && identity.image_size == Some(self.image_size)
            && identity.name.to_lowercase() == self.name
    }
}

impl Wanted {
    /// `None` for all else that debuggers try: `index2.txt`, `a.pd_`, `file.ptr`, sources and sections.
    pub fn at(path: &str) -> Option<Self> {
        // A server's address that was given with a slash at its end may leave an empty part.
        let parts = path.split('/').filter(|part| !part.is_empty());
        let parts: Vec<String> =
            parts.map(|part| percent_decode_str(part).decode_utf8_lossy().to_lowercase()).collect();
        match parts.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["symbols", name, key, file] => Self::on_symbol_server(name, key, file),
            ["buildid", id, "executable"] => Some(Self::Elf { ids: vec![hex_id(id)?], part: ElfPart::Executable }),
            ["buildid", id, "debuginfo"] => Some(Self::Elf { ids: vec![hex_id(id)?], part: ElfPart::DebugInfo }),
            _ => None,
        }
    }

    fn on_symbol_server(name: &str, key: &str, file: &str) -> Option<Self> {
        if file.strip_suffix(".sym").is_some_and(|start| start == name || start == stem(name)) {
            let id = hex_id(key)?;
            return Some(Self::Sym { name: name.to_owned(), code: PeKey::read(name, &id), id });
        }
        if file != name {
            return None;
        }
        if let Some(digits) = key.strip_prefix("elf-buildid-sym-") {
            return Some(Self::Elf { ids: padded_ids(digits)?, part: ElfPart::DebugInfo });
        }
        if let Some(digits) = key.strip_prefix("elf-buildid-") {
            return Some(Self::Elf { ids: padded_ids(digits)?, part: ElfPart::Executable });
        }
        let id = hex_id(key)?;
        // The key of a PDB from before Visual C++ 7 is as short as a binary's.
        match PeKey::read(name, &id) {
            Some(key) if !name.ends_with(".pdb") => Some(Self::Pe(key)),
            _ => Some(Self::Pdb { name: name.to_owned(), id }),
        }
    }
}

fn hex_id(digits: &str) -> Option<DebugId> {
    (!digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_hexdigit())).then(|| DebugId::from_hex(digits))
}

fn padded_ids(digits: &str) -> Option<Vec<DebugId>> {
    let mut ids = vec![hex_id(digits)?];
    for length in SHORT_ID_DIGITS {
        if digits.len() == PADDED_ID_DIGITS && digits.trim_end_matches('0').len() <= length {
            ids.push(DebugId::from_hex(&digits[..length]));
        }
    }
    Some(ids)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_one_kind_of_file() {
        const GUID_AND_AGE: &str = "00112233445566778899AABBCCDDEEFF1a";
        let pe = |name: &str| PeKey { name: name.into(), timestamp: 0x0a2b_3c4d, image_size: 0xc_2000 };
        let pdb = |name: &str, id| Wanted::Pdb { name: name.into(), id: DebugId::from_hex(id) };
        let sym = |name: &str, id, code| Wanted::Sym { name: name.into(), id: DebugId::from_hex(id), code };
        let elf = |ids: &[&str], part| Wanted::Elf { ids: ids.iter().copied().map(DebugId::from_hex).collect(), part };
        let padded = format!("{:0<40}", "1122334455667700");
        for (path, expected) in [
            ("/symbols/A.dll/0A2B3C4Dc2000/a.DLL".into(), Wanted::Pe(pe("a.dll"))),
            ("/symbols//%C3%84%20b+.exe/0a2b3c4dc2000/%C3%A4%20b+.exe".into(), Wanted::Pe(pe("ä b+.exe"))),
            (format!("/symbols/a.pdb/{GUID_AND_AGE}/a.pdb"), pdb("a.pdb", GUID_AND_AGE)),
            (format!("/symbols/a.dbi/{GUID_AND_AGE}/a.dbi"), pdb("a.dbi", GUID_AND_AGE)),
            ("/symbols/a.pdb/0A2B3C4D1/a.pdb".into(), pdb("a.pdb", "0A2B3C4D1")),
            (format!("/symbols/a.pdb/{GUID_AND_AGE}/a.sym"), sym("a.pdb", GUID_AND_AGE, None)),
            ("/symbols/a.exe/0A2B3C4DC2000/a.exe.sym".into(), sym("a.exe", "0A2B3C4DC2000", Some(pe("a.exe")))),
            ("/buildid/ab12/debuginfo".into(), elf(&["AB12"], ElfPart::DebugInfo)),
            ("/symbols/a.so/elf-buildid-ab12/a.so".into(), elf(&["AB12"], ElfPart::Executable)),
            (
                format!("/symbols/_.debug/elf-buildid-sym-{padded}/_.debug"),
                elf(&[&padded, &padded[..32], &padded[..16]], ElfPart::DebugInfo),
            ),
        ] {
            assert_eq!(Wanted::at(&path), Some(expected), "{path}");
        }
    }

    #[test]
    fn other_paths_name_none() {
        for path in [
            "/symbols/index2.txt",
            "/symbols/a.pdb/0A2B3C4D1/a.pd_",
            "/symbols/a.pdb/0A2B3C4D1/file.ptr",
            "/symbols/a.pdb/0A2B3C4D1/b.sym",
            "/symbols/a./a.pdb/0A2B3C4D1/a.pdb",
            "/symbols/a.dll/+A2B3C4D1/a.dll",
            "/symbols/a.dll/%ff%ff%ff%ff/a.dll",
            "/symbols/a.so/elf-buildid-/a.so",
            "/buildid/../debuginfo",
            "/buildid/ab12/source/a.c",
        ] {
            assert_eq!(Wanted::at(path), None, "{path}");
        }
    }
}
