//! The command line, on the committed demo. These tests need only Rust, and run on Windows too.

mod bases;
mod breakpad;
mod buckets;
mod check;
#[path = "../common/mod.rs"]
mod common;
mod compact;
mod copying;
mod corpus;
mod crash_page;
mod crash_texts;
mod dialects;
mod diff;
mod diff_views;
mod exceptions;
mod folders;
mod inputs;
mod integrity;
mod large_maps;
mod layers;
mod library;
mod lists;
mod manual;
mod originals;
mod other_modules;
mod packages;
mod packed_reports;
mod page;
mod projects;
mod provenance;
mod random_layouts;
mod rebase;
mod resolve;
mod retention;
mod schema;
mod scoring;
mod serve;
mod serve_browse;
mod serve_debuggers;
mod serve_store;
mod settings;
mod shipped;
mod store;
mod triage;
#[cfg(unix)]
mod unix;
mod vendors;
mod verdicts;
#[cfg(windows)]
mod windows;
