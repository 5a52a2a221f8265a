//! A database that holds only how its build differs from a complete database, its *keyframe*.
//!
//! A delta's names, origins, scopes and unwind programs are the keyframe's, and then its *own*,
//! whose numbers follow. Code that is unchanged therefore has the very rows that it has in the
//! keyframe, at another address, and the delta says only where to find them. docs/formats.md has
//! the layout.

mod columns;
mod compare;
mod expand;
mod files;
mod lists;
mod names;
mod pieces;
mod pool;
#[cfg(test)]
mod random_builds;
mod read;
mod scopes;
#[cfg(test)]
mod tests;
mod write;

pub(super) use expand::expand;
pub(super) use read::Delta;

use super::complete::Complete;
use super::container::{Directory, Tag};
use super::salt::SALT;
use crate::model::error::Result;

pub(super) const KEYFRAME_HASH: Tag = *b"KEYF";
const FILES: Tag = *b"DFIL";
const LINE_SHIFTS: Tag = *b"DLIN";
const ORIGINS: Tag = *b"DORI";
const SCOPES: Tag = *b"DSCO";
const PIECES: Tag = *b"DROW";
const FUNCTIONS: Tag = *b"DFUN";
const ALIASES: Tag = *b"DALI";
const EXPORTS: Tag = *b"DEXP";
pub(super) const UNWIND: Tag = *b"DUNW";
pub(super) const PROGRAMS: Tag = *b"DPRO";
const NAMES: Tag = *b"DNAM";

/// The number of a delta's first own name. A keyframe's names are places in its text, and lie below.
const FIRST_OWN_NAME: u32 = 1 << 31;

/// Whether this is `KEY/HASH.pldb`, which on no system leads out of a family's folder.
pub(super) fn is_keyframe_path(path: &str) -> bool {
    let is_plain = |name: &str| {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.+~".contains(&byte);
        !name.is_empty() && !name.starts_with('.') && name.bytes().all(is_allowed)
    };
    path.split_once('/').is_some_and(|(key, file)| is_plain(key) && is_plain(file) && file.ends_with(".pldb"))
}

/// What a delta knows its keyframe by. All salted copies have the same.
pub(super) fn hash_of_keyframe(keyframe: &Complete) -> Result<[u8; 16]> {
    Ok(Directory::read(&keyframe.file)?.hash_without(&SALT).to_le_bytes())
}
