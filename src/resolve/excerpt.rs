//! Finds a source file under today's folders, and says whether it is still what was compiled.

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::files;
use crate::model::identity::file_name;
use crate::model::limits;
use crate::repository::has_checksum;

const CONTEXT_LINES: u32 = 3;

#[derive(Debug, Serialize)]
pub(crate) struct Excerpt {
    pub path: String,
    pub first_line: u32,
    pub lines: Vec<String>,
    /// Whether the file differs from the one that was compiled. `None` without a checksum.
    pub changed: Option<bool>,
    /// The commit that it was read from. `None` for a file on disk.
    pub commit: Option<String>,
}

impl Excerpt {
    pub(super) fn around(line: u32, text: &str, path: String, same_checksum: Option<bool>) -> Self {
        let first_line = line.saturating_sub(CONTEXT_LINES).max(1);
        let count = line.saturating_sub(first_line) + 1 + CONTEXT_LINES;
        let lines = text.lines().skip(first_line as usize - 1).take(count as usize).map(str::to_owned).collect();
        Self { path, first_line, lines, changed: same_checksum.map(|same| !same), commit: None }
    }
}

/// The files under some folders, by their names in lower case.
pub(super) struct SourceTree(FxHashMap<String, Vec<PathBuf>>);

/// How like the compiled file another is. The checksum counts before the path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    same_checksum: Option<bool>,
    /// How many of the last parts of the two paths are the same.
    shared_parts: usize,
}

/// Ordered by likeness first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SourceFile<'a> {
    likeness: Likeness,
    path: &'a Path,
    bytes: Vec<u8>,
}

impl SourceTree {
    pub fn under(folders: &[PathBuf]) -> Self {
        let mut by_name: FxHashMap<String, Vec<PathBuf>> = FxHashMap::default();
        for folder in folders {
            let entries = walkdir::WalkDir::new(folder).into_iter().filter_entry(|entry| entry.file_name() != ".git");
            for entry in entries.flatten().filter(|entry| entry.path().is_file()) {
                by_name.entry(entry.file_name().to_string_lossy().to_lowercase()).or_default().push(entry.into_path());
            }
        }
        Self(by_name)
    }

    /// The lines around `line` of the file that the compiler knew as `recorded`.
    pub fn excerpt(&self, recorded: &str, line: u32, checksum: &[u8], encoding: &'static Encoding) -> Option<Excerpt> {
        let file = self.find(&recorded.to_lowercase(), checksum)?;
        let text = encoding.decode(&file.bytes).0;
        Some(Excerpt::around(line, &text, file.path.display().to_string(), file.likeness.same_checksum))
    }

    /// The likest of the files with that name. `None` if one with other contents is as like.
    fn find(&self, recorded: &str, checksum: &[u8]) -> Option<SourceFile<'_>> {
        let mut found = Vec::new();
        for path in self.0.get(file_name(recorded))? {
            let read = files::read_bytes(path, limits::TEXT_BYTES);
            let Ok(bytes) = read else { continue };
            let likeness = Likeness {
                same_checksum: has_checksum(&bytes, checksum),
                shared_parts: shared_parts(&path.to_string_lossy().to_lowercase(), recorded),
            };
            found.push(SourceFile { likeness, path, bytes });
        }
        found.sort();
        let best = found.pop()?;
        let is_tied = found.iter().any(|other| other.likeness == best.likeness && other.bytes != best.bytes);
        (!is_tied).then_some(best)
    }
}

fn shared_parts(a: &str, b: &str) -> usize {
    a.rsplit(['/', '\\']).zip(b.rsplit(['/', '\\'])).take_while(|(a, b)| a == b).count()
}
