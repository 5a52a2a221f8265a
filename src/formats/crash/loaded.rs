//! What a text says about the modules of a process: where they were loaded, and which builds they are.

use rustc_hash::{FxHashMap, FxHashSet};

use super::labels::{Label, folded};
use super::line::Reader;
use super::parts::Parts;
use super::place::{self, LARGEST_MODULE, LOWEST_ADDRESS};
use super::tokens::{Number, Token};
use super::{ModuleQuery, module_key, pattern};
use crate::formats::proc_maps::MappedFile;
use crate::model::address::PAGE_BYTES;
use crate::model::identity::{DebugId, file_name};

/// How far a module is taken to reach where the text gives only its base.
const USUAL_REACH: u64 = 0x100_0000;
/// A log can hold many runs, and one run's list can come in pieces. So many lists are asked.
const NEAREST_LISTS: usize = 4;
/// What debuggers write between a module's range and its name.
const SYMBOL_STATES: &[&str] = &["export", "deferred", "dwarf", "pdb", "coff", "codeview", "dia", "none", "stabs"];

/// What the start of a listed range is the address of.
#[derive(Clone, Debug)]
pub(crate) enum Anchor {
    Base,
    /// The section `.text`, as gdb lists it.
    Text,
    Mappings(MappedFile),
}

#[derive(Clone, Debug)]
pub(crate) struct LoadedModule {
    pub module: ModuleQuery,
    /// `None` where the text says only which build it is.
    pub start: Option<u64>,
    pub end: Option<u64>,
    pub anchor: Anchor,
    /// Where the text says so.
    pub line: usize,
}

impl LoadedModule {
    pub fn new(line: usize, module: ModuleQuery, start: Option<u64>) -> Self {
        Self { module, start, end: None, anchor: Anchor::Base, line }
    }

    fn key(&self) -> String {
        module_key(self.module.name.as_deref().unwrap_or_default())
    }

    /// `reach` counts where the text gives no end.
    fn holds(&self, address: u64, reach: u64) -> bool {
        self.start.is_some_and(|start| (start..self.end.unwrap_or(start.saturating_add(reach))).contains(&address))
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.key() == module_key(name) && self.is_called(name)
    }

    /// `a.exe` and `a.dll` have one key.
    fn is_called(&self, name: &str) -> bool {
        let own = self.module.name.as_deref().unwrap_or_default();
        let is_exe = |name: &str| name.to_ascii_lowercase().ends_with(".exe");
        !name.contains('.') || !own.contains('.') || is_exe(name) == is_exe(own)
    }
}

/// An ELF build id that a line calls so.
pub(super) fn build_id(text: &str, letters: &str) -> Option<DebugId> {
    if !letters.contains("buildid") {
        return None;
    }
    pattern!(r"build[-_ ]?id\W+(HEX{16,})\b").captures(text).map(|found| DebugId::from_hex(&found[1]))
}

/// Where a module ends, if `number` can be its end, or its last byte.
fn end_of(base: u64, number: Number<'_>) -> Option<u64> {
    let end = [number.hex, number.hex.wrapping_add(1)].into_iter().find(|end| end % PAGE_BYTES == 0)?;
    (end > base && end - base < LARGEST_MODULE).then_some(end)
}

fn name_after_range<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    let after = tokens.iter().skip_while(|token| !matches!(token, Token::Number(number) if number.is_wide()));
    let is_name = |word: &str| !SYMBOL_STATES.contains(&folded(word).trim_end_matches(char::is_numeric));
    after.copied().find_map(|token| match token {
        Token::Word(word) if is_name(word) => Some(word),
        _ => None,
    })
}

