//! Tells what a file is from its first bytes and its name.

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;

use super::ModuleError;
use crate::files;
use crate::formats::{breakpad, cabinet, elf, map, pdb, pe};
use crate::model::error::{Error, InFile, Result};

/// How much of a file is looked at.
const HEAD_BYTES: u64 = 4096;

/// Starts a .NET portable PDB. It is taken for a PDB so that the reader can say why it is of no use.
const PORTABLE_PDB_MAGIC: &[u8] = b"BSJB";

/// The second is from before Git LFS had its name, and is still valid.
const GIT_LFS_POINTER_STARTS: [&[u8]; 2] = [b"version https://git-lfs", b"version https://hawser"];

/// The formats of Microsoft's `compress`, in which old symbol servers kept their files.
const COMPRESS_MAGICS: [&[u8]; 2] = [b"SZDD\x88\xf0", b"KWAJ\x88\xf0"];

/// Starts the `._a.dll` in which macOS keeps the attributes of `a.dll`.
const APPLE_DOUBLE_MAGIC: &[u8] = b"\x00\x05\x16\x07";

/// The ends of the names of Visual Studio's own databases, which it locks while a solution is open.
const VISUAL_STUDIO_DATABASES: [&str; 10] =
    [".opendb", ".vc.db", ".vc.db-shm", ".vc.db-wal", ".ipch", ".sdf", ".opensdf", ".ncb", ".suo", ".vsidx"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileKind {
    Pe,
    Elf,
    Pdb,
    Map,
    Breakpad,
    /// A compiler's assembly listing.
    Listing,
    /// MSBuild's or Visual Studio's record of a link command.
    LinkLog,
    /// A Visual C++ project file.
    Project,
    /// Lies in a folder under the name of a library or a symbol file.
    GitLfsPointer,
}

impl FileKind {
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Pe | Self::Elf)
    }

    pub fn is_symbol_file(self) -> bool {
        matches!(self, Self::Pdb | Self::Map)
    }
}

/// Whether the name promises a Windows binary, so that anything else there is worth an error.
pub(super) fn named_like_binary(path: &Path) -> bool {
    files::has_any_extension(path, &["dll", "exe", "ocx", "pyd"])
}

pub(super) fn named_like_debug_file(path: &Path) -> bool {
    files::has_any_extension(path, &["debug", "dbg"])
}

/// Whether a linker or a symbol server may have written a file of this name.
fn named_like_link_output(path: &Path) -> bool {
    files::has_any_extension(path, &["pdb", "pd_", "map", "sym", "so", "sys", "node"])
        || named_like_debug_file(path)
        || files::name_of(path).contains(".so.")
}

/// Whether a folder of this name is a tool's own, and no part of a product.
pub(super) fn is_private_folder(name: &OsStr) -> bool {
    name == ".git" || name == ".postlink" || name.eq_ignore_ascii_case(".vs")
}

fn is_visual_studio_database(path: &Path) -> bool {
    let name = files::name_of(path).to_lowercase();
    VISUAL_STUDIO_DATABASES.iter().any(|end| name.ends_with(end))
}

/// Whether the first bytes say what a file is, or that it is empty, whatever its name says.
pub(super) fn is_known_by_content(path: &Path) -> bool {
    head_of(path).is_ok_and(|head| head.is_empty() || by_magic(&head).is_some() || is_git_lfs_pointer(&head))
}

pub(super) fn is_portable_pdb(path: &Path) -> bool {
    head_of(path).is_ok_and(|head| head.starts_with(PORTABLE_PDB_MAGIC))
}

fn is_git_lfs_pointer(head: &[u8]) -> bool {
    GIT_LFS_POINTER_STARTS.iter().any(|start| head.starts_with(start))
}

fn is_packed_by_compress(head: &[u8]) -> bool {
    COMPRESS_MAGICS.iter().any(|magic| head.starts_with(magic))
}

