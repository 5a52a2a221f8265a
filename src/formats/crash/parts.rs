//! Finds the few parts that a line of any layout can have: an index, addresses, a module, a symbol,
//! and the offsets that are joined to them. What an unjoined number means is left to `place`.

use super::Exception;
use super::labels::{self, Label};
use super::tokens::{Number, Token};
use crate::model::address::PAGE_BYTES;

/// Words that stand where a name would, or lead to one.
const NOT_NAMES: &[&str] = &[
    "unknown",
    "unknownfunction",
    "unknownmodule",
    "no",
    "not",
    "null",
    "none",
    "inline",
    "inlined",
    "in",
    "at",
    "by",
    "from",
    "of",
    "frame",
    "function",
    "symbol",
    "module",
    "n",
    "a",
    "pc",
    "ip",
    "unresolved",
    "anonymous",
    "nosymbols",
    "bytes",
    "byte",
    "called",
    "line",
    "address",
    "offset",
    "unavailable",
    "error",
    "discriminator",
    "deleted",
    "is",
    "was",
    "to",
    "and",
    "with",
    "base",
    "size",
];

/// A frame's number in its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Index {
    /// Read as hexadecimal, which keeps the order of decimal numbers too.
    pub value: u64,
    /// It has a `#`, so it is no count or id that merely stands there.
    pub is_marked: bool,
    /// Nothing but marks stands before it.
    pub starts_line: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Labelled<'a> {
    pub number: Number<'a>,
    pub label: Label,
}

/// `name+offset`
#[derive(Clone, Copy, Debug)]
pub(super) struct NamedOffset<'a> {
    pub name: &'a str,
    pub offset: Number<'a>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Parts<'a> {
    pub index: Option<Index>,
    pub module: Option<&'a str>,
    /// `module+offset`, or `base+offset`.
    pub offset: Option<Number<'a>>,
    pub base: Option<Number<'a>>,
    /// `module!number`, which is an address in some layouts and an offset in others.
    pub after_module: Option<Number<'a>>,
    /// `module!name`, with or without an offset.
    pub function: Option<&'a str>,
    /// The name is a symbol if the line has a module too, and may otherwise be either.
    pub named_offset: Option<NamedOffset<'a>>,
    /// `address+distance`: how far the address is into its function.
    pub distance: Option<Number<'a>>,
    /// The text, the section or selector, and the offset.
    pub pair: Option<(&'a str, u16, u64)>,
    /// Those that are joined to nothing.
    pub numbers: Vec<Labelled<'a>>,
    /// The word beside the first address, which may be a module or a function.
    pub name: Option<&'a str>,
}

fn is_name(word: &str) -> bool {
    word.len() > 1 && !NOT_NAMES.contains(&labels::folded(word).as_str()) && !labels::is_register(word)
}

fn is_address(token: &Token<'_>) -> bool {
    matches!(token, Token::Number(number) if number.is_wide() && !Exception::is_usual_code(number.hex))
}

fn index(tokens: &[Token<'_>]) -> Option<Index> {
    const LONGEST: usize = 4;
    let mut found = None;
    for (at, token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..at], tokens.get(at + 1));
        match token {
            Token::Number(number) if number.text.len() <= LONGEST && !number.has_prefix() => {
                let is_marked = before.last() == Some(&Token::Mark('#')) || at < 2 && after == Some(&Token::Mark('#'));
                let starts_line = before.iter().rev().all(|token| matches!(token, Token::Mark(_)));
                let index = Index { value: number.hex, is_marked, starts_line };
                let is_error =
                    matches!(before, [.., Token::Word(word), Token::Mark('#')] if word.eq_ignore_ascii_case("error"));
                let is_id = is_error || !matches!(labels::label(before), Label::None | Label::At);
                if is_marked && !is_id {
                    return Some(index);
                }
                if !is_id && number.text.len() < LONGEST {
                    found = Some(index);
                }
            }
            Token::Module(_) | Token::Symbol(_) | Token::Pair { .. } | Token::Mark('+') => break,
            _ if is_address(token) => break,
            _ => {}
        }
    }
    found
}

