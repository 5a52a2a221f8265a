//! Bytes to facts. Nothing here touches the file system or decides policy.

pub(crate) mod base_file;
pub(crate) mod breakpad;
pub(crate) mod cabinet;
pub(crate) mod core_file;
pub(crate) mod crash;
pub(crate) mod cursor;
pub(crate) mod dwarf;
pub(crate) mod elf;
pub(crate) mod gzip;
pub(crate) mod link;
pub(crate) mod listing;
mod listing_code;
pub(crate) mod map;
pub(crate) mod pdb;
pub(crate) mod pe;
pub(crate) mod proc_maps;
mod saved_text;
pub(crate) mod unwind;
pub(crate) mod zip;

pub(crate) use saved_text::{NO_BREAK_SPACES, plain_string};

/// The byte that ends a text's lines. An editor may have added a last LF to a text whose lines end in CR.
fn line_end(text: &[u8]) -> u8 {
    let text = text.trim_ascii_end();
    if text.contains(&b'\r') && !text.contains(&b'\n') { b'\r' } else { b'\n' }
}