/// A line that has a module's name and its base, and no address in it.
pub(super) fn row(line: &Reader<'_, '_>, parts: &Parts<'_>) -> Option<LoadedModule> {
    if parts.has_join() || parts.function.is_some() {
        return None;
    }
    let is_usable = |label| matches!(label, Label::None | Label::At | Label::Base | Label::Size);
    let numbers: Vec<Number<'_>> =
        parts.numbers.iter().filter(|found| is_usable(found.label)).map(|found| found.number).collect();
    let alignment = place::alignment(parts.module.or(Some(".dll")));
    let is_base =
        |number: &Number<'_>| number.is_wide() && number.hex >= LOWEST_ADDRESS && number.hex.is_multiple_of(alignment);
    let labelled = parts.labelled(Label::Base).filter(is_base);
    let size = parts.labelled(Label::Size);
    let at = numbers
        .iter()
        .position(|number| labelled.map_or(is_base(number) && Some(*number) != size, |base| base == *number))?;
    let base = numbers[at].hex;
    let end = numbers.get(at + 1).and_then(|&number| end_of(base, number));
    let is_in_module = |number: Number<'_>| number.hex > base && number.hex - base < USUAL_REACH;
    let has_address = end.is_none() && parts.numbers.iter().any(|found| is_in_module(found.number));
    let has_offset = parts.labelled(Label::Offset).is_some() || parts.index.is_some_and(|index| index.is_marked);
    if (has_address || has_offset) && !line.is_under_modules_heading {
        return None;
    }
    let is_range = end.is_some() && at == 0 && numbers.iter().filter(|number| number.is_wide()).count() == 2;
    let is_base_and_name =
        matches!(line.tokens, [.., Token::Number(number), Token::Word(_)] if number.hex == base) && numbers.len() == 1;
    let first_word =
        line.tokens.iter().find_map(|token| if let Token::Word(word) = token { Some(*word) } else { None });
    let bare_name = name_after_range(line.tokens).filter(|_| labelled.is_none()).or(parts.name).or(first_word);
    let bare_name = bare_name.filter(|_| is_range || is_base_and_name || line.is_under_modules_heading);
    let name = parts.module.or(bare_name)?;

    let sizes = size.or(numbers.get(at + 1).copied()).map(place::values).unwrap_or_default();
    let size = sizes.into_iter().find(|&size| size % PAGE_BYTES == 0 && (1..LARGEST_MODULE / 4).contains(&size));
    let is_windows = alignment != PAGE_BYTES;
    let module = ModuleQuery {
        // A size on its own may be the file's.
        image_size: end.filter(|_| is_windows).and_then(|end| u32::try_from(end - base).ok()),
        is_64_bit: (base >= 1 << 32).then_some(true),
        timestamp: parts.labelled(Label::Timestamp).filter(Number::is_wide).and_then(|stamp| stamp.hex.try_into().ok()),
        debug_id: build_id(line.text, line.letters),
        ..ModuleQuery::named(name)
    };
    Some(LoadedModule {
        end: end.or(size.and_then(|size| base.checked_add(size))),
        ..LoadedModule::new(line.number, module, Some(base))
    })
}

/// A DLL that the loader moved, because another module was in its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Relocation {
    pub module: String,
    pub collided_with: String,
}

/// The modules of one run of a program.
#[derive(Default)]
struct List {
    first_line: usize,
    modules: Vec<LoadedModule>,
    by_key: FxHashMap<String, usize>,
    /// The start and the place in `modules`, in rising order.
    by_start: Vec<(u64, usize)>,
}

impl List {
    /// Gives the row back if its module is in the list already, so that it starts another.
    fn add(&mut self, row: LoadedModule) -> Option<LoadedModule> {
        let name = row.module.name.as_deref().unwrap_or_default();
        let count = self.modules.len();
        let Some(&at) = self.by_key.get(&row.key()).filter(|&&at| self.modules[at].is_called(name)) else {
            self.by_key.insert(row.key(), count);
            self.modules.push(row);
            return None;
        };
        let known = &mut self.modules[at];
        let is_further_segment = at + 1 == count && row.line == known.line + 1 && row.start >= known.end;
        let is_same_build = row.module.timestamp.zip(known.module.timestamp).is_none_or(|(a, b)| a == b)
            && row.module.debug_id.as_ref().zip(known.module.debug_id.as_ref()).is_none_or(|(a, b)| a == b);
        if is_further_segment && known.end.is_some() {
            (known.end, known.line, known.module.image_size) = (row.end, row.line, None);
        } else if is_same_build && (known.start.is_none() || row.start.is_none()) {
            let earlier = std::mem::replace(known, row);
            if earlier.start.is_some() {
                (known.start, known.end, known.anchor) = (earlier.start, earlier.end, earlier.anchor);
            }
            known.module.learn_from(&earlier.module);
        } else {
            return Some(row);
        }
        None
    }

