//! Goes through a unit's entries, and decodes only those of functions and inlined calls.
//!
//! In C++ nearly all entries describe types and declarations. They are stepped over by their
//! abbreviation's shape. `DW_AT_sibling` is of no use, since a type can hold a function's code.

use gimli::{Abbreviation, EntriesRaw, Reader, UnitOffset};

use super::{Bytes, Unit};

pub(super) type DebugEntry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

/// Shapes are remembered for the codes below this. Compilers count their codes from 1.
const REMEMBERED_CODES: usize = 1 << 16;

/// How to get past the attributes of an entry.
#[derive(Clone, Copy)]
enum Layout {
    /// It is a function with code, or an inlined call.
    Wanted,
    Fixed {
        size: u32,
    },
    /// One expression, between attributes of fixed sizes.
    AroundExpression {
        before: u32,
        after: u32,
    },
    /// The same with one string.
    AroundString {
        before: u32,
        after: u32,
    },
    Irregular,
}

#[derive(Clone, Copy)]
struct Shape {
    layout: Layout,
    has_children: bool,
}

pub(super) struct CodeEntry<'e, 'a> {
    pub entry: &'e DebugEntry<'a>,
    pub depth: isize,
    /// Every earlier entry that is at least this deep has ended.
    pub ended_depth: isize,
}

pub(super) struct CodeEntries<'u, 'a> {
    unit: &'u Unit<'a>,
    rest: Bytes<'a>,
    /// Where the unit ends, counted from its start.
    end: usize,
    depth: isize,
    /// By abbreviation code.
    shapes: Vec<Option<Shape>>,
    entry: DebugEntry<'a>,
}

impl<'u, 'a> CodeEntries<'u, 'a> {
    pub fn new(unit: &'u Unit<'a>) -> gimli::Result<Self> {
        let start = unit.header.root_offset();
        let rest = unit.header.range_from(start..)?;
        Ok(Self { unit, rest, end: start.0 + rest.len(), depth: 0, shapes: Vec::new(), entry: DebugEntry::null() })
    }

    pub fn next(&mut self) -> gimli::Result<Option<CodeEntry<'_, 'a>>> {
        let (mut rest, mut depth) = (self.rest, self.depth);
        let mut ended_depth = depth;
        while !rest.is_empty() {
            let whole_entry = rest;
            let code = rest.read_uleb128()?;
            if code == 0 {
                depth -= 1;
                ended_depth = ended_depth.min(depth);
                continue;
            }
            let shape = match self.shapes.get(code as usize) {
                Some(&Some(shape)) => shape,
                _ => self.learn_shape(code)?,
            };
            match shape.layout {
                Layout::Fixed { size } => rest.skip(size as usize)?,
                Layout::AroundExpression { before, after } => {
                    rest.skip(before as usize)?;
                    let size = rest.read_uleb128()?;
                    rest.skip(size.saturating_add(after.into()).try_into().unwrap_or(usize::MAX))?;
                }
                Layout::AroundString { before, after } => {
                    rest.skip(before as usize)?;
                    rest.read_null_terminated_slice()?;
                    rest.skip(after as usize)?;
                }
                Layout::Irregular => {
                    let mut raw = self.raw(rest);
                    raw.skip_attributes(self.abbreviation(code)?.attributes())?;
                    rest.skip(raw.next_offset().0 - self.offset_of(rest).0)?;
                }
                Layout::Wanted => {
                    let mut raw = self.raw(whole_entry);
                    raw.read_entry(&mut self.entry)?;
                    rest.skip(raw.next_offset().0 - self.offset_of(rest).0)?;
                    (self.rest, self.depth) = (rest, depth + isize::from(shape.has_children));
                    return Ok(Some(CodeEntry { entry: &self.entry, depth, ended_depth }));
                }
            }
            depth += isize::from(shape.has_children);
        }
        self.rest = rest;
        Ok(None)
    }

    fn offset_of(&self, rest: Bytes<'a>) -> UnitOffset {
        UnitOffset(self.end - rest.len())
    }

    fn raw(&self, rest: Bytes<'a>) -> EntriesRaw<'u, Bytes<'a>> {
        EntriesRaw::new(rest, self.unit.encoding(), &self.unit.abbreviations, self.offset_of(rest))
    }

    fn abbreviation(&self, code: u64) -> gimli::Result<&'u Abbreviation> {
        self.unit.abbreviations.get(code).ok_or(gimli::Error::InvalidAbbreviationCode(code))
    }

    #[cold]
    fn learn_shape(&mut self, code: u64) -> gimli::Result<Shape> {
        let abbreviation = self.abbreviation(code)?;
        let shape = Shape { layout: layout_of(abbreviation, self.unit), has_children: abbreviation.has_children() };
        if code < REMEMBERED_CODES as u64 {
            self.shapes.resize(self.shapes.len().max(code as usize + 1), None);
            self.shapes[code as usize] = Some(shape);
        }
        Ok(shape)
    }
}

fn layout_of(abbreviation: &Abbreviation, unit: &Unit<'_>) -> Layout {
    let attributes = abbreviation.attributes();
    let has_code = attributes.iter().any(|spec| matches!(spec.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges));
    match abbreviation.tag() {
        gimli::DW_TAG_subprogram if has_code => return Layout::Wanted,
        gimli::DW_TAG_inlined_subroutine => return Layout::Wanted,
        _ => {}
    }
    let fixed_size = |attributes: &[gimli::AttributeSpecification]| {
        let size: Option<usize> = attributes.iter().map(|spec| spec.size(&unit.header)).sum();
        u32::try_from(size?).ok()
    };
    let Some(place) = attributes.iter().position(|spec| spec.size(&unit.header).is_none()) else {
        return fixed_size(attributes).map_or(Layout::Irregular, |size| Layout::Fixed { size });
    };
    match (fixed_size(&attributes[..place]), attributes[place].form(), fixed_size(&attributes[place + 1..])) {
        (Some(before), gimli::DW_FORM_exprloc, Some(after)) => Layout::AroundExpression { before, after },
        (Some(before), gimli::DW_FORM_string, Some(after)) => Layout::AroundString { before, after },
        _ => Layout::Irregular,
    }
}
