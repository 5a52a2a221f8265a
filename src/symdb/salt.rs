//! Copies of a database that differ only in a number, and so have other names in a store.

use super::Database;
use super::container::{self, Directory, Tag};
use crate::model::error::Result;

pub(super) const SALT: Tag = *b"SALT";

impl Database {
    /// 0 for a database as it was first made.
    pub(crate) fn salt(&self) -> Result<u32> {
        let range = Directory::read(self.bytes())?.range(&SALT);
        Ok(self.bytes()[range].try_into().map_or(0, u32::from_le_bytes))
    }

    /// The file of the copy that has this salt. All else in it stays, even what this version does not know.
    pub(crate) fn bytes_with_salt(&self, salt: u32) -> Result<Vec<u8>> {
        let directory = Directory::read(self.bytes())?;
        let mut sections = Vec::new();
        for tag in directory.tags().filter(|tag| *tag != SALT) {
            sections.push((tag, self.bytes()[directory.range(&tag)].to_vec()));
        }
        if salt > 0 {
            sections.push((SALT, salt.to_le_bytes().to_vec()));
        }
        Ok(container::join_as(directory.version, &sections))
    }
}
