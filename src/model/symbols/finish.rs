//! Makes public symbols into names, aliases and functions.
//!
//! A *described* function is one that debug information gave. A public symbol at its entry names it,
//! and one inside it is a label and is dropped. Any other public symbol starts a function. That ends
//! where its own size or the unwind table says, and in any case at the next public symbol, described
//! function or boundary in [`Symbols::boundaries`]. A public symbol that is data is only such a boundary.
//! Lines that are then in no function make one that has no name.

use std::mem::take;
use std::ops::Range;

use rayon::slice::ParallelSliceMut;
use rustc_hash::FxHashMap;

use super::{Extent, Function, LooseLine, NO_LINE, Name, Outline, PublicSymbol, Scope, Span, Symbols, is_data_name};

impl Symbols {
    /// Leaves only functions and aliases, both in address order. More may be added and finished again.
    pub fn finish(&mut self) {
        let mut publics = take(&mut self.publics);
        self.make_data_into_boundaries(&mut publics);
        self.labels = Vec::new();
        publics.splice(0..0, take(&mut self.aliases));
        let mut described = take(&mut self.functions);
        keep_one_function_per_entry(&mut described, &mut publics);
        publics.par_sort_by_key(|public| public.address);

        let mut aliases = self.name_described(&mut described, &publics);
        let mut bounds = Bounds::new(self, &described, &publics);
        let mut lines = [take(&mut self.loose_lines), take(&mut self.listing_lines)];
        for source in &mut lines {
            source.sort_by_key(|line| line.address);
        }

        // Growing step by step would leave copies behind, which in a large map outweigh the symbols.
        self.functions.reserve(described.len().max(publics.len()));
        self.scopes.reserve(publics.len().saturating_sub(described.len()));
        self.spans.reserve(publics.len().saturating_sub(described.len()));

        // Goes through described functions and groups of publics together, in address order.
        let mut outline = Outline::default();
        let mut groups = publics.chunk_by(|a, b| a.address == b.address).peekable();
        let mut described = described.into_iter().peekable();
        let mut code = Vec::new();
        loop {
            let next_public = groups.peek().map(|group| group[0].address);
            code.clear();
            if let Some(function) = described.next_if(|f| next_public.is_none_or(|public| f.entry <= public)) {
                groups.next_if(|group| group[0].address == function.entry);
                let spans = self.spans_of(&function);
                if function.scopes.len() == 1 && spans.iter().all(|span| span.line == NO_LINE) {
                    code.extend(spans.iter().map(|span| span.start..span.end));
                    self.add_with_loose_lines(&mut outline, &function, &code, &lines);
                } else {
                    self.functions.push(function);
                }
            } else if let Some(group) = groups.next() {
                let entry = group[0].address;
                let size = group.iter().map(|public| public.size).max().unwrap_or(0);
                let end_known = bounds.code_of(entry, size, &mut code);
                if !code.is_empty() {
                    let name = self.choose_name(None, group, &mut aliases);
                    let function = Function { entry, name, end_known, kept: true, scopes: 0..0, spans: 0..0 };
                    self.add_with_loose_lines(&mut outline, &function, &code, &lines);
                }
            } else {
                break;
            }
        }
        aliases.sort_by_key(|alias| alias.address);
        self.aliases = aliases;
        let [loose_lines, _] = lines;
        self.add_unnamed_functions(loose_lines, &bounds);
    }

    fn make_data_into_boundaries(&mut self, publics: &mut Vec<PublicSymbol>) {
        publics.retain(|public| {
            let is_data = public.name.decorated && is_data_name(self.text(public.name));
            if is_data {
                self.boundaries.push(public.address);
            }
            !is_data
        });
    }

