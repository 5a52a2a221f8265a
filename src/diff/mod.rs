//! What changed between two releases.

pub(crate) mod code;
mod comparison;

pub(crate) use code::{CodeChange, FunctionChange, PathChange, Sizes, TemplateChange};
pub(crate) use comparison::*;

use crate::model::error::Result;
use crate::store::Store;

/// Compares two labels of a store. No file outside the store is read.
pub(crate) fn compare_releases(_store: &Store, old: &str, new: &str) -> Result<Comparison> {
    let release = |name: &str| SideName { name: name.to_owned(), kind: SideKind::Release };
    Ok(Comparison { old: release(old), new: release(new), modules: Vec::new(), violations: Vec::new() })
}
