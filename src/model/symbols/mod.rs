//! The one symbol model, which the map, PDB, DWARF and listing readers all fill.
//!
//! Readers know two kinds of thing. A *function* comes with its extent, lines and inlined calls
//! (see [`Outline`]). A *public symbol* is only a name at an address. [`Symbols::finish`] makes the
//! public symbols into names, aliases or further functions, after which only functions matter.
//!
//! Addresses here are RVAs, held as plain numbers because this code is all range arithmetic.

mod data;
mod finish;
mod folded;
mod outline;
#[cfg(test)]
mod tests;
mod text;

use std::ops::Range;

pub(crate) use data::is_data_name;
pub(crate) use outline::{FUNCTION_SITE, Outline, SiteId};
pub(crate) use text::{Name, SharedBytes};

use crate::model::error::Result;
use crate::model::exports::Export;
use text::Text;

/// An index into [`Symbols::files`], counted from 1.
pub(crate) type FileId = std::num::NonZeroU32;

#[derive(Clone, Debug)]
pub(crate) struct SourceFile {
    pub path: Name,
    /// MD5, SHA-1 or SHA-256 of the contents, told apart by length; or empty.
    pub checksum: Name,
}

/// The line number of code that has no source line.
pub(crate) const NO_LINE: u32 = 0;
/// The line number of code that the compiler generated and marked as hidden.
pub(crate) const HIDDEN_LINE: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub entry: u32,
    pub name: Name,
    /// False when the end is only where the next symbol starts.
    pub end_known: bool,
    /// Of the functions folded onto one address, the one whose code the linker kept.
    pub kept: bool,
    /// Indexes into [`Symbols::scopes`].
    pub scopes: Range<u32>,
    /// Indexes into [`Symbols::spans`].
    pub spans: Range<u32>,
}

/// One function or inlined call, in one source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    pub file: Option<FileId>,
    /// `None` for the function itself.
    pub call: Option<Call>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub callee: Name,
    /// The calling scope, counted from the function's first. It comes before this one.
    pub caller: u32,
    pub line: u32,
}

/// Code with one line in one scope.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
    /// Counted from the function's first scope.
    pub scope: u32,
    pub line: u32,
}

/// A name at an address, as a map or a symbol table has it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PublicSymbol {
    pub address: u32,
    pub name: Name,
    /// 0 if unknown.
    pub size: u32,
}

/// A line that was found apart from any function. It runs to the next one, or to the end of the
/// function that it turns out to lie in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LooseLine {
    pub address: u32,
    pub file: Option<FileId>,
    pub line: u32,
}

/// One entry of a binary's unwind table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub start: u32,
    pub end: u32,
    /// The start of the function that this is a part of.
    pub owner: u32,
}

#[derive(Default)]
pub(crate) struct Symbols {
    text: Text,
    pub files: Vec<SourceFile>,
    pub functions: Vec<Function>,
    pub scopes: Vec<Scope>,
    pub spans: Vec<Span>,
    /// Further names for a function's entry, in address order.
    pub aliases: Vec<PublicSymbol>,
    /// Some functions have no name here, and nothing says where they start. Their code may then be
    /// taken for that of the function before.
    pub may_lack_functions: bool,
    /// The binary's export table. `None` without a Windows binary. It is set last: `append` ignores it.
    pub exports: Option<Vec<Export>>,

    // What follows is used up by `finish`.
    /// The list of functions looks whole, but would also if it had been cut short. The binary can tell.
    pub completeness_unknown: bool,
    /// Places inside functions that a symbol file names, and so no functions' starts.
    pub labels: Vec<u32>,
    /// Names in code. An empty one starts a function that has no name.
    pub publics: Vec<PublicSymbol>,
    /// Boundaries, such as the ends of sections, that no function made from a public symbol runs past.
    pub boundaries: Vec<u32>,
    pub extents: Vec<Extent>,
    /// Lines for functions that have none. Of several at one address, the last counts.
    pub loose_lines: Vec<LooseLine>,
    /// Lines for functions that `loose_lines` has none for either.
    pub listing_lines: Vec<LooseLine>,
}

impl Symbols {
    /// Names that are slices of these files will not be copied.
    pub fn sharing(files: &[SharedBytes]) -> Self {
        Self { text: Text::sharing(files), ..Self::default() }
    }

    #[inline]
    pub fn text(&self, name: Name) -> &[u8] {
        self.text.get(name)
    }

    /// Keeps a name spelt as in the source.
    pub fn plain_name(&mut self, bytes: &[u8]) -> Result<Name> {
        self.text.keep(bytes, false)
    }

    /// Keeps a name spelt as the linker saw it.
    pub fn linker_name(&mut self, bytes: &[u8]) -> Result<Name> {
        self.text.keep(bytes, true)
    }

