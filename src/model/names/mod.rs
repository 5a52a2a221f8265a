//! Decorated names, and what they are in the source.

mod microsoft;

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::panic::catch_unwind;

use msvc_demangler::{DemangleFlags as Flags, Name, Operator, ParseResult, Type};

/// Visual C++ replaces longer names by a hash.
const LONGEST_DECORATED: usize = 4096;
/// Back references let a short name stand for a text of any length.
const LONGEST_UNDECORATED: usize = 64 * 1024;
/// How deep the types in a Visual C++ name may nest. The other two demanglers have limits of their own.
const DEEPEST_NESTING: usize = 96;

/// The spelling of `undname`.
const ANONYMOUS_NAMESPACE: &[u8] = b"`anonymous namespace'";

/// The name with its parameters, as `undname` prints it without access, return type and calling
/// convention. A name that cannot be read, or is past the limits above, is returned as it is.
///
/// On `x86`, C names carry a leading underscore and the size of their arguments.
pub(crate) fn undecorate(symbol: &str, x86: bool) -> Cow<'_, str> {
    let flags = Flags::NO_ACCESS_SPECIFIERS
        | Flags::NO_FUNCTION_RETURNS
        | Flags::NO_MS_KEYWORDS
        | Flags::NO_MEMBER_TYPE
        | Flags::MS_TYPENAMES
        | Flags::SPACE_BEFORE_POINTER;
    let c_name = if x86 { without_c_decoration(symbol) } else { symbol };
    demangle(symbol, flags).or_else(|| demangle(c_name, flags)).map_or(Cow::Borrowed(c_name), Cow::Owned)
}

fn demangle(symbol: &str, flags: Flags) -> Option<String> {
    if !(symbol.starts_with('?') || symbol.starts_with("_Z") || symbol.starts_with("_R")) {
        return None;
    }
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        // `#` leaves out the hash. A C++ name without parameters may also get here, and reads the same.
        let mut text = BoundedText::default();
        write!(text, "{rust:#}").ok()?;
        return (!text.0.contains("{recursion limit reached}")).then_some(text.0);
    }
    if symbol.len() > LONGEST_DECORATED {
        return None;
    }
    // Both crates may panic on a malformed name, which then stays as it is.
    if symbol.starts_with('?') {
        catch_unwind(|| demangle_microsoft(symbol, flags)).unwrap_or(None)
    } else {
        catch_unwind(|| demangle_itanium(symbol)).unwrap_or(None)
    }
}

fn demangle_microsoft(symbol: &str, flags: Flags) -> Option<String> {
    let symbol = with_hashed_namespaces(symbol);
    let symbol = with_deduced_types_as_classes(&symbol);
    if !microsoft::is_within_limits(&symbol) {
        return None;
    }
    let mut parsed = msvc_demangler::parse(&symbol).ok()?;
    forget_return_type(&mut parsed);
    let text = msvc_demangler::serialize(&parsed, flags);
    (text.len() <= LONGEST_UNDECORATED).then_some(text)
}

/// The type of a pointer to a function is written around the name, and the demangler's flag leaves
/// out only the first half. A conversion operator is named after its return type, and keeps it.
fn forget_return_type(parsed: &mut ParseResult<'_>) {
    if let Type::MemberFunction(.., returned) | Type::NonMemberFunction(.., returned) = &mut parsed.symbol_type
        && !is_conversion_operator(&parsed.symbol.name)
    {
        **returned = Type::None;
    }
}

fn is_conversion_operator(name: &Name<'_>) -> bool {
    match name {
        Name::Template(name, _) => is_conversion_operator(name),
        _ => *name == Name::Operator(Operator::Conversion),
    }
}

/// Visual C++ 6 names an anonymous namespace `?%` and the source's path. Later versions write `?A0x`
/// and a hash, which is all that the demangler knows.
fn with_hashed_namespaces(symbol: &str) -> Cow<'_, str> {
    if !symbol.contains('%') {
        return Cow::Borrowed(symbol);
    }
    let parts = symbol.split('@').map(|part| if part.starts_with("?%") { "?A0x0" } else { part });
    Cow::Owned(parts.collect::<Vec<_>>().join("@"))
}