    fn named(&self, name: &str) -> Option<&LoadedModule> {
        self.by_key.get(&module_key(name)).map(|&at| &self.modules[at]).filter(|known| known.is_called(name))
    }

    fn holder(&self, address: u64, name: Option<&str>) -> Option<&LoadedModule> {
        let named = name.and_then(|name| self.named(name)).filter(|known| known.holds(address, LARGEST_MODULE));
        let below = self.by_start[..self.by_start.partition_point(|&(start, _)| start <= address)].last();
        // Where the frame names another module, only a range can overrule it.
        let reach = if name.is_some() { 0 } else { USUAL_REACH };
        named.or(below.map(|&(_, at)| &self.modules[at]).filter(|known| known.holds(address, reach)))
    }
}

#[derive(Default)]
pub(crate) struct Process {
    lists: Vec<List>,
    /// Whether each list comes before the frames that it is for, as in a debugger's log.
    lists_come_first: bool,
    /// The keys of the modules whose place is known.
    placed: FxHashSet<String>,
    pub relocated: Vec<Relocation>,
    /// Whether it ran 64-bit code, if the text says so and speaks of only one kind.
    pub is_64_bit: Option<bool>,
}

impl Process {
    /// `first_frame` is the number of the first line that has a frame.
    pub fn of(mut rows: Vec<LoadedModule>, first_frame: usize) -> Self {
        rows.sort_by_key(|row| row.line);
        let placed = rows.iter().filter(|row| row.start.is_some()).map(LoadedModule::key).collect();
        let lists_come_first = rows.first().is_some_and(|row| row.line <= first_frame);
        let mut lists: Vec<List> = Vec::new();
        for row in rows {
            let left_over = match lists.last_mut() {
                Some(list) => list.add(row),
                None => Some(row),
            };
            if let Some(row) = left_over {
                let mut list = List { first_line: row.line, ..List::default() };
                list.add(row);
                lists.push(list);
            }
        }
        for list in &mut lists {
            list.by_start = list.modules.iter().enumerate().filter_map(|(at, row)| Some((row.start?, at))).collect();
            list.by_start.sort_unstable();
        }
        Self { lists, lists_come_first, placed, ..Self::default() }
    }

    /// Adds what the loader and Wine say in sentences.
    pub(super) fn with_remarks_in(self, text: &str) -> Self {
        let moved = pattern!(r"LDR: Dll ([^\r\n]+?) base HEX+ relocated due to collision with ([^\r\n]+)");
        let name = |path: &str| file_name(path.trim()).to_owned();
        let mut seen = FxHashSet::default();
        let relocations = moved
            .captures_iter(text)
            .map(|found| Relocation { module: name(&found[1]), collided_with: name(&found[2]) });
        let (says_32_bit, says_64_bit) = (text.contains("in 32-bit code"), text.contains("in 64-bit code"));
        Self {
            relocated: relocations.filter(|relocation| seen.insert(relocation.module.clone())).collect(),
            is_64_bit: (says_32_bit != says_64_bit).then_some(says_64_bit),
            ..self
        }
    }

    /// For a text that was rewritten. `original` keeps the order of the lines.
    pub(super) fn renumber(&mut self, original: impl Fn(usize) -> usize) {
        for list in &mut self.lists {
            list.first_line = original(list.first_line);
        }
    }

    /// The list that is for a frame on this line, and then those before it.
    fn lists_for(&self, line: usize) -> impl Iterator<Item = &List> {
        let started = self.lists.partition_point(|list| list.first_line <= line);
        let end = if self.lists_come_first { started.max(1) } else { started + 1 };
        self.lists[..end.min(self.lists.len())].iter().rev().take(NEAREST_LISTS)
    }

    /// The module that holds an address on this line. `name` is what the line itself calls it.
    pub fn holder(&self, address: u64, name: Option<&str>, line: usize) -> Option<&LoadedModule> {
        self.lists_for(line).find_map(|list| list.holder(address, name))
    }

    /// What the text says elsewhere of a module that is named on this line.
    pub fn named(&self, name: &str, line: usize) -> Option<&LoadedModule> {
        self.lists_for(line).find_map(|list| list.named(name))
    }

    /// Whether the text says where a module of this name was.
    pub fn places(&self, name: &str) -> bool {
        self.placed.contains(&module_key(name))
    }
}
