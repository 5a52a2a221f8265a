//! Why a debugger gets no file. Each is a 404, since any other status may end its search of other servers.

use crate::serve::failure::Failure;

#[derive(Debug, thiserror::Error)]
pub(super) enum Miss {
    #[error("the addresses for debuggers are /symbols/NAME/KEY/NAME, /buildid/ID/debuginfo and /buildid/ID/executable")]
    NoKey,
    #[error("the store has no such build")]
    NoBuild,
    #[error("several builds have this key, and it does not tell which is meant")]
    SeveralBuilds,
    #[error("the store has this build, but it was archived without its files; archive it again with --originals")]
    NoOriginals,
    #[error("the store has this build as a third party's, and keeps none of its files")]
    ThirdParty,
    #[error("the store has this build, but not {0}; archive that with --originals")]
    NotKept(&'static str),
    #[error("the store has this build, but it has no debug id, which a Breakpad file needs")]
    NoDebugId,
}

impl From<Miss> for Failure {
    fn from(miss: Miss) -> Self {
        Self::NotFound(miss.to_string())
    }
}
