//! The crash signature of Windows Error Reporting, in events 1000 and 1001, their XML, the
//! problem dialog and Report.wer. All give the same values in the same order:
//!
//! ```text
//! program version [timestamp]  module version [timestamp]  [code] offset
//! ```
//!
//! Only BEX reports differ, in putting the offset before the code, and the exception's data after it.

use std::ops::Range;

use super::line::{Certainty, Statement, wording};
use super::place::{LARGEST_MODULE, Place};
use super::{AddressSpec, Exception, ModuleQuery, NoAddress, ReadingAssumption, fast_fail_name};
use crate::model::address::{PAGE_BYTES, Va, parse_hex};

/// No label is longer than this, in any language.
const LONGEST_GAP: usize = 400;
const STATUS_STACK_BUFFER_OVERRUN: u64 = 0xc000_0409;
const UNLOADED: &str = "_unloaded";

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Name,
    Version,
    Number(u64),
}

pub(super) struct Signature {
    /// Its place has no line number yet.
    pub statement: Statement,
    /// From its first value to its offset, in bytes.
    pub span: Range<usize>,
}

impl Signature {
    fn new(place: Place, code: Option<u64>, span: Range<usize>) -> Self {
        let exception = code.map(|code| Exception::windows(code as u32));
        let statement = Statement::new(place, Certainty::Sure, wording("signature"));
        Self { statement: Statement { exception, has_no_callers: true, ..statement }, span }
    }
}

/// Up to `length` bytes before `at`.
fn before(text: &str, at: usize, length: usize) -> &str {
    &text[text.ceil_char_boundary(at.saturating_sub(length))..at]
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || ",;:=<>\"'()[]\\/|、，：；。（）".contains(c)
}

/// A number that was retyped without its leading zeros counts only if `may_be_short`.
fn classify(word: &str, may_be_short: bool) -> Option<Value> {
    let digits = word.strip_prefix("0x").or(word.strip_prefix("0X")).unwrap_or(word);
    if let Some(number) = parse_hex(digits).filter(|_| matches!(digits.len(), 8 | 16) || may_be_short && digits != word)
    {
        return Some(Value::Number(number));
    }
    if word.split('.').count() == 4 && word.split('.').all(|part| part.parse::<u16>().is_ok()) {
        return Some(Value::Version);
    }
    let (stem, extension) = word.rsplit_once('.')?;
    let is_extension = extension.len() <= 16 && extension.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (!stem.is_empty() && is_extension && extension.contains(|c: char| c.is_ascii_alphabetic())).then_some(Value::Name)
}

/// The name, and the longer ones that the words before it would make.
fn module_query(text: &str, name: &Range<usize>) -> ModuleQuery {
    let word = &text[name.clone()];
    let cut = word.len() - if word.to_ascii_lowercase().ends_with(UNLOADED) { UNLOADED.len() } else { 0 };
    let lead = before(text, name.start, 100)
        .rsplit(|c| c != ' ' && !"()[]'".contains(c) && is_separator(c))
        .next()
        .unwrap_or_default();
    let starts = lead.char_indices().filter(|&(at, c)| c != ' ' && (at == 0 || lead[..at].ends_with(' ')));
    let longer_names = starts.take(8).map(|(at, _)| format!("{}{}", &lead[at..], &word[..cut])).collect();
    ModuleQuery { longer_names, ..ModuleQuery::named(&word[..cut]) }
}

