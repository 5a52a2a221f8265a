//! The flags that name symbols and sources, which `resolve` and `serve` share.

use std::path::PathBuf;

use clap::Args;

use super::Context;
use super::fetching::Fetching;
use super::inputs::Inputs;
use crate::fetch::Event;
use crate::model::error::Result;
use crate::module::Depth;
use crate::resolve::{ResolveOptions, Resolver, given};

#[derive(Args)]
pub(super) struct SymbolFlags {
    /// Use this binary, map, PDB, listing or folder instead of the store
    #[arg(long = "in", value_name = "PATH")]
    given: Vec<PathBuf>,
    /// With --in, also look for maps, PDBs and debug files in this folder
    #[arg(long, value_name = "DIR")]
    symbols: Vec<PathBuf>,
    /// Show the source lines, from the files under this folder
    #[arg(long, value_name = "DIR")]
    source: Vec<PathBuf>,
    #[command(flatten)]
    fetching: Fetching,
}

impl SymbolFlags {
    pub fn uses_store(&self) -> bool {
        self.given.is_empty()
    }

    /// `None` if `--in` names no module. The search has then said why.
    pub fn resolver(
        &self,
        context: &Context<'_>,
        on_fetching: impl Fn(Event<'_>) + Send + Sync + 'static,
    ) -> Result<Option<(Resolver, ResolveOptions)>> {
        let fetcher = self.fetching.fetcher(context, on_fetching)?;
        given::require_source_folders(&self.source)?;
        let mut options = ResolveOptions {
            encoding: context.encoding,
            source_folders: self.source.clone(),
            skip_functions: context.settings.skip_functions()?,
            ..ResolveOptions::default()
        };
        if self.uses_store() {
            return Ok(Some((Resolver::new(context.store.clone()).with_fetcher(fetcher), options)));
        }
        let inputs = Inputs { paths: given::search_paths(&self.given)?, symbols: self.symbols.clone() };
        let found = inputs.find(context, Depth::Symbols)?;
        if found.modules.is_empty() {
            return Ok(None);
        }
        if let Err(lack) = given::require_symbols(&found.modules) {
            if found.modules.iter().any(|module| !module.mismatched.is_empty()) {
                return Err(lack);
            }
            context.console.warning(lack);
        }
        options.listings = found.listings;
        Ok(Some((Resolver::from_modules(found.modules)?.with_fetcher(fetcher), options)))
    }
}
