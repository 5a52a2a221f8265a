//! The step after the linker: it checks link settings, plans DLL bases, archives symbols and
//! resolves crashes.
//!
//! The `postlink` command is built on this library, and a Rust program such as an xtask can do the
//! same jobs without it:
//!
//! | to | use |
//! |---|---|
//! | read `postlink.toml` | [`Settings`] |
//! | check, rebase and archive | [`Pipeline`] |
//! | turn a crash report into functions, files and lines | [`Resolver`], on a [`Store`] or from [`Settings::resolver`] |
//! | look many addresses up in one build | [`Database`] |
//!
//! examples/xtask.rs shows them together.
//!
//! # Features
//!
//! `cli` is the command line with its reports, and `serve` adds the server to it. Both are on by
//! default: depend on postlink with `default-features = false` to leave out their crates.
//! `network`, which `cli` includes, lets a
//! [`Resolver`] fetch from symbol servers over HTTP.

#![cfg_attr(not(feature = "serve"), allow(dead_code, unused_imports, reason = "some jobs have only a command"))]

mod archive;
mod bases;
mod check;
#[cfg(feature = "cli")]
mod cli;
mod diff;
mod fetch;
mod files;
mod formats;
#[cfg(all(any(test, fuzzing), feature = "serve"))]
#[doc(hidden)]
pub mod fuzz;
mod gdb;
mod model;
mod module;
mod net;
mod patterns;
mod pipeline;
mod report;
mod repository;
mod resolve;
#[cfg(feature = "serve")]
mod serve;
mod settings;
mod storage;
mod store;
mod symdb;
mod threads;
mod vendors;

pub use archive::{Archived, Skipped};
pub use bases::{Action, Rebased};
pub use check::{Finding, Severity, Status as FindingStatus};
#[cfg(feature = "cli")]
pub use cli::{cargo_main, main};
pub use model::error::{Error, ErrorKind};
pub use pipeline::{Event, Outcome, Pipeline};
pub use resolve::{Answer, AnswerStatus, Reason, ReasonKind, ResolveOptions, Resolver, SourceFrame};
pub use settings::Settings;
pub use store::Store;
pub use symdb::{BuildInfo, Database, Frame, Frames};
