//! Why two sides, or two builds of a module, cannot be compared.

use crate::model::error::{Cause, ErrorKind};
use crate::model::identity::Machine;

#[derive(Debug)]
pub(crate) enum DiffError {
    NoSuchRelease {
        label: String,
        /// The store's labels that are most like it.
        near: Vec<String>,
        may_be_path: bool,
    },
    BothPathAndLabel(String),
    NoSuchModule(String),
    /// Nothing shows which build on one side goes with which on the other.
    Ambiguous {
        module: String,
        machine: Option<Machine>,
        old: Vec<String>,
        new: Vec<String>,
    },
}

impl Cause for DiffError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoSuchRelease { .. } | Self::NoSuchModule(_) => ErrorKind::NotFound,
            Self::BothPathAndLabel(_) | Self::Ambiguous { .. } => ErrorKind::Invalid,
        }
    }
}