    /// Makes a function of each run of lines that lies in none. `lines` are in address order.
    fn add_unnamed_functions(&mut self, lines: Vec<LooseLine>, bounds: &Bounds) {
        if lines.is_empty() {
            return;
        }
        let taken = merged_code(self, &self.functions);
        let count = self.functions.len();
        let sources = [lines];
        let [lines] = &sources;
        let mut outline = Outline::default();
        let mut reached = 0;
        for (index, line) in lines.iter().enumerate() {
            let entry = line.address;
            if entry < reached || line.line == NO_LINE {
                continue;
            }
            let next_taken = taken.get(taken.partition_point(|code| code.end <= entry));
            if let Some(code) = next_taken.filter(|code| code.start <= entry) {
                reached = code.end;
                continue;
            }
            let Some(mut end) = bounds.stop_after(entry) else { break };
            end = end.min(next_taken.map_or(end, |code| code.start)).min(bounds.unwind_edge_after(entry));
            let mut later = lines[index..].iter().take_while(|next| next.address < end);
            if let Some(last) = later.find(|next| next.line == NO_LINE && next.address > entry) {
                end = last.address;
            }
            reached = end;
            if is_padding(&(entry..end), lines, &taken) {
                continue;
            }
            let name = Name::default();
            let function = Function { entry, name, end_known: false, kept: true, scopes: 0..0, spans: 0..0 };
            self.add_with_loose_lines(&mut outline, &function, std::slice::from_ref(&(entry..end)), &sources);
        }
        if self.functions.len() > count {
            self.functions.sort_by_key(|function| function.entry);
        }
    }

    /// Adds a function with no lines of its own, giving it those of the first source that has any.
    fn add_with_loose_lines(
        &mut self,
        outline: &mut Outline,
        function: &Function,
        code: &[Range<u32>],
        sources: &[Vec<LooseLine>],
    ) {
        // Nearly every function of a map takes this shortcut.
        if let [only] = code
            && sources.iter().all(|lines| lines.is_empty())
        {
            let (scope, span) = (self.scopes.len() as u32, self.spans.len() as u32);
            self.scopes.push(Scope { file: None, call: None });
            self.spans.push(Span { start: only.start, end: only.end, scope: 0, line: NO_LINE });
            self.functions.push(Function { scopes: scope..scope + 1, spans: span..span + 1, ..*function });
            return;
        }
        for range in code {
            outline.add_code(range.clone());
            let lines = sources.iter().map(|lines| lines_within(lines, range)).find(|lines| !lines.is_empty());
            let lines = lines.unwrap_or_default();
            let ends = lines.iter().skip(1).map(|next| next.address).chain([range.end]);
            for (line, end) in lines.iter().zip(ends) {
                outline.set_line(line.address..end, None, line.file, line.line);
            }
        }
        let count = self.functions.len();
        outline.finish(self, function.entry, function.name, true);
        if let Some(added) = self.functions.get_mut(count) {
            added.end_known = function.end_known;
        }
    }
}

/// Sorts the functions. Of those that the linker folded together, only the one whose code it kept
/// stays a function, and the others become public symbols.
fn keep_one_function_per_entry(functions: &mut Vec<Function>, publics: &mut Vec<PublicSymbol>) {
    functions.sort_by_key(|function| (function.entry, !function.kept));
    functions.dedup_by(|folded, kept| {
        let same = folded.entry == kept.entry;
        if same {
            publics.push(PublicSymbol { address: folded.entry, name: folded.name, size: 0 });
        }
        same
    });
}

/// The code of these functions, sorted and without overlaps.
fn merged_code(symbols: &Symbols, functions: &[Function]) -> Vec<Range<u32>> {
    let mut code: Vec<Range<u32>> = Vec::new();
    for span in functions.iter().flat_map(|function| symbols.spans_of(function)) {
        match code.last_mut() {
            Some(last) if last.end == span.start => last.end = span.end,
            _ => code.push(span.start..span.end),
        }
    }
    code.sort_by_key(|range| range.start);
    code.dedup_by(|next, last| {
        let joins = next.start <= last.end;
        if joins {
            last.end = last.end.max(next.end);
        }
        joins
    });
    code
}

fn lines_within<'a>(lines: &'a [LooseLine], code: &Range<u32>) -> &'a [LooseLine] {
    let lines = &lines[lines.partition_point(|line| line.address < code.start)..];
    &lines[..lines.partition_point(|line| line.address < code.end)]
}

/// Everything that limits how far a public symbol's function reaches.
struct Bounds {
    /// The code of described functions, sorted and without overlaps.
    described_code: Vec<Range<u32>>,
    /// Every address where such a function must end, in order.
    boundaries: Vec<u32>,
    extents: Vec<Extent>,
    /// The further parts of each function that the unwind table has in pieces.
    parts: FxHashMap<u32, Vec<Range<u32>>>,
    /// How many boundaries and extents lie at or before the last entry. Entries come in address order.
    boundaries_passed: usize,
    extents_passed: usize,
}

