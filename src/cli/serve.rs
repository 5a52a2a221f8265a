//! `serve`.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::time::Duration;

use clap::Args;

use super::symbols::SymbolFlags;
use super::{CommandError, Context};
use crate::fetch::Event;
use crate::model::error::Result;
use crate::report::safe::escape_for_ci;
use crate::serve::{Access, Limits, Listener, Service, Setup, Stop, Token};

const DEFAULT_PORT: u16 = 8310;

#[derive(Args)]
#[command(after_help = "With POSTLINK_TOKEN set, every request needs that token.")]
pub(super) struct Serve {
    /// The address and port; port 0 takes a free one [default: 127.0.0.1:8310]
    #[arg(long, env = "POSTLINK_LISTEN", value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Without a token, answer anyone who can reach the address
    #[arg(long, env = "POSTLINK_ALLOW_ANONYMOUS", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    allow_anonymous: Option<bool>,
    /// The most that one request may send [default: 1024]
    #[arg(long, env = "POSTLINK_MAX_UPLOAD", value_name = "MIB")]
    max_upload: Option<NonZeroU32>,
    /// How many requests may be under way at once [default: 128]
    #[arg(long, env = "POSTLINK_MAX_REQUESTS", value_name = "N")]
    max_requests: Option<NonZeroU32>,
    /// How long a request may take to arrive, and how long its answer [default: 60]
    #[arg(long, env = "POSTLINK_REQUEST_TIMEOUT", value_name = "SECONDS")]
    request_timeout: Option<NonZeroU32>,
    /// The memory for open databases and lists of builds [default: 256]
    #[arg(long, env = "POSTLINK_MEMORY_CACHE", value_name = "MIB")]
    memory_cache: Option<NonZeroU32>,
    #[command(flatten)]
    symbols: SymbolFlags,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim().to_ascii_lowercase().replace("localhost", "127.0.0.1");
    let port_alone = text.parse().map(|port: u16| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    port_alone.or(text.parse()).map_err(|_| "give an address and a port, such as 127.0.0.1:8310 or [::]:8310")
}

impl Serve {
    pub fn run(&self, context: &Context<'_>) -> Result<()> {
        let default = SocketAddr::from((Ipv4Addr::LOCALHOST, DEFAULT_PORT));
        let address = self.listen.or(context.settings.serve.listen).unwrap_or(default);
        let access = self.access(address, context)?;
        context.store.check_settings()?;
        let Some((resolver, options)) = self.symbols.resolver(context, log_fetching)? else { return Ok(()) };
        if self.symbols.uses_store()
            && let Err(error) = context.store.must_exist()
        {
            context.console.warning(error);
        }
        give_back_freed_memory();
        let is_quiet = context.console.is_quiet();
        let service = Service::new(Setup {
            store: context.store.clone(),
            resolver,
            options,
            access,
            limits: self.limits(context),
            log: if is_quiet { Box::new(|_| {}) } else { Box::new(log) },
        });

        let cannot_listen = |cause| CommandError::CannotListen { address, cause };
        let listener = Listener::bind(address).map_err(cannot_listen)?;
        let stop = Stop::default();
        let on_signal = stop.clone();
        // Without the handler a signal still ends the server, which has nothing to lose.
        let _ = ctrlc::set_handler(move || on_signal.ask());
        context.console.print(&format!("listening on http://{}\n", listener.address().map_err(cannot_listen)?));
        Ok(listener.serve(service, &stop).map_err(cannot_listen)?)
    }

    fn access(&self, address: SocketAddr, context: &Context<'_>) -> Result<Access> {
        let secret = std::env::var_os("POSTLINK_TOKEN").unwrap_or_default();
        if let Some(token) = Token::new(&secret.to_string_lossy()) {
            Ok(Access::WithToken(token))
        } else if self.allow_anonymous.or(context.settings.serve.allow_anonymous) == Some(true) {
            Ok(Access::Anyone)
        } else if address.ip().is_loopback() {
            Ok(Access::ThisMachine)
        } else {
            Err(CommandError::OpenWithoutToken { address }.into())
        }
    }

    fn limits(&self, context: &Context<'_>) -> Limits {
        let (keys, default) = (&context.settings.serve, Limits::default());
        let bytes = |mebibytes: NonZeroU32| u64::from(mebibytes.get()) << 20;
        let time = |seconds: NonZeroU32| Duration::from_secs(seconds.get().into());
        Limits {
            upload_bytes: self.max_upload.or(keys.max_upload).map_or(default.upload_bytes, bytes),
            requests: self.max_requests.or(keys.max_requests).map_or(default.requests, |count| count.get() as usize),
            time: self.request_timeout.or(keys.request_timeout).map_or(default.time, time),
            cache_bytes: self.memory_cache.or(keys.memory_cache).map_or(default.cache_bytes, bytes),
        }
    }
}

/// glibc gives each thread a heap of its own, and keeps ever larger blocks in them. A server would then
/// hold the sum of all its threads' peaks.
#[allow(unsafe_code)]
fn give_back_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: both calls only set numbers, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, rayon::current_num_threads().try_into().unwrap_or(1));
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}

fn log(line: &str) {
    let _ = std::io::stderr().write_all((escape_for_ci(line) + "\n").as_bytes());
}

fn log_fetching(event: Event<'_>) {
    if let Event::Warning(warning) = event {
        log(&format!("postlink: warning: {warning}"));
    }
}
