//! The Python extension that runs postlink from inside gdb, and what it hands over.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::files;
use crate::model::address::{Va, parse_hex};
use crate::model::error::Result;

/// The extension, set up to run this very program.
pub(crate) fn extension_script() -> String {
    let program = std::env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
    // A JSON string is also a Python string.
    let line = format!("POSTLINK: str = {}", serde_json::Value::from(program.as_deref().unwrap_or("postlink")));
    include_str!("../../templates/postlink_gdb.py").replacen("POSTLINK: str = \"postlink\"", &line, 1)
}

/// The first page of each mapped file, as it is in the process. A library's build id is there.
#[derive(Default)]
pub(crate) struct FirstPages(FxHashMap<Va, Vec<u8>>);

impl FirstPages {
    /// Reads a folder with a file for each page, named by its address. No folder gives no pages.
    pub fn read(folder: &Path) -> Result<Self> {
        const LARGEST_FILE: u64 = 1 << 20;
        let mut pages = Self::default();
        let Ok(entries) = std::fs::read_dir(folder) else { return Ok(pages) };
        for entry in entries.flatten() {
            if let Some(address) = parse_hex(&entry.file_name().to_string_lossy()) {
                let path = entry.path();
                pages.0.insert(Va(address), files::read_bytes(&path, LARGEST_FILE)?);
            }
        }
        Ok(pages)
    }

    pub(super) fn at(&self, address: Va) -> Option<&[u8]> {
        self.0.get(&address).map(Vec::as_slice)
    }
}
