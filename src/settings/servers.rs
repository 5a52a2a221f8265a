//! What the settings say about fetching other people's modules.

use std::num::NonZeroU32;
use std::time::Duration;

use super::Settings;
use crate::fetch::{FetchOptions, Fetcher, Location, Protocol};
use crate::model::error::Result;
use crate::resolve::Resolver;

const DEFAULT_TIMEOUT_SECONDS: u32 = 30;
const DEFAULT_LIMIT_MIB: u32 = 4096;

impl Settings {
    /// A resolver for the store that these settings name, which also fetches from their servers.
    /// Fails if a server's URL is not one.
    pub fn resolver(&self) -> Result<Resolver> {
        let fetcher = self.fetch_options()?.map(|options| Fetcher::new(options, |_| {}));
        Ok(Resolver::new(self.symbol_store()).with_fetcher(fetcher))
    }

    /// `None` if no server is named. A blank name, as from a variable that is not set, is none.
    pub(crate) fn fetch_options(&self) -> Result<Option<FetchOptions>> {
        let named = [(Protocol::SymbolServer, &self.symbol_servers), (Protocol::Debuginfod, &self.debuginfod_servers)];
        let mut servers = Vec::new();
        for (protocol, names) in named {
            for name in names.iter().filter(|name| !name.trim().is_empty()) {
                let server = (protocol, Location::parse(name)?);
                if !servers.contains(&server) {
                    servers.push(server);
                }
            }
        }
        let seconds = self.fetch_timeout.map_or(DEFAULT_TIMEOUT_SECONDS, NonZeroU32::get);
        let mebibytes = self.fetch_limit.map_or(DEFAULT_LIMIT_MIB, NonZeroU32::get);
        Ok((!servers.is_empty()).then(|| FetchOptions {
            servers,
            cache: self.cache.clone(),
            lifetime: self.lifetime,
            timeout: Duration::from_secs(seconds.into()),
            max_bytes: u64::from(mebibytes) << 20,
        }))
    }
}