/// Clang writes a deduced return type, as every lambda has, `?A?<auto>@@`. The demangler can read it as a class.
fn with_deduced_types_as_classes(symbol: &str) -> Cow<'_, str> {
    if symbol.contains("?A?<") { Cow::Owned(symbol.replace("?A?<", "?AV<")) } else { Cow::Borrowed(symbol) }
}

fn demangle_itanium(symbol: &str) -> Option<String> {
    let mut text = BoundedText::default();
    let options = cpp_demangle::DemangleOptions::default();
    cpp_demangle::Symbol::new(symbol).ok()?.structured_demangle(&mut text, &options).ok()?;
    Some(text.0)
}

/// Fails once it is full, which stops the demangler that writes to it.
#[derive(Default)]
struct BoundedText(String);

impl Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LONGEST_UNDECORATED {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}

/// A name from a PDB, with one spelling for all anonymous namespaces. Visual C++ also writes
/// `` `anonymous-namespace' ``, and `?A0x` with a hash that changes with the source's path.
pub(crate) fn with_stable_namespaces(name: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr3(b'?', b'-', b'0', name).is_none() {
        return Cow::Borrowed(name);
    }
    let mut stable = Vec::new();
    let mut copied = 0;
    for end in memchr::memchr_iter(b':', name) {
        if let Some(before) = without_anonymous_namespace(&name[copied..end]) {
            stable.extend_from_slice(before);
            stable.extend_from_slice(ANONYMOUS_NAMESPACE);
            copied = end;
        }
    }
    if copied == 0 {
        return Cow::Borrowed(name);
    }
    stable.extend_from_slice(&name[copied..]);
    Cow::Owned(stable)
}

