//! What can go wrong in the command line itself.

use crate::model::error::{Cause, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub(super) enum CommandError {
    #[error("cannot listen on {address}: {cause}; choose another address with --listen")]
    CannotListen { address: std::net::SocketAddr, cause: std::io::Error },
    #[error(
        "other machines can reach {address}, and could read every symbol; \
         set POSTLINK_TOKEN to a secret, or pass --allow-anonymous"
    )]
    OpenWithoutToken { address: std::net::SocketAddr },
    #[error("this command has no such --format; choose one of {}", .choices.join(", "))]
    NoSuchFormat { choices: Vec<String> },
    #[error("{0}")]
    CannotStartThreads(rayon::ThreadPoolBuildError),
    #[error("{}", .0.to_string().trim().replace('\n', " "))]
    CargoMetadata(cargo_metadata::Error),
    #[error("cannot run cargo: {0}")]
    CannotRunCargo(std::io::Error),
    #[error("the build failed, so nothing was checked or archived")]
    BuildFailed,
    #[error("Cargo linked no executable and no cdylib of this workspace; choose a package that has one")]
    NothingLinked,
    #[error("cannot write it, so the next build will undo the rebase: {0}")]
    CannotUpdateCargoCopy(std::io::Error),
}

impl Cause for CommandError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::CannotUpdateCargoCopy(_) => ErrorKind::Unwritable,
            _ => ErrorKind::Invalid,
        }
    }
}
