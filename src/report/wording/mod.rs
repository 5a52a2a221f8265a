//! The words for the typed errors, reasons and notices of the layers below: their `Display`.
//!
//! Each text gives the cause and then the fix. The file readers word their own damage, since they
//! name no flag and no setting.

mod bases;
mod check;
#[cfg(feature = "cli")]
pub(super) mod diff;
mod diff_error;
mod fetch;
mod gdb;
mod mismatch;
mod module;
#[cfg(feature = "cli")]
pub(crate) mod page;
mod pipeline;
mod repository;
mod resolve;
mod settings;
mod storage;
mod store;

/// In JSON, a value of these types is its text.
macro_rules! serialize_as_text {
    ($($type:ty),+) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )+};
}
use serialize_as_text;