impl Bounds {
    fn new(symbols: &mut Symbols, described: &[Function], publics: &[PublicSymbol]) -> Self {
        let described_code = merged_code(symbols, described);
        let mut boundaries = take(&mut symbols.boundaries);
        boundaries.extend(publics.iter().map(|public| public.address));
        boundaries.extend(described_code.iter().map(|range| range.start));
        // Each source is already in order, which a stable sort makes use of.
        boundaries.sort();
        boundaries.dedup();

        let mut extents = take(&mut symbols.extents);
        extents.sort_by_key(|extent| extent.start);
        let mut parts: FxHashMap<u32, Vec<Range<u32>>> = FxHashMap::default();
        for extent in extents.iter().filter(|extent| extent.owner != extent.start) {
            if publics.binary_search_by_key(&extent.start, |public| public.address).is_err() {
                parts.entry(extent.owner).or_default().push(extent.start..extent.end);
            }
        }
        Self { described_code, boundaries, extents, parts, boundaries_passed: 0, extents_passed: 0 }
    }

    fn is_described(&self, address: u32) -> bool {
        let after = self.described_code.partition_point(|range| range.start <= address);
        self.described_code[..after].last().is_some_and(|range| address < range.end)
    }

    fn stop_after(&self, address: u32) -> Option<u32> {
        self.boundaries.get(self.boundaries.partition_point(|&stop| stop <= address)).copied()
    }

    /// The next address where an entry of the unwind table starts or ends.
    fn unwind_edge_after(&self, address: u32) -> u32 {
        let (before, after) = self.extents.split_at(self.extents.partition_point(|extent| extent.start <= address));
        match before.last() {
            Some(own) if address < own.end => own.end,
            _ => after.first().map_or(u32::MAX, |next| next.start),
        }
    }

    /// Fills `code` for the function that a public symbol starts, and returns whether its end is known.
    /// `code` stays empty for a label, and for a symbol that nothing comes after.
    fn code_of(&mut self, entry: u32, size: u32, code: &mut Vec<Range<u32>>) -> bool {
        self.boundaries_passed +=
            self.boundaries[self.boundaries_passed..].iter().take_while(|&&stop| stop <= entry).count();
        self.extents_passed += self.extents[self.extents_passed..].iter().take_while(|e| e.start <= entry).count();
        let Some(&stop) = self.boundaries.get(self.boundaries_passed) else { return false };
        if self.is_described(entry) {
            return false;
        }
        if size > 0 {
            code.push(entry..stop.min(entry.saturating_add(size)));
            return true;
        }
        let (before, after) = self.extents.split_at(self.extents_passed);
        let Some(own) = before.last().filter(|extent| entry < extent.end) else {
            code.push(entry..after.first().map_or(stop, |next| stop.min(next.start)));
            return false;
        };
        code.push(entry..stop.min(own.end));
        for part in self.parts.get(&entry).into_iter().flatten().filter(|part| !self.is_described(part.start)) {
            let end = self.stop_after(part.start).map_or(part.end, |stop| stop.min(part.end));
            match code.last_mut() {
                Some(last) if last.end == part.start => last.end = end,
                _ => code.push(part.start..end),
            }
        }
        true
    }
}

/// Whether `gap` only aligns the next function. GCC often puts a line at the very end of a function,
/// where it covers the padding. `taken` is the code of the functions, in order.
fn is_padding(gap: &Range<u32>, lines: &[LooseLine], taken: &[Range<u32>]) -> bool {
    const ALIGNMENTS: [u32; 5] = [4, 8, 16, 32, 64];
    let follows_function = taken.binary_search_by_key(&gap.start, |code| code.end).is_ok();
    let has_one_address = lines_within(lines, gap).iter().all(|line| line.address == gap.start);
    let aligns = ALIGNMENTS.iter().any(|&alignment| gap.start.checked_next_multiple_of(alignment) == Some(gap.end));
    follows_function && has_one_address && aligns
}
