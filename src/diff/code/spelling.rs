//! The spellings of a function's name that stay the same from build to build.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::names;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns of this file are valid")
}

/// What optimisers append to the name of a copy or a part of a function.
static CLONE_SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(\.(llvm\.[0-9A-F]+|isra|constprop|part|lto_priv|localalias|specialized|__uniq|[0-9]+))+(\.cold)?$")
});

/// Visual C++, GCC's demangler, LLVM's, and Clang's name for a lambda in a function that is not inline.
static LAMBDA: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"<lambda_[0-9a-f]+>|<lambda[0-9]*>|'lambda[0-9]*'|\$_[0-9]+"));

/// The numbers in `{closure#1}`, `{lambda(int)#2}`, `impl$3`, `dtor$4` and ``f()::`5'::Local``.
static COUNTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"#[0-9]+(\})|(\$)[0-9]+|(`)[0-9]+(')"));

/// The function around a lambda or a local class, which Clang's PDBs give as a plain scope.
static LOCAL_SCOPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"`([^`'(]*)(\([^`']*)?'::`'"));

/// In a name that the demangler could not read.
static HASHED_NAMESPACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\?A0x[0-9a-fA-F]+@"));

const ANONYMOUS_NAMESPACE: &str = "`anonymous namespace'";

pub(super) struct Spelling {
    /// As `resolve` shows it.
    pub shown: String,
    /// Without hashes, counters and the suffixes of clones.
    pub stable: String,
    /// The stable name as a PDB has it, which is without parameters, and then without spaces.
    pub bare: String,
    /// The bare name without template arguments.
    pub generic: String,
    pub has_parameters: bool,
    /// It may be a legacy name of Rust's, which tells the instances of a generic function apart only by a hash.
    pub hides_arguments: bool,
    /// It has a number that may be another function's in the next build.
    pub is_numbered: bool,
    /// `None` if the name shows no template arguments.
    pub template: Option<String>,
}

impl Spelling {
    pub fn new(text: &str, decorated: bool, x86: bool) -> Self {
        let suffix_start = if text.contains('.') { CLONE_SUFFIX.find(text).map(|found| found.start()) } else { None };
        let (symbol, suffix) = text.split_at(suffix_start.unwrap_or(text.len()));
        let readable = if decorated { names::undecorate(symbol, x86) } else { Cow::Borrowed(symbol) };
        let readable = without_rust_hash(&readable);
        let uncounted = without_counters(readable);
        let is_numbered = !suffix.is_empty() || uncounted != readable;
        let mut stable = uncounted.replace("(anonymous namespace)", ANONYMOUS_NAMESPACE);
        if stable.starts_with('?') {
            stable = HASHED_NAMESPACE.replace_all(&stable, "?A@").into_owned();
        }
        if suffix.ends_with(".cold") {
            stable.push_str(".cold");
        }

        let qualified = without_parameters(&stable);
        let has_parameters = qualified.len() < stable.len();
        let is_itanium = symbol.starts_with("_Z") || symbol.starts_with("__Z");
        let qualified = if is_itanium && has_parameters { without_return_type(qualified) } else { qualified };
        let hides_arguments = is_itanium && !has_parameters && symbol.contains("17h");
        let template = without_arguments(qualified);
        let generic = bare(template.as_deref().unwrap_or(qualified)).replace("<>", "");
        let bare = bare(qualified);
        let shown = if suffix.starts_with(".llvm.") { readable.to_owned() } else { format!("{readable}{suffix}") };
        Self { shown, stable, bare, generic, has_parameters, hides_arguments, is_numbered, template }
    }
}

/// A quick test that spares most other names the demangler.
pub(super) fn may_be_template(text: &str) -> bool {
    let mangled = text.trim_start_matches('_');
    text.contains('<') || text.contains("?$") || (mangled.len() < text.len() && mangled.starts_with(['Z', 'R']))
}

/// Some tools demangle a legacy name, and leave its hash on.
fn without_rust_hash(name: &str) -> &str {
    const HASH_DIGITS: usize = 16;
    match name.rsplit_once("::h") {
        Some((path, hash)) if hash.len() == HASH_DIGITS && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => path,
        _ => name,
    }
}

fn without_counters(name: &str) -> String {
    if !name.contains(['<', '\'', '$', '#']) {
        return name.to_owned();
    }
    COUNTER.replace_all(&LAMBDA.replace_all(name, "{lambda}"), "$1$2$3$4").into_owned()
}

fn without_parameters(name: &str) -> &str {
    let Some(close) = name.rfind(')').filter(|&close| !name[close..].contains([':', '>', '\'', '}'])) else {
        return name;
    };
    let mut depth = 0;
    for (at, byte) in name[..=close].bytes().enumerate().rev() {
        match byte {
            b')' => depth += 1,
            b'(' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return if ends_with_operator(&name[..at]) { name } else { &name[..at] };
        }
    }
    name
}

