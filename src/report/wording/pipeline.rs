//! What the pipeline has to say about a run as a whole.

use std::fmt::{Display, Formatter, Result};

use crate::pipeline::{CannotRebasePackage, NoModule, Notice};

impl Display for Notice<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::NoBaseFile(path) => {
                write!(f, "{}: there is no such base file; `postlink bases --write` makes it", path.display())
            }
            Self::ReleaseInDefaultStore { label, store } => write!(
                f,
                "release {label} went into the default store {}, which a clean checkout wipes; \
                 it must outlive the build folder, so name one with --store or `store` in postlink.toml",
                store.display()
            ),
            Self::NothingJudged { modules, third_party, fails } => {
                f.write_str(if *fails { "the check fails, since nothing was judged" } else { "nothing was judged" })?;
                if third_party == modules {
                    f.write_str(
                        ": every module is listed under `third-party`; narrow that list to other people's files",
                    )
                } else {
                    f.write_str(": no rule that is on applies to these modules; check the paths and `third-party`")
                }
            }
            Self::WaitingForLock(path) => {
                write!(f, "waiting for another postlink to finish with the base file; it holds {}", path.display())
            }
            Self::NewStore(store) => write!(
                f,
                "the symbol store is {}; it must outlive the build folder, so back it up or name another with --store",
                store.display()
            ),
        }
    }
}

impl Display for CannotRebasePackage {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(
            "a package cannot be rebased, so nothing was changed; rebase its folder before packing it, \
             or give `run` --rebase=false",
        )
    }
}

impl Display for NoModule {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let fix = match self {
            Self::OnlyListings => "a listing has no addresses, so name the map or the binary too",
            Self::NothingChosen => "check the paths, and `include` and `exclude` in the settings",
        };
        write!(f, "there is no module to work on; {fix}")
    }
}
