//! The step after the linker: it checks link settings, plans DLL bases, archives symbols and
//! resolves crashes.
//!
//! The product is the `postlink` command. This library has its entry points, and [`Database`], which
//! looks addresses up in an archived symbol database. ARCHITECTURE.md maps the rest.

mod address;
mod archive;
mod bases;
mod check;
mod cli;
mod error;
mod files;
mod formats;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod gdb;
mod identity;
mod limits;
mod module;
mod names;
mod patterns;
mod report;
mod resolve;
mod store;
mod symbols;
mod symdb;

pub use cli::{cargo_main, main};
pub use error::Error;
pub use symdb::{Database, Frame, Frames};