fn ends_with_operator(text: &str) -> bool {
    text.strip_suffix("operator").is_some_and(|before| !before.ends_with(is_in_identifier))
}

fn is_in_identifier(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether the `<` or `>` at this place is a bracket, and no part of an operator or an arrow.
fn is_bracket(name: &str, at: usize) -> bool {
    const OPERATORS: [&str; 8] = ["<", "<<", "<=", "<=>", ">", ">>", ">=", "->"];
    let is_operator = |operator: &&str| {
        let start = (at + 1).checked_sub(operator.len());
        start.is_some_and(|start| name.get(start..=at) == Some(*operator) && ends_with_operator(&name[..start]))
    };
    !name[..=at].ends_with("->") && !OPERATORS.iter().any(is_operator)
}

/// An Itanium name of a function template starts with the return type.
fn without_return_type(name: &str) -> &str {
    let (mut depth, mut start) = (0, 0);
    for (at, character) in name.char_indices() {
        match character {
            '<' | '>' if !is_bracket(name, at) => {}
            '<' | '(' | '{' | '`' => depth += 1,
            '>' | ')' | '}' | '\'' => depth -= 1,
            ' ' if depth == 0 => {
                if ends_with_operator(name[..at].trim_end_matches(|c: char| c.is_ascii_punctuation())) {
                    break;
                }
                if !name[at..].starts_with(" const::") {
                    start = at + 1;
                }
            }
            _ => {}
        }
    }
    &name[start..]
}

/// `List<>::add` for `List<int>::add`. `None` if the name has no template arguments.
fn without_arguments(name: &str) -> Option<String> {
    let mut template = String::new();
    let (mut depth, mut has_arguments) = (0, false);
    for (at, character) in name.char_indices() {
        match character {
            '<' | '>' if !is_bracket(name, at) => {}
            // Rust's `<Type as Trait>::method` and `<impl Type>::method` say whose method it is.
            '<' if depth == 0 && (at == 0 || name[at..].starts_with("<impl ")) => {}
            '<' => {
                if depth == 0 {
                    template.truncate(template.trim_end_matches(':').len());
                    template.push_str("<>");
                }
                depth += 1;
                has_arguments = true;
            }
            '>' if depth > 0 => {
                depth -= 1;
                continue;
            }
            _ => {}
        }
        if depth == 0 {
            template.push(character);
        }
    }
    has_arguments.then_some(template)
}

/// Leaves out what the demangler and a PDB disagree on.
fn bare(name: &str) -> String {
    let name = if name.contains("`'") { LOCAL_SCOPE.replace_all(name, "$1") } else { Cow::Borrowed(name) };
    let words = name.split_inclusive(|character| !is_in_identifier(character));
    let kept = words.filter(|word| !matches!(*word, "class " | "struct " | "enum " | "union "));
    kept.flat_map(str::chars).filter(|&character| character != ' ').collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instances_have_their_template() {
        for (name, expected) in [
            ("??$twice@H@@YAHH@Z", Some("twice<>")),
            ("twice<int>", Some("twice<>")),
            ("_Z5twiceIiET_S0_", Some("twice<>")),
            ("?add@?$List@H@@QEAAXH@Z", Some("List<>::add")),
            ("_ZN4ListIiE3addEi", Some("List<>::add")),
            ("Map<int,List<void (*)(int)> >::operator()", Some("Map<>::operator()")),
            ("List<int>::operator<<", Some("List<>::operator<<")),
            ("List<int>::operator->", Some("List<>::operator->")),
            ("<app::List<u8> as app::Draw>::draw", Some("<app::List<> as app::Draw>::draw")),
            ("app::call::<fn() -> u8>", Some("app::call<>")),
            ("_RINvCs1234_3app5twicehEB2_", Some("app::twice<>")),
            ("<app::Row as app::Draw>::draw", None),
            ("Row::operator<", None),
            ("Row::operator<=>", None),
            ("main::<lambda_1>::operator()", None),
            ("?draw@@YAXV?$List@H@@@Z", None),
        ] {
            let template = Spelling::new(name, true, false).template;
            assert_eq!(template.as_deref(), expected, "{name}");
            assert!(expected.is_none() || may_be_template(name), "{name}");
        }
    }

    #[test]
    fn any_text_has_a_spelling() {
        let pieces = ["<", ">", "(", ")", "operator", " ", "é", "::", "`", "'", "-", ".1", "_Z", "$_1", "{", "}"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..3000 {
            let name: String = (0..random.usize(0..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(Spelling::new(&name, false, false).shown, name);
            assert!(name.ends_with(without_return_type(&name)));
        }
    }
}