/// The token that an offset is joined to, past brackets and the like.
fn anchor(before: &[Token<'_>]) -> Option<usize> {
    const FARTHEST: usize = 5;
    let is_between = |token: &Token<'_>| matches!(token, Token::Mark(_) | Token::Word("at" | "const"));
    let distance = before.iter().rev().take(FARTHEST).position(|token| !is_between(token))?;
    Some(before.len() - 1 - distance)
}

/// A line may name the program too. The module is the one that the address is said to be in.
fn module<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    let is_colon = |token: &Token<'_>| matches!(token, Token::Mark(':' | '='));
    let mut best: Option<(u8, &str)> = None;
    for (at, token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..at], &tokens[at + 1..]);
        let is_introduced = anchor(before)
            .is_some_and(|word| matches!(tokens[word], Token::Word(word) if labels::folded(word).ends_with("module")));
        let (rank, name) = match (token, after) {
            (Token::Module(name), [Token::Mark('+' | '!' | '`'), ..]) => (5, *name),
            (Token::Word(name), [Token::Mark('!' | '`'), Token::Symbol(_), ..]) => (5, *name),
            (Token::Word(name), [Token::Mark('!'), Token::Number(_) | Token::Mark('+'), ..]) => (5, *name),
            (Token::Module(name), _) if is_introduced => (4, *name),
            (Token::Word(name), _) if is_introduced && is_name(name) && before.iter().rev().take(2).any(is_colon) => {
                (1, *name)
            }
            (Token::Module(name), _) => (if name.to_ascii_lowercase().ends_with(".exe") { 2 } else { 3 }, *name),
            (Token::Word(name), [Token::Mark(')' | '}' | ']'), ..]) if is_name(name) => match before {
                [.., address, Token::Mark('(' | '{' | '[')] if is_address(address) => (1, *name),
                [.., Token::Word(_), Token::Mark('+'), Token::Number(_), Token::Mark('(')] => (1, *name),
                _ => continue,
            },
            _ => continue,
        };
        if best.is_none_or(|(best, _)| rank > best) {
            best = Some((rank, name));
        }
    }
    best.map(|(_, name)| name)
}

/// The nearest word after the first address, or else the one just before it.
fn name_beside_address<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    let address = tokens.iter().position(is_address)?;
    let is_between = |token: &&Token<'_>| matches!(token, Token::Mark(_) | Token::Number(_) | Token::Word("in" | "at"));
    let mut rest = tokens[address..].iter().skip_while(is_between);
    let after = rest.next().filter(|_| rest.next() != Some(&Token::Mark('=')));
    let is_label =
        tokens[..address].last() == Some(&Token::Mark(':')) || labels::label(&tokens[..address]) != Label::None;
    let before = anchor(&tokens[..address]).filter(|_| !is_label).map(|at| &tokens[at]);
    [after, before].into_iter().find_map(|token| match token {
        Some(Token::Word(word)) if is_name(word) => Some(*word),
        _ => None,
    })
}