/// Reads the values from the program's version on.
fn signature(text: &str, values: &[(Value, Range<usize>)], follows_name: bool) -> Option<Signature> {
    let near = values.windows(2).take(12).take_while(|pair| pair[1].1.start - pair[0].1.end <= LONGEST_GAP).count();
    let ((_, first_version), rest) = values[..=near].split_first()?;
    let (between, rest) = rest.split_at(rest.iter().position(|(value, _)| *value == Value::Version)?);
    let ((_, version), rest) = rest.split_first()?;
    let number = |(value, at): &(Value, Range<usize>)| {
        if let Value::Number(number) = value { Some((*number, at.clone())) } else { None }
    };
    let mut numbers: Vec<_> = rest.iter().map_while(number).collect();
    let timestamp =
        (between.iter().find_map(number).is_some() && !numbers.is_empty()).then(|| numbers.remove(0).0 as u32);

    let name = between.iter().rfind(|(value, _)| *value == Value::Name).map(|(_, at)| at);
    let label = text[first_version.end..version.start].to_ascii_lowercase();
    if label.contains("stackhash") {
        let code = numbers.iter().map(|&(code, _)| code).find(|&code| Exception::is_code(code));
        let place = nowhere("StackHash", NoAddress::StackHash);
        return Some(Signature::new(
            place,
            code,
            first_version.start..numbers.last().map_or(version.end, |(_, at)| at.end),
        ));
    }
    let is_bex = || {
        before(text, first_version.start, 800)
            .split(is_separator)
            .any(|word| ["BEX", "BEX64"].iter().any(|bex| word.eq_ignore_ascii_case(bex)))
    };
    let (code, (offset, at)) = match &numbers[..] {
        [offset] if !Exception::is_code(offset.0) || name.is_none() && timestamp.is_none() => (None, offset.clone()),
        [offset, ..] if timestamp.is_none() && !Exception::is_code(offset.0) => (None, offset.clone()),
        [first, second, ..] if !Exception::is_code(first.0) && (Exception::is_code(second.0) || is_bex()) => {
            (Some(second.0), first.clone())
        }
        [code, offset, ..] => (Some(code.0), offset.clone()),
        _ => return None,
    };
    // A list of modules has names, versions and numbers too, but those are bases and sizes.
    let is_round = |number: u64| Va(number).is_usable_base();
    let is_list = between.iter().filter_map(number).count() > 1
        || timestamp.is_some_and(|timestamp| is_round(timestamp.into()))
        || code.map_or(!follows_name || name.is_some() && offset % PAGE_BYTES == 0, is_round);
    if is_list && !code.is_some_and(Exception::is_usual_code) {
        return None;
    }
    let span = first_version.start..at.end;
    let version = Some(text[version.clone()].to_owned()).filter(|version| version != "0.0.0.0");
    let Some(name) = name else {
        let place = nowhere(&text[at], NoAddress::UnknownModule(Va(offset)));
        return version.is_none().then(|| Signature::new(place, code, span));
    };
    let module =
        ModuleQuery { timestamp: timestamp.filter(|&timestamp| timestamp != 0), version, ..module_query(text, name) };
    let is_unloaded = text[name.clone()].to_ascii_lowercase().ends_with(UNLOADED);
    let mut place = Place { spelling: text[at].to_owned(), module, ..Place::default() };
    // Windows 7 knows no version of an unloaded module, and gives the address itself.
    if is_unloaded && (place.module.version.is_none() || offset >= LARGEST_MODULE) {
        (place.addresses, place.may_be_offset) = (vec![offset], true);
    } else {
        place.offsets = vec![offset];
    }
    let mut found = Signature::new(place, code, span);
    if let (Some(exception), [_, (STATUS_STACK_BUFFER_OVERRUN, _), (data, _), ..]) =
        (&mut found.statement.exception, &numbers[..])
    {
        exception.detail = u32::try_from(*data).ok().and_then(fast_fail_name);
    }
    found.statement.assumption = is_unloaded.then_some(ReadingAssumption::UnloadedModule);
    Some(found)
}

fn nowhere(spelling: &str, why: NoAddress) -> Place {
    Place { spelling: spelling.to_owned(), settled: Some(AddressSpec::Nowhere(why)), ..Place::default() }
}

/// An entry that was copied from its second line on. An EXE there could be the program's line instead.
fn without_program(text: &str, values: &[(Value, Range<usize>); 5]) -> Option<Signature> {
    use Value::{Name, Number, Version};
    let [(Name, name), (Version, _), (Number(timestamp), _), (Number(code), _), (Number(offset), at)] = values else {
        return None;
    };
    let is_library = !text[name.clone()].to_ascii_lowercase().ends_with(".exe");
    (is_library && Exception::is_code(*code) && at.start - name.end <= LONGEST_GAP).then(|| {
        let module = ModuleQuery { timestamp: Some(*timestamp as u32), ..module_query(text, name) };
        let place = Place { spelling: text[at.clone()].to_owned(), module, offsets: vec![*offset], ..Place::default() };
        Signature::new(place, Some(*code), name.start..at.end)
    })
}

pub(super) fn read(text: &str) -> Vec<Signature> {
    let words = text.split(is_separator).map(|word| word.trim_end_matches('.'));
    // After a number that was not understood, the next could be taken for it.
    let mut follows_value = false;
    let values: Vec<(Value, Range<usize>)> = words
        .filter_map(|word| {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            let value = classify(word, follows_value);
            follows_value = value.is_some() || follows_value && !word.contains(|c: char| c.is_ascii_digit());
            Some((value?, start..start + word.len()))
        })
        .collect();
    let mut signatures: Vec<Signature> = Vec::new();
    for (index, (value, at)) in values.iter().enumerate() {
        if *value != Value::Version {
            continue;
        }
        let follows_name = index > 0 && values[index - 1].0 == Value::Name;
        let Some(found) = signature(text, &values[index..], follows_name) else { continue };
        let has_code = |signature: &Signature| signature.statement.exception.is_some();
        match signatures.last_mut().filter(|last| at.start < last.span.end) {
            // A stray version before an event makes the program's timestamp look like an offset.
            Some(last) if has_code(&found) && !has_code(last) => *last = found,
            Some(_) => {}
            None => signatures.push(found),
        }
    }
    if signatures.is_empty() {
        signatures.extend(values.array_windows().filter_map(|values| without_program(text, values)));
    }
    signatures
}
