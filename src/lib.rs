//! The step after the linker.
#![allow(dead_code, unused_imports)]

mod address;
mod error;
mod files;
mod formats;
mod identity;
mod limits;
mod names;
mod symbols;
mod module;
mod patterns;
mod store;
mod symdb;
pub use error::Error;
pub use symdb::{Database, Frame, Frames};
mod archive;
mod bases;
mod check;
mod gdb;
mod resolve;
