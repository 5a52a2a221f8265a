//! postlink against real linkers, loaders, debuggers and build systems. tests/run.sh installs
//! them and runs this; a missing tool fails its test.

mod browser;
mod builds;
#[path = "../common/mod.rs"]
mod common;
mod cores;
mod debuginfod;
mod diff;
mod diff_code;
mod diff_page;
mod dwarf;
mod elf;
mod exports;
mod gdb;
mod links;
mod listings;
mod maps;
mod mingw;
mod msbuild;
mod pdbs;
mod peers;
mod profiles;
mod served_browse;
mod served_page;
mod served_symbols;
mod source;
mod symbols;
mod tab;
mod walks;
mod wine;

use common::{Sandbox, in_repository};

/// A sandbox with the files of tests/lab/sources, and the demo's sources.
fn workshop() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(in_repository("tests/lab/sources"), "");
    sandbox.copy(in_repository("examples/demo/src"), "");
    sandbox
}

/// The start of a command that compiles for Windows with no runtime library.
fn cl(cpu: &str) -> String {
    format!("clang-cl-19 --target={cpu}-pc-windows-msvc /c /O2 /Gy /GS- /Zl")
}

const LINK_DLL: &str = "lld-link-19 /nodefaultlib /DLL /entry:DllMain";
