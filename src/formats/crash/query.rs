//! Addresses that are simply asked about: `0x0044a093`, `demo.exe+0x4a093`, `0001:00049093`,
//! `demo!main+0x12`. No pattern is compiled here, which keeps a single lookup quick.

use rustc_hash::FxHashSet;

use super::{AddressSpec, ModuleQuery, Report, ReportFrame};
use crate::model::address::{SectionOffset, Va, hex_digits, parse_hex};
use crate::model::system::is_system_module;

/// In Windows 9x's `0167:0044a093` the first number is a selector, far above any section's number.
const LAST_SECTION: u16 = 0x60;

/// Numbers are hexadecimal, with or without `0x`. One without it needs a digit, or it is a word.
pub(crate) fn bare_number(word: &str) -> Option<u64> {
    parse_hex(word).filter(|_| word.bytes().any(|byte| byte.is_ascii_digit()))
}

fn read_frame(text: &str, line: usize, allows_spaces: bool) -> Option<ReportFrame> {
    let found = |address, module| Some(ReportFrame::new(text, line, address, module));
    if let Some(number) = bare_number(text) {
        return found(AddressSpec::Bare(number), ModuleQuery::default());
    }
    if let Some((section, offset)) = text.split_once(':')
        && let Some((section, offset)) =
            hex_digits(section.as_bytes()).zip(parse_hex(offset).filter(|_| offset.len() >= 4))
    {
        let section = SectionOffset { section: section.try_into().ok()?, offset: offset.try_into().ok()? };
        return found(
            if section.section > LAST_SECTION {
                AddressSpec::Absolute(Va(offset))
            } else {
                AddressSpec::Section(section)
            },
            ModuleQuery::default(),
        );
    }
    let (start, offset) =
        text.rsplit_once('+').and_then(|(start, offset)| Some((start.trim(), parse_hex(offset.trim())?))).unzip();
    let start = start.unwrap_or(text);
    let (module, symbol) = start.split_once('!').map_or((start, None), |(module, symbol)| (module, Some(symbol)));
    if module.is_empty()
        || module.contains(['(', '[', '\t', '\n'])
        || !allows_spaces && start.contains(char::is_whitespace)
    {
        return None;
    }
    match symbol {
        Some("") => None,
        Some(name) => found(
            AddressSpec::Symbol { name: name.to_owned(), offset: offset.unwrap_or(0).try_into().ok()? },
            ModuleQuery::named(module),
        ),
        None => found(AddressSpec::Relative(offset?), ModuleQuery::named(module)),
    }
}

/// One argument of the command line, where a module's name may hold spaces.
pub(crate) fn query(text: &str) -> Option<Report> {
    let is_sentence = text.split_whitespace().count() > 4 || text.contains(": ");
    read_frame(text.trim(), 0, !is_sentence).map(Report::question)
}

/// The queries of a line. `None` if it holds anything else.
pub(super) fn in_line(number: usize, line: &str) -> Option<Vec<ReportFrame>> {
    if let Some(quoted) = line.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'))
        && !quoted.contains(['"', ','])
        && let Some(frame) = read_frame(quoted, number, quoted.matches(' ').count() < 4 && !quoted.contains(": "))
    {
        return Some(vec![frame]);
    }
    let words = line.split(|c: char| c.is_whitespace() || c == ',' || c == ';').filter(|word| !word.is_empty());
    let frames = words.map(|word| read_frame(word.trim_matches('"'), number, false)).collect::<Option<Vec<_>>>()?;
    let is_bare = |frame: &ReportFrame| matches!(frame.address, AddressSpec::Bare(_));
    let is_index = |frame: &ReportFrame| is_bare(frame) && frame.text.len() <= 3 && !frame.text.contains('x');
    // A number before `module+offset` is a frame's index, its address or its stack pointer.
    let is_row = matches!(&frames[..], [first, .., last] if is_bare(first) && !is_bare(last) || is_index(first) && !is_index(last));
    (!is_row).then_some(frames)
}

/// Whether a line heads a column of addresses. Under any other title, they may be a stack.
fn is_title_of_list(line: &str) -> bool {
    const TITLES: [&str; 6] = ["address", "addresses", "offset", "offsets", "rva", "rvas"];
    let word = line.trim_matches(|c: char| !c.is_alphanumeric());
    TITLES.iter().any(|title| word.eq_ignore_ascii_case(title))
}

pub(super) fn only_queries(text: &str) -> Option<Vec<Report>> {
    let mut frames = Vec::new();
    for (number, line) in
        text.lines().enumerate().skip_while(|(_, line)| line.trim().is_empty() || is_title_of_list(line))
    {
        frames.extend(in_line(number, line)?);
    }
    // Threads start in the system's code, and wait there. Nobody asks about those places.
    let is_system = |frame: &ReportFrame| frame.module.name.as_deref().is_some_and(is_system_module);
    let is_stack =
        matches!(&frames[..], [first, .., last] if first.line < last.line && (is_system(first) || is_system(last)));
    (!is_stack).then(|| frames.into_iter().map(Report::question).collect())
}

/// For a text without a crash: the lines that hold one query, among titles and remarks, or else the `loose` addresses.
pub(super) fn lines(text: &str, loose: Vec<ReportFrame>, unread: &[usize]) -> Vec<Report> {
    let mut frames = Vec::new();
    let unread: FxHashSet<&usize> = unread.iter().collect();
    for (number, line) in text.lines().enumerate().filter(|(number, _)| !unread.contains(number)) {
        let Some([frame]) = in_line(number, line).and_then(|found| <[ReportFrame; 1]>::try_from(found).ok()) else {
            continue;
        };
        // A bare number may be a count, or the end of a sentence about data.
        let is_loose = loose.binary_search_by_key(&number, |frame| frame.line).is_ok();
        let is_short_offset = frame.text.len() < "0x10000".len() && frame.text.contains(['x', 'X']);
        if is_loose || is_short_offset || !matches!(frame.address, AddressSpec::Bare(_)) {
            frames.push(frame);
        }
    }
    if frames.is_empty() { loose } else { frames }.into_iter().map(Report::question).collect()
}