/// Fails for a file that only stands for the real one, which a reader would call damaged.
pub(super) fn refuse_placeholder(path: &Path) -> Result<()> {
    let head = head_of(path)?;
    if is_git_lfs_pointer(&head) {
        return Err(Error::in_file(path, ModuleError::GitLfsPointer));
    }
    if is_packed_by_compress(&head) {
        return Err(Error::in_file(path, ModuleError::Compressed));
    }
    Ok(())
}

pub(crate) fn is_binary_or_pdb(head: &[u8]) -> bool {
    // A text can start with "MZ" too, but has no zero byte.
    (pe::has_magic(head) && head.contains(&0))
        || elf::has_magic(head)
        || pdb::has_magic(head)
        || cabinet::has_magic(head)
}

/// `None` for a file in a folder that is of no use to us. A file that the user `named` must be of use.
pub(super) fn kind_of(path: &Path, named: bool) -> Result<Option<FileKind>> {
    if !named && is_visual_studio_database(path) {
        return Ok(None);
    }
    classify(path, &head_of(path)?, named).in_file(path)
}

fn head_of(path: &Path) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    let file = files::open(path, u64::MAX)?;
    file.take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| files::unreadable(path, &error))?;
    Ok(head)
}

fn classify(path: &Path, head: &[u8], named: bool) -> Result<Option<FileKind>, ModuleError> {
    let must_be_known = named || named_like_binary(path);
    if head.is_empty() && must_be_known {
        return Err(ModuleError::Empty);
    }
    if !named && head.starts_with(APPLE_DOUBLE_MAGIC) {
        return Ok(None);
    }
    // A text can start with "MZ" too, but has no zero byte.
    if !must_be_known && pe::has_magic(head) && !head.contains(&0) {
        return Ok(by_name(path));
    }
    if is_git_lfs_pointer(head) {
        if must_be_known {
            return Err(ModuleError::GitLfsPointer);
        }
        return Ok(named_like_link_output(path).then_some(FileKind::GitLfsPointer));
    }
    // Only unpacking shows whether a cabinet holds a PDB, so its reader says so if it does not.
    if (cabinet::has_magic(head) || is_packed_by_compress(head)) && (named || files::has_extension(path, "pd_")) {
        return Ok(Some(FileKind::Pdb));
    }
    let kind = by_magic(head).or_else(|| if named { of_named_file(path, head) } else { of_file_in_folder(path, head) });
    match kind {
        None if must_be_known => Err(ModuleError::UnknownFormat),
        kind => Ok(kind),
    }
}

fn by_magic(head: &[u8]) -> Option<FileKind> {
    if pe::has_magic(head) {
        Some(FileKind::Pe)
    } else if elf::has_magic(head) {
        Some(FileKind::Elf)
    } else if pdb::has_magic(head) {
        Some(FileKind::Pdb)
    } else {
        None
    }
}

/// The user means this file, so one hint is enough, and its reader will say if it is wrong.
fn of_named_file(path: &Path, head: &[u8]) -> Option<FileKind> {
    if head.starts_with(PORTABLE_PDB_MAGIC) {
        Some(FileKind::Pdb)
    } else if breakpad::has_magic(head) {
        Some(FileKind::Breakpad)
    } else if files::has_extension(path, "map") || map::looks_like_map(head) {
        Some(FileKind::Map)
    } else if files::has_any_extension(path, &["vcxproj", "vcproj", "dsp"]) {
        Some(FileKind::Project)
    } else if files::has_any_extension(path, &["tlog", "htm"]) {
        Some(FileKind::LinkLog)
    } else if files::has_extension(path, "asm") {
        Some(FileKind::Listing)
    } else {
        by_name(path)
    }
}

/// Other tools write `.map` and `.sym` files too, so name and contents must agree.
fn of_file_in_folder(path: &Path, head: &[u8]) -> Option<FileKind> {
    if files::has_extension(path, "sym") && breakpad::has_magic(head) {
        return Some(FileKind::Breakpad);
    }
    if files::has_extension(path, "map") && map::looks_like_map(head) { Some(FileKind::Map) } else { by_name(path) }
}