impl<'a> Parts<'a> {
    pub fn of(tokens: &[Token<'a>]) -> Self {
        let mut parts =
            Self { index: index(tokens), module: module(tokens), name: name_beside_address(tokens), ..Self::default() };
        for (at, token) in tokens.iter().enumerate() {
            match (&tokens[..at], *token) {
                ([.., Token::Mark('!'), Token::Mark('+')] | [.., Token::Mark('!')], Token::Number(number)) => {
                    parts.after_module.get_or_insert(number);
                }
                ([before @ .., Token::Mark('+')], Token::Number(offset)) => match anchor(before) {
                    Some(anchor) => parts.join(tokens[anchor], offset),
                    None if offset.is_wide() => parts.numbers.push(Labelled { number: offset, label: Label::None }),
                    None => {}
                },
                (before, Token::Number(number)) => {
                    parts.numbers.push(Labelled { number, label: labels::label(before) })
                }
                (before, Token::Pair { text, first, second }) if labels::label(before) != Label::Register => {
                    parts.pair.get_or_insert((text, first, second));
                }
                (_, Token::Symbol(name)) => {
                    parts.function.get_or_insert(name);
                }
                _ => {}
            }
        }
        parts
    }

    fn join(&mut self, anchor: Token<'a>, offset: Number<'a>) {
        match anchor {
            Token::Module(_) => self.offset = self.offset.or(Some(offset)),
            Token::Number(base) if base.is_wide() && base.hex % PAGE_BYTES == 0 && base.hex != 0 => {
                self.numbers.retain(|other| other.number != base);
                self.base = Some(base);
                self.offset = self.offset.or(Some(offset));
            }
            Token::Number(address) if address.is_wide() => self.distance = Some(offset),
            Token::Symbol(name) => self.named_offset = self.named_offset.or(Some(NamedOffset { name, offset })),
            // `filter+0x1060` in a line that also has the path of filter.dll.
            Token::Word(name) if self.module.is_some_and(|module| is_stem_of(name, module)) => {
                self.offset = self.offset.or(Some(offset));
            }
            Token::Word(name) if is_name(name) && offset.hex < u64::from(u32::MAX) => {
                self.named_offset = self.named_offset.or(Some(NamedOffset { name, offset }));
            }
            _ => {}
        }
    }

    pub fn labelled(&self, label: Label) -> Option<Number<'a>> {
        self.numbers.iter().find(|found| found.label == label).map(|found| found.number)
    }

    /// Whether a number is joined to a name, which no log line does by chance. `x+1` is arithmetic.
    pub fn has_join(&self) -> bool {
        let is_telling = |named: NamedOffset<'_>| {
            self.module.is_some()
                || named.offset.has_prefix()
                || named.offset.decimal.is_none() && named.offset.hex > 0xff
                || named.offset.text.len() >= 4 && !named.name.contains(char::is_numeric)
        };
        self.offset.is_some()
            || self.module.is_some() && (self.after_module.is_some() || self.pair.is_some())
            || self.named_offset.is_some_and(is_telling)
    }
}

fn is_stem_of(name: &str, module: &str) -> bool {
    crate::model::identity::stem(module).eq_ignore_ascii_case(name)
}

/// A stack that lost its line breaks is cut again: before each `#1`, or else after each `[address]` or `module+offset`.
pub(super) fn rows<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut indexes = Vec::new();
    let mut bracketed = Vec::new();
    let mut joins: Vec<(usize, u64)> = Vec::new();
    for at in 0..tokens.len() {
        match &tokens[at..] {
            [Token::Mark('#'), Token::Number(_), ..] if labels::label(&tokens[..at]) != Label::Other => {
                indexes.push(at)
            }
            [Token::Mark('['), address, Token::Mark(']'), ..] if is_address(address) => bracketed.push(at + 3),
            [Token::Module(_) | Token::Symbol(_), Token::Mark('+'), Token::Number(offset), ..] => {
                // `module!name+0x60 (module+0x1060)` is one place, said twice.
                let is_symbol = |at: usize| matches!(tokens[at], Token::Symbol(_));
                if joins.first().is_none_or(|&(first, _)| is_symbol(first - 3) == is_symbol(at)) {
                    joins.push((at + 3, offset.hex));
                }
            }
            _ => {}
        }
    }
    joins.dedup_by_key(|(_, offset)| *offset);
    joins.pop();
    let has_several_modules = tokens.iter().filter(|token| matches!(token, Token::Module(_))).nth(1).is_some();
    bracketed.pop();
    let cuts = if indexes.len() > 1 {
        indexes
    } else if has_several_modules && !bracketed.is_empty() {
        bracketed
    } else {
        joins.into_iter().map(|(end, _)| end).collect()
    };
    let starts = std::iter::once(0).chain(cuts.iter().copied());
    let ends = cuts.iter().copied().chain([tokens.len()]);
    starts.zip(ends).map(|(start, end)| &tokens[start..end]).collect()
}