    pub fn add_file(&mut self, path: &[u8], checksum: &[u8]) -> Result<FileId> {
        let file = SourceFile { path: self.plain_name(path)?, checksum: self.plain_name(checksum)? };
        let id = FileId::MIN.saturating_add(self.files.len() as u32);
        self.files.push(file);
        Ok(id)
    }

    pub fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.get() as usize - 1]
    }

    pub fn scopes_of(&self, function: &Function) -> &[Scope] {
        &self.scopes[function.scopes.start as usize..function.scopes.end as usize]
    }

    pub fn spans_of(&self, function: &Function) -> &[Span] {
        &self.spans[function.spans.start as usize..function.spans.end as usize]
    }

    /// Splits off the functions, so that their memory can be freed while names are still in use.
    pub fn take_code(&mut self) -> Self {
        use std::mem::take;
        Self {
            functions: take(&mut self.functions),
            scopes: take(&mut self.scopes),
            spans: take(&mut self.spans),
            ..Self::default()
        }
    }

    /// Adds what another reader, or another thread, found.
    pub fn append(&mut self, other: Self) -> Result<()> {
        self.may_lack_functions |= other.may_lack_functions;
        // The first part is taken over without a copy.
        if self.text.has_no_copies() && self.files.is_empty() && self.functions.is_empty() && self.publics.is_empty() {
            let boundaries = std::mem::replace(self, other).boundaries;
            self.boundaries.extend(boundaries);
            return Ok(());
        }
        // The other's indexes now count from the end of what is here.
        let text = self.text.append(other.text)?;
        let (files, scopes, spans) = (self.files.len() as u32, self.scopes.len() as u32, self.spans.len() as u32);
        let name = |name: Name| text.name(name);
        let public = |public: PublicSymbol| PublicSymbol { name: name(public.name), ..public };
        let line = |line: LooseLine| LooseLine { file: line.file.map(|file| file.saturating_add(files)), ..line };

        self.files.extend(other.files.iter().map(|f| SourceFile { path: name(f.path), checksum: name(f.checksum) }));
        self.functions.extend(other.functions.into_iter().map(|f| Function {
            name: name(f.name),
            scopes: f.scopes.start + scopes..f.scopes.end + scopes,
            spans: f.spans.start + spans..f.spans.end + spans,
            ..f
        }));
        self.scopes.extend(other.scopes.iter().map(|scope| Scope {
            file: scope.file.map(|file| file.saturating_add(files)),
            call: scope.call.map(|call| Call { callee: name(call.callee), ..call }),
        }));
        self.spans.extend(other.spans);
        self.aliases.extend(other.aliases.into_iter().map(public));
        self.publics.extend(other.publics.into_iter().map(public));
        self.boundaries.extend(other.boundaries);
        self.extents.extend(other.extents);
        self.labels.extend(other.labels);
        self.loose_lines.extend(other.loose_lines.into_iter().map(line));
        self.listing_lines.extend(other.listing_lines.into_iter().map(line));
        Ok(())
    }

    /// Adds the parts in order. Room is made once, since growing step by step would copy everything again.
    pub fn append_all(&mut self, parts: Vec<Self>) -> Result<()> {
        let total = |count: fn(&Self) -> usize| parts.iter().skip(1).map(count).sum::<usize>();
        let (functions, publics) = (total(|part| part.functions.len()), total(|part| part.publics.len()));
        let (scopes, spans) = (total(|part| part.scopes.len()), total(|part| part.spans.len()));
        let mut parts = parts.into_iter();
        if let Some(first) = parts.next() {
            self.append(first)?;
        }
        self.functions.reserve(functions);
        self.publics.reserve(publics);
        self.scopes.reserve(scopes);
        self.spans.reserve(spans);
        parts.try_for_each(|part| self.append(part))
    }

    /// Follows finished symbols to where a post-link optimiser moved it. `moved` gives the new places
    /// of a range; a function that has none was removed.
    pub fn translate(&mut self, moved: impl Fn(Range<u32>) -> Vec<Range<u32>>) {
        let new_address =
            |address: u32| moved(address..address.saturating_add(1)).iter().map(|range| range.start).min();
        let old = std::mem::take(&mut self.spans);
        let spans = &mut self.spans;
        self.functions.retain_mut(|function| {
            let first = spans.len() as u32;
            for span in &old[function.spans.start as usize..function.spans.end as usize] {
                let pieces = moved(span.start..span.end).into_iter();
                spans.extend(pieces.map(|piece| Span { start: piece.start, end: piece.end, ..*span }));
            }
            let lowest = || spans[first as usize..].iter().map(|span| span.start).min();
            let Some(entry) = new_address(function.entry).or_else(lowest) else { return false };
            function.entry = entry;
            function.spans = first..spans.len() as u32;
            true
        });
        self.aliases.retain_mut(|alias| {
            let Some(address) = new_address(alias.address) else { return false };
            alias.address = address;
            true
        });
    }
}