/// Files that only their names identify.
pub(super) fn by_name(path: &Path) -> Option<FileKind> {
    let name = files::name_of(path).to_lowercase();
    let (_, extension) = name.rsplit_once('.')?;
    match extension {
        "cod" => Some(FileKind::Listing),
        "plg" => Some(FileKind::LinkLog),
        "htm" if name.contains("buildlog") => Some(FileKind::LinkLog),
        "tlog" if name.contains("link") && name.contains(".command.") => Some(FileKind::LinkLog),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::FileKind::{Elf, LinkLog, Listing, Map, Pdb, Pe, Project};
    use super::ModuleError::{Empty, GitLfsPointer, UnknownFormat};
    use super::*;

    #[test]
    fn a_named_file_is_trusted_more_than_one_in_a_folder() {
        let dll: &[u8] = include_bytes!("../../examples/demo/bin/codec.dll");
        let pdb: &[u8] = include_bytes!("../../examples/demo/bin/codec.pdb");
        let map: &[u8] = include_bytes!("../../examples/demo/bin/codec.map");
        let elf: &[u8] = include_bytes!("../../tests/data/seeds/libcodec.so");
        let lfs: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";
        let text: &[u8] = b"some text";
        // The name, the contents, what it is when named, and what it is in a folder.
        let cases = [
            ("a.node", dll, Ok(Some(Pe)), Ok(Some(Pe))),
            ("a.map", dll, Ok(Some(Pe)), Ok(Some(Pe))),
            ("a", elf, Ok(Some(Elf)), Ok(Some(Elf))),
            ("a.bin", pdb, Ok(Some(Pdb)), Ok(Some(Pdb))),
            ("a.pdb", b"BSJB", Ok(Some(Pdb)), Ok(None)),
            ("a.MAP", map, Ok(Some(Map)), Ok(Some(Map))),
            ("a.txt", map, Ok(Some(Map)), Ok(None)),
            ("a.js.map", text, Ok(Some(Map)), Ok(None)),
            ("a.cod", text, Ok(Some(Listing)), Ok(Some(Listing))),
            ("a.asm", text, Ok(Some(Listing)), Ok(None)),
            ("link.command.1.tlog", text, Ok(Some(LinkLog)), Ok(Some(LinkLog))),
            ("CL.command.1.tlog", text, Ok(Some(LinkLog)), Ok(None)),
            ("a.vcxproj", text, Ok(Some(Project)), Ok(None)),
            ("a.txt", text, Err(UnknownFormat), Ok(None)),
            ("a.dll", text, Err(UnknownFormat), Err(UnknownFormat)),
            ("a.pdb", b"", Err(Empty), Ok(None)),
            ("a.EXE", b"", Err(Empty), Err(Empty)),
            ("a.pdb", lfs, Err(GitLfsPointer), Ok(Some(FileKind::GitLfsPointer))),
            ("a.map", lfs, Err(GitLfsPointer), Ok(Some(FileKind::GitLfsPointer))),
            ("liba.so.1", lfs, Err(GitLfsPointer), Ok(Some(FileKind::GitLfsPointer))),
            ("a.png", lfs, Err(GitLfsPointer), Ok(None)),
            ("a.pd_", b"MSCF\0\0\0\0", Ok(Some(Pdb)), Ok(Some(Pdb))),
            ("a.cab", b"MSCF\0\0\0\0", Ok(Some(Pdb)), Ok(None)),
            ("a.dll", lfs, Err(GitLfsPointer), Err(GitLfsPointer)),
        ];
        for (name, head, when_named, in_folder) in cases {
            assert_eq!(classify(Path::new(name), head, true), when_named, "{name}, named");
            assert_eq!(classify(Path::new(name), head, false), in_folder, "{name}, in a folder");
        }
    }
}
