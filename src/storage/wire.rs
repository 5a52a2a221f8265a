//! What `postlink serve` and `--store http://…` say to each other. docs/serve.md has the routes.

use serde::{Deserialize, Serialize};

/// Every answer of the store's routes has this header, which tells their 404 from any other server's.
pub(crate) const HEADER: &str = "postlink-store";
/// The header's value.
pub(crate) const VERSION: &str = "1";

#[derive(Serialize, Deserialize)]
pub(crate) struct Listing {
    pub entries: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Listed {
    /// From the folder that was asked for, with `/` between its names.
    pub path: String,
    /// `None` for a folder.
    pub bytes: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Size {
    pub bytes: u64,
}