/// What comes before the anonymous namespace that `text` ends with, if it does.
fn without_anonymous_namespace(text: &[u8]) -> Option<&[u8]> {
    if let Some(before) = text.strip_suffix(b"`anonymous-namespace'") {
        return Some(before);
    }
    let (before, hash) = text.split_last_chunk::<8>()?;
    let before = before.strip_suffix(b"A0x")?;
    let is_whole_word = before.last().is_none_or(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_');
    (is_whole_word && hash.iter().all(u8::is_ascii_hexdigit)).then(|| before.strip_suffix(b"?").unwrap_or(before))
}

/// Whether this is a name such as `$$$00001`, which Microsoft's assemblers make up for code outside any `PROC`.
pub(crate) fn is_placeholder(name: &[u8]) -> bool {
    let Some(rest) = name.strip_prefix(b"$$").or(name.strip_prefix(b"_$$")) else { return false };
    let number = rest.strip_prefix(b"$").unwrap_or(rest);
    !number.is_empty() && number.iter().all(u8::is_ascii_hexdigit)
}

/// `_name`, `_name@8`, `@name@8` and `name@@8` are all `name`.
fn without_c_decoration(symbol: &str) -> &str {
    if symbol.starts_with('?') || symbol.contains('$') {
        return symbol;
    }
    match symbol.rsplit_once('@') {
        Some((name, size)) if !size.is_empty() && size.bytes().all(|byte| byte.is_ascii_digit()) => {
            name.strip_suffix('@').or(name.strip_prefix(['_', '@'])).unwrap_or(symbol)
        }
        _ => symbol.strip_prefix('_').unwrap_or(symbol),
    }
}

/// A quick test for the one decorated name at a function's address: is it this function's?
pub(crate) fn may_decorate(decorated: &[u8], plain: &[u8]) -> bool {
    if !matches!(decorated, [b'?', ..] | [b'_', b'Z' | b'R', ..] | [b'_', b'_', b'Z', ..]) {
        return decorated == plain || without_c_decoration(&String::from_utf8_lossy(decorated)).as_bytes() == plain;
    }
    // Operators, constructors and generated functions are spelt as codes, not as words.
    if decorated.starts_with(b"??") && !decorated.starts_with(b"??$") {
        return true;
    }
    let qualified = without_template_arguments(plain);
    let last = qualified.rsplit(|&byte| byte == b':').next().unwrap_or_default();
    last.starts_with(b"operator") || last.contains(&b'$') || memchr::memmem::find(decorated, last).is_some()
}

fn without_template_arguments(name: &[u8]) -> Vec<u8> {
    let mut depth = 0_i32;
    let mut outside = Vec::with_capacity(name.len());
    for &byte in name {
        match byte {
            b'<' => depth += 1,
            b'>' => depth -= 1,
            _ => {}
        }
        if depth == 0 && byte != b'>' {
            outside.push(byte);
        }
    }
    outside
}

/// The keys, as from [`comparable`], that debug information may name this symbol by.
pub(crate) fn source_spellings(decorated: &[u8]) -> Vec<String> {
    let symbol = String::from_utf8_lossy(decorated);
    match demangle(&symbol, Flags::NAME_ONLY | Flags::NO_CLASS_TYPE | Flags::MS_TYPENAMES) {
        Some(name) => vec![comparable(name.as_bytes())],
        None => vec![comparable(decorated), comparable(without_c_decoration(&symbol).as_bytes())],
    }
}

/// A source name without the spaces that tools disagree on.
pub(crate) fn comparable(plain: &[u8]) -> String {
    String::from_utf8_lossy(plain).replace(' ', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anonymous_namespaces_have_one_spelling() {
        for (name, expected) in [
            ("?A0xc3a0617d::start", "`anonymous namespace'::start"),
            ("app::A0x0badf00d::start", "app::`anonymous namespace'::start"),
            ("List<`anonymous-namespace'::Row>::add", "List<`anonymous namespace'::Row>::add"),
            ("DMA0x12345678::start", "DMA0x12345678::start"),
        ] {
            assert_eq!(with_stable_namespaces(name.as_bytes()), expected.as_bytes());
        }
        for symbol in ["?start@?A0xc3a0617d@@YAXXZ", r"?start@?%C:\app\main.cpp2871@@YAXXZ"] {
            assert_eq!(undecorate(symbol, true), "`anonymous namespace'::start(void)");
        }
    }

    #[test]
    fn names_past_the_limits_stay_decorated_on_a_small_stack() {
        let doubling_types: String = (0..9).map(|n| format!("P6AX{}@Z", n.to_string().repeat(12))).collect();
        let doubling_templates: String = (0..36)
            .map(|n| char::from_digit(n, 36).unwrap().to_ascii_uppercase())
            .map(|n| format!("S_IS{n}_S{n}_E"))
            .collect();
        let symbols = [
            format!("?f@@YAX{}H@Z", "PA".repeat(2030)),
            format!("?f@@YAXPAYPPP@{}H@Z", "0".repeat(4000)),
            format!("?f@{}@YAXXZ", "??f@".repeat(1000)),
            format!("?f@@YAXPAH{doubling_types}@Z"),
            format!("?f@@YAX{}VB@@{}@Z", "V?$A@".repeat(30), "V1@V1@@@".repeat(30)),
            format!("_Z1f{}i", "P".repeat(4000)),
            format!("_Z1f1AIiiE{doubling_templates}"),
            format!("_RINvC1a1f{}uE", "R".repeat(4000)),
        ];
        let check = move || {
            for symbol in symbols {
                assert_eq!(undecorate(&symbol, false), symbol);
            }
            let deepest = format!("?f@@YAX{}H@Z", "PA".repeat(DEEPEST_NESTING - 1));
            assert_eq!(undecorate(&deepest, false).matches('*').count(), DEEPEST_NESTING - 1);
        };
        // The size of a worker thread's stack.
        std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
    }

    #[test]
    fn undecorates_each_scheme() {
        for (symbol, x86, expected) in [
            ("?OnEraseBkgnd@CDemoView@@QAEHPAVCDC@@@Z", true, "CDemoView::OnEraseBkgnd(class CDC *)"),
            ("?square@@YAHH@Z", false, "square(int)"),
            ("?handler@@YAP6AHH@ZPBX@Z", true, "handler(void const *)"),
            ("?half@@YA?A?<auto>@@H@Z", false, "half(int)"),
            ("_DllMain@12", true, "DllMain"),
            ("@fast@8", true, "fast"),
            ("__onexit", true, "_onexit"),
            ("_onexit", false, "_onexit"),
            ("_ZN3foo3barEi", false, "foo::bar(int)"),
            ("__ZN3foo3barEi", true, "foo::bar(int)"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", false, "core::fmt::write"),
            ("?broken@", true, "?broken@"),
        ] {
            assert_eq!(undecorate(symbol, x86), expected);
        }
        assert!(undecorate("?clear@?$Root@P$AAVString@System@@@@QAEXXZ", true).ends_with("::clear(void)"));
    }
}
