//! All that the store knows of one build.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::{ServedPage, build_view, link, release_view, served, time};
use crate::formats::link::Options;
use crate::model::link_facts::{LineCoverage, Toolchain};
use crate::model::original::OriginalKind;
use crate::store::{Build, Originals};
use crate::symdb::{Meta, Source};

/// A module that never changes is archived with every release.
const RECORDS_SHOWN: usize = 50;

fn source_name(source: Source) -> &'static str {
    match source {
        Source::Pdb => "a PDB",
        Source::Dwarf => "DWARF",
        Source::Map => "a map",
        Source::SymbolTable => "the symbol table",
        Source::Listing => "listings",
        Source::Breakpad => "a Breakpad file",
        Source::Exports => "the exports",
        Source::Other => "a kind of file that this version does not know",
    }
}

fn kind_name(kind: OriginalKind) -> &'static str {
    match kind {
        OriginalKind::Binary => "binary",
        OriginalKind::Pdb => "PDB",
        OriginalKind::DebugFile => "debug file",
        OriginalKind::DwarfPart => "part of the DWARF",
        OriginalKind::Map => "map",
        OriginalKind::Breakpad => "Breakpad file",
        OriginalKind::Other => "other",
    }
}

/// `None` for Microsoft's, which is also recorded when nothing shows the tools.
fn toolchain_name(toolchain: Toolchain) -> Option<&'static str> {
    match toolchain {
        Toolchain::Clang => Some("clang and lld-link"),
        Toolchain::CMake => Some("CMake"),
        Toolchain::Cargo => Some("Cargo"),
        Toolchain::Gnu => Some("gcc or clang"),
        Toolchain::Delphi => Some("Delphi or C++Builder"),
        Toolchain::Go => Some("Go"),
        Toolchain::Microsoft => None,
    }
}

fn link_view(meta: &Meta) -> Value {
    let facts = meta.link_facts.clone().unwrap_or_default();
    let incremental = facts.pdb.as_ref().map(|pdb| pdb.incremental).or(facts.map.map(|map| map.incremental));
    let opt_ref = meta.link_command.as_deref().and_then(|command| Options::parse(command).opt_ref());
    json!({
        "toolchain": toolchain_name(facts.toolchain),
        "aslr": meta.aslr,
        "incremental": incremental,
        "opt_ref": opt_ref.map(|opt_ref| json!({ "is_on": opt_ref.is_on(), "why": opt_ref.to_string() })),
        "debug_runtime": facts.debug_runtime,
        "command": meta.link_command,
    })
}

fn symbols_view(meta: &Meta) -> Value {
    let facts = meta.link_facts.clone().unwrap_or_default();
    let objects_without_lines = match &facts.lines {
        LineCoverage::Pdb(lines) | LineCoverage::Map(lines) => lines.count_without_lines(),
        _ => 0,
    };
    let code_sections = meta.sections.iter().filter(|section| section.code);
    json!({
        "sources": meta.sources.iter().map(|&source| source_name(source)).collect::<Vec<_>>(),
        "debug_name": meta.debug_name,
        "functions": meta.functions,
        "may_lack_functions": meta.may_lack_functions || meta.has_only_exports(),
        "bytes_with_lines": meta.bytes_with_lines,
        "code_bytes": code_sections.map(|section| u64::from(section.size)).sum::<u64>(),
        "objects_without_lines": objects_without_lines,
        "missing_dwarf_files": meta.missing_dwarf_files,
        "has_unwind_data": meta.unwind.is_some(),
    })
}

fn originals_view(originals: &Originals) -> Value {
    let files = originals.files.iter().map(|original| &original.file);
    let files = files.map(|file| json!({ "name": file.name, "kind": kind_name(file.kind), "bytes": file.bytes }));
    json!({ "files": files.collect::<Vec<_>>(), "damaged": originals.damage.len() })
}

/// The latest first.
fn history(build: &Build) -> Vec<Value> {
    let mut records: Vec<_> = build.archive_records().collect();
    records.sort_by_key(|record| Reverse(record.archived));
    let rows = records.into_iter().take(RECORDS_SHOWN).map(|record| {
        let release = record.release.as_deref().map(release_view);
        json!({ "archived": time(record.archived), "release": release, "base": record.base })
    });
    rows.collect()
}

/// `originals` is `None` if the store could not say what is kept.
pub(crate) fn build_page(build: &Build, originals: Option<&Originals>) -> ServedPage {
    let (summary, key) = (build.summary(), build.key());
    let context = json!({
        "build": build_view(build),
        "key": { "module": key.module, "id": key.id },
        "platform": build.meta.identity.platform,
        "siblings_link": link("/builds", &[("module", &summary.module)]),
        "bases": summary.bases,
        "repository": summary.provenance.repository,
        "notes": summary.provenance.meta.iter().collect::<Vec<_>>(),
        "link": link_view(&build.meta),
        "symbols": symbols_view(&build.meta),
        "database_bytes": summary.bytes,
        "symbol_file_bytes": summary.original_bytes,
        "originals": originals.map(originals_view),
        "history": history(build),
        "record_count": build.records.len(),
    });
    served(include_str!("../../../../templates/serve/build.html"), context)
}
