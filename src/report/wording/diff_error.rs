//! Why there is no comparison.

use std::fmt::{Display, Formatter, Result};

use crate::diff::{DiffError, LABEL_PREFIX};

impl Display for DiffError {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::NoSuchRelease { label, near, may_be_path } => {
                if *may_be_path {
                    write!(f, "`{label}` is no file or folder, and no release in the store")?;
                } else {
                    write!(f, "the store has no release `{label}`")?;
                }
                if near.is_empty() {
                    f.write_str("; the store has no labels, so check --store")
                } else {
                    write!(f, "; the nearest labels are `{}`", near.join("`, `"))
                }
            }
            Self::BothPathAndLabel(name) => write!(
                f,
                "`{name}` is both a path and a release; write `./{name}` for the path, or `{LABEL_PREFIX}{name}`"
            ),
            Self::NoSuchModule(name) => write!(f, "neither side has a module `{name}`; check --module"),
            Self::Ambiguous { module, machine, old, new } => write!(
                f,
                "{module}{} was not compared, because it has several builds and nothing shows which go together \
                 (old: {}; new: {}); name narrower folders, or take the label off a build with `store label --remove`",
                machine.map(|machine| format!(" ({machine})")).unwrap_or_default(),
                old.join(", "),
                new.join(", ")
            ),
        }
    }
}
