//! `diff` finds each function again in real rebuilds, whose names and paths differ.

use serde_json::Value;

use crate::common::Sandbox;
use crate::{LINK_DLL, cl};

/// Each function has `nop`s of a known number, so that none is folded and growth is known to the byte.
const PAINT: &str = r#"
#define CODE(n) __asm__(".fill %c0, 1, 0x90" : : "i"(n))
#define KEEP __attribute__((noinline))
namespace { KEEP void hidden() { CODE(11); } }
static KEEP void helper() { CODE(12); }
static KEEP void scale(int) { CODE(13); }
static KEEP void scale(double) { CODE(14 + GROWTH); }
template <int N> KEEP void fill() { CODE(N); }
void other();
__declspec(dllexport) void paint(int n) {
    auto first = []() KEEP { CODE(15); };
    auto second = []() KEEP { CODE(16); };
    hidden(); helper(); scale(n); scale(n * 1.0); first(); second(); other();
    fill<20>(); fill<30 + GROWTH>();
}
extern "C" int _fltused = 0;
extern "C" int DllMain(void *, int, void *) { return 1; }
"#;

const OTHER: &str = r#"
static __attribute__((noinline)) void helper() { __asm__(".fill %c0, 1, 0x90" : : "i"(40 + 2 * GROWTH)); }
void other() { helper(); }
"#;

const PLUG: &str = r#"
#![no_std]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
#[inline(never)]
fn keep<T>(value: T) -> T { core::hint::black_box(value) }
#[inline(never)]
fn call(action: impl Fn() -> u32) -> u32 { action() + 1 }
#[inline(never)]
fn grows() {
    unsafe { core::arch::asm!(".fill {}, 1, 0x90", const if cfg!(grown) { 164 } else { 100 }) }
}
#[unsafe(no_mangle)]
pub extern "C" fn plug(x: u32) -> u32 {
    grows();
    call(|| keep(x) * 3) + call(|| keep(x as u8) as u32) + keep([x; 3])[1]
}
"#;

fn build_cpp(lab: &Sandbox, folder: &str, growth: u32) {
    lab.write(format!("{folder}/src/paint.cpp"), PAINT);
    lab.write(format!("{folder}/src/more/other.cpp"), OTHER);
    let compile = format!("{} /Z7 /DGROWTH={growth} $PWD/src/paint.cpp $PWD/src/more/other.cpp", cl("x86_64"));
    let link = format!("{LINK_DLL} /DEBUG /MAP paint.obj other.obj /out:bin/paint.dll");
    lab.shell(&format!("cd {folder}; mkdir bin; {compile}; {link}"));
}

fn module(lab: &Sandbox, old: &str, new: &str) -> Value {
    lab.json(&format!("diff {old}/bin {new}/bin")).exits(0).list("modules").remove(0)
}

/// The rows of a list, each as its name and its growth.
fn rows(module: &Value, list: &str, name: &str) -> Vec<(String, i64)> {
    let size = |value: &Value| value.as_i64().unwrap_or(0);
    let row = |row: &Value| (row[name].as_str().unwrap().to_owned(), size(&row["new_size"]) - size(&row["old_size"]));
    module[list].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn cpp_built_in_another_folder_differs_only_where_it_grew() {
    let lab = Sandbox::new();
    for (folder, growth) in [("one", 0), ("deeper/two", 0), ("three", 100)] {
        build_cpp(&lab, folder, growth);
    }
    let same = module(&lab, "one", "deeper/two");
    assert_eq!((rows(&same, "functions", "function"), rows(&same, "files", "path")), (vec![], vec![]));

    let grown = module(&lab, "deeper/two", "three");
    let functions = rows(&grown, "functions", "function");
    let names: Vec<&str> = functions.iter().map(|(name, _)| name.split('(').next().unwrap()).collect();
    assert_eq!(names, ["helper", "fill<130>", "scale", "fill<30>"]);
    assert_eq!((functions[0].1, functions[2].1), (200, 100));
    assert_eq!(rows(&grown, "templates", "template"), [("fill<>".to_owned(), 100)]);
    assert_eq!(rows(&grown, "files", "path"), [("more/other.cpp".to_owned(), 200), ("paint.cpp".to_owned(), 200)]);
}

#[test]
fn a_map_and_a_pdb_have_the_same_functions() {
    let lab = Sandbox::new();
    build_cpp(&lab, "map", 0);
    build_cpp(&lab, "pdb", 0);
    lab.remove("map/bin/paint.pdb");
    lab.remove("pdb/bin/paint.map");
    let compared = module(&lab, "map", "pdb");
    // A map's sizes may include the padding, up to 15 bytes.
    for function in compared["functions"].as_array().unwrap() {
        let sizes = function["old_size"].as_u64().zip(function["new_size"].as_u64());
        assert!(sizes.is_some_and(|(old, new)| (new..new + 16).contains(&old)), "{compared:#}");
    }
}

#[test]
fn rust_with_other_hashes_differs_only_where_it_grew() {
    let lab = Sandbox::new();
    for (scheme, flags) in [("default", ""), ("v0", "-C symbol-mangling-version=v0")] {
        for (folder, more) in [("old", ""), ("new", "--cfg grown")] {
            lab.write(format!("{scheme}/{folder}/plug.rs"), PLUG);
            lab.shell(&format!(
                "mkdir {scheme}/{folder}/bin; cd {scheme}/{folder}
                rustc --target x86_64-pc-windows-msvc --crate-type lib --emit obj=plug.obj -g -O -C panic=abort \
                    -C codegen-units=1 -C metadata={folder} $CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS \
                    {flags} {more} plug.rs
                lld-link-19 /nodefaultlib /DLL /noentry /DEBUG /MAP /export:plug plug.obj /out:bin/plug.dll"
            ));
        }
        let map = |folder: &str| lab.text(format!("{scheme}/{folder}/bin/plug.map"));
        let old_map = map("old");
        let symbol = old_map.split_whitespace().find(|word| word.contains("4keep")).unwrap();
        assert!(!map("new").contains(symbol), "{symbol} did not change");
        let grown = module(&lab, &format!("{scheme}/old"), &format!("{scheme}/new"));
        assert_eq!(rows(&grown, "functions", "function"), [("plug::grows".to_owned(), 64)], "{scheme}");
    }
}
