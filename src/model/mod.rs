//! The words that every layer shares: addresses, build identity, symbols, limits and errors.

pub(crate) mod address;
pub(crate) mod error;
pub(crate) mod exports;
pub(crate) mod identity;
pub(crate) mod image_facts;
pub(crate) mod limits;
pub(crate) mod link_facts;
pub(crate) mod names;
pub(crate) mod original;
pub(crate) mod package_path;
pub(crate) mod provenance;
pub(crate) mod source_root;
pub(crate) mod symbols;
pub(crate) mod system;
