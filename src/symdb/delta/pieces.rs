//! A delta's code, cut into pieces: each is one row of its own, or a run of the keyframe's rows.

use super::columns::{self, Coding, Column, Limit};
use super::pool::Pool;
use crate::symdb::complete::Complete;
use crate::symdb::line_code;
use crate::symdb::series::{Row, unzigzag, zigzag};
use crate::symdb::tables::Rows;

/// Fewer rows than this cost less as the delta's own.
const SHORTEST_COPY: usize = 3;
/// How many places in the keyframe are tried for a copy.
const MOST_CANDIDATES: usize = 16;
/// Where the last row ends.
const END: u64 = 1 << 32;

/// What the first column holds.
mod kind {
    pub const GAP: u32 = 0;
    pub const COPY: u32 = 1;
    /// A row in the scope of the last own row.
    pub const SAME_SCOPE: u32 = 2;
    pub const OTHER_SCOPE: u32 = 3;
}

/// Kind; the distance from an own row; that from a copy; shift; scope; line code; step in the line code.
fn codings(keyframe: &Complete) -> [Coding; 7] {
    use Coding::{Plain, Steps, StepsApart};
    [Plain, Plain, Plain, Steps, StepsApart(keyframe.scope_count()), Plain, Plain]
}

#[derive(Clone, Copy)]
pub(super) enum Piece {
    Own {
        scope: u32,
        code: u32,
    },
    /// The keyframe has this code at an address that is lower by `shift`, which wraps.
    Copy {
        shift: u32,
    },
}

#[derive(Default)]
pub(super) struct Pieces {
    /// Each piece runs to the start of the next.
    starts: Vec<u32>,
    pieces: Vec<Piece>,
}

/// A row, apart from where it lies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Span {
    /// Scope and line code. A gap's scope means nothing, and is 0 here.
    code: [u32; 2],
    length: u64,
}

/// `None` unless the rows are in order.
fn spans_of(rows: &[Row]) -> Option<Vec<Span>> {
    let mut spans = Vec::with_capacity(rows.len());
    for (index, &[address, scope, code]) in rows.iter().enumerate() {
        let end = rows.get(index + 1).map_or(END, |next| next[0].into());
        let scope = if code == line_code::GAP { 0 } else { scope };
        spans.push(Span { code: [scope, code], length: end.checked_sub(address.into())? });
    }
    Some(spans)
}

/// How many rows from the start of `ours` can be copied from the start of `theirs`. The first and the
/// last may be parts of their rows.
fn copyable(ours: &[Span], theirs: &[Span]) -> usize {
    let mut count = 0;
    for (our, their) in ours.iter().zip(theirs) {
        if our.code != their.code || our.length > their.length || our.length == 0 {
            break;
        }
        count += 1;
        if our.length < their.length && count > 1 {
            break;
        }
    }
    count
}

impl Pieces {
    /// Takes the longest copy at each row. The scopes of `our_rows` have the delta's numbers. `None` means damage.
    pub fn find(our_rows: &[Row], their_rows: &[Row]) -> Option<Self> {
        let (ours, theirs) = (spans_of(our_rows)?, spans_of(their_rows)?);
        // All that the shortest copy must have, but for the lengths at its two ends.
        let key = |spans: &[Span]| (spans[0].code, spans[1], spans[2].code);
        let pool = Pool::new(theirs.windows(SHORTEST_COPY).map(key));
        let (mut pieces, mut index) = (Self::default(), 0);
        while index < ours.len() {
            let rest = &ours[index..];
            let candidates = rest.get(..SHORTEST_COPY).into_iter().flat_map(|spans| pool.find(&key(spans)));
            let copies = candidates.take(MOST_CANDIDATES).map(|from| (copyable(rest, &theirs[from..]), from));
            pieces.starts.push(our_rows[index][0]);
            if let Some((count, from)) = copies.max().filter(|&(count, _)| count >= SHORTEST_COPY) {
                // The first rows end together.
                let shift = our_rows[index + 1][0].wrapping_sub(their_rows[from + 1][0]);
                pieces.pieces.push(Piece::Copy { shift });
                index += count;
            } else {
                let [scope, code] = rest[0].code;
                pieces.pieces.push(Piece::Own { scope, code });
                index += 1;
            }
        }
        Some(pieces)
    }

    pub fn pack(&self, keyframe: &Complete) -> Vec<u8> {
        let [mut kinds, mut after_row, mut after_copy, mut shifts, mut scopes, mut codes, mut code_steps] =
            codings(keyframe).map(Column::new);
        let (mut last_start, mut follows_copy, mut last_scope, mut last_code) = (0, false, 0, 0);
        for (&start, &piece) in self.starts.iter().zip(&self.pieces) {
            let distances = if follows_copy { &mut after_copy } else { &mut after_row };
            distances.push(start - last_start);
            (last_start, follows_copy) = (start, matches!(piece, Piece::Copy { .. }));
            match piece {
                Piece::Own { code: line_code::GAP, .. } => kinds.push(kind::GAP),
                Piece::Copy { shift } => {
                    kinds.push(kind::COPY);
                    shifts.push(shift);
                }
                Piece::Own { scope, code } if scope == last_scope => {
                    kinds.push(kind::SAME_SCOPE);
                    code_steps.push(zigzag(last_code, code));
                    last_code = code;
                }
                Piece::Own { scope, code } => {
                    kinds.push(kind::OTHER_SCOPE);
                    scopes.push(scope);
                    codes.push(code);
                    (last_scope, last_code) = (scope, code);
                }
            }
        }
        columns::pack([kinds, after_row, after_copy, shifts, scopes, codes, code_steps])
    }

    /// `None` means damage.
    pub fn read(mut section: &[u8], keyframe: &Complete) -> Option<Self> {
        let [mut kinds, mut after_row, mut after_copy, mut shifts, mut scopes, mut codes, mut code_steps] =
            columns::unpack(&mut section, codings(keyframe), Limit::beside(keyframe))?;
        let (mut starts, mut pieces) = (Vec::new(), Vec::new());
        let (mut start, mut scope, mut code) = (0_u32, 0, 0);
        while kinds.has_more() {
            let follows_copy = matches!(pieces.last(), Some(Piece::Copy { .. }));
            let distances = if follows_copy { &mut after_copy } else { &mut after_row };
            start = start.checked_add(distances.take()?)?;
            starts.push(start);
            pieces.push(match kinds.take()? {
                kind::GAP => Piece::Own { scope: 0, code: line_code::GAP },
                kind::COPY => Piece::Copy { shift: shifts.take()? },
                kind::SAME_SCOPE => {
                    code = unzigzag(code, code_steps.take()?);
                    Piece::Own { scope, code }
                }
                kind::OTHER_SCOPE => {
                    (scope, code) = (scopes.take()?, codes.take()?);
                    Piece::Own { scope, code }
                }
                _ => return None,
            });
        }
        Some(Self { starts, pieces })
    }

    #[inline]
    pub fn at(&self, rva: u32) -> Piece {
        match self.starts.partition_point(|&start| start <= rva).checked_sub(1) {
            Some(index) => self.pieces[index],
            None => Piece::Own { scope: 0, code: line_code::GAP },
        }
    }

    /// The rows that the pieces stand for.
    pub fn rows<'a>(&'a self, keyframe: &'a Complete) -> Rows<'a> {
        Box::new(self.pieces.iter().enumerate().flat_map(move |(index, &piece)| {
            let start = self.starts[index];
            let length = self.starts.get(index + 1).map_or(END, |&next| next.into()) - u64::from(start);
            let (first, further) = match piece {
                Piece::Own { scope, code } => (Some([start, scope, code]), None),
                Piece::Copy { shift } => match keyframe.rows.find(&keyframe.file, start.wrapping_sub(shift)) {
                    Ok(Some((row, [_, scope, code]))) => {
                        (Some([start, scope, code]), Some(copied_rows(keyframe, row + 1, start, length, shift)))
                    }
                    _ => (None, None),
                },
            };
            std::iter::once(first).chain(further.into_iter().flatten())
        }))
    }

    pub fn moves(&self) -> Moves {
        let copies = self.starts.iter().zip(&self.pieces).filter_map(|(start, piece)| match *piece {
            Piece::Copy { shift } => Some((start.wrapping_sub(shift), shift)),
            Piece::Own { .. } => None,
        });
        let mut moves: Vec<_> = copies.collect();
        moves.sort_by_key(|&(from, _)| from);
        Moves(moves)
    }

    pub fn bytes_in_memory(&self) -> usize {
        size_of_val(&self.starts[..]) + size_of_val(&self.pieces[..])
    }
}

/// The keyframe's rows from an index on, shifted, for as long as they lie in the piece.
fn copied_rows(
    keyframe: &Complete,
    index: usize,
    start: u32,
    length: u64,
    shift: u32,
) -> impl Iterator<Item = Option<Row>> {
    let shifted = move |[address, scope, code]: Row| [address.wrapping_add(shift), scope, code];
    let rows = keyframe.rows.rows_from(&keyframe.file, index).map(move |row| row.map(shifted));
    rows.take_while(move |row| row.is_none_or(|[address, ..]| u64::from(address.wrapping_sub(start)) < length))
}

/// Where each copy starts in the keyframe, in that order, and its shift.
pub(super) struct Moves(Vec<(u32, u32)>);

impl Moves {
    /// A guess at where an address of the keyframe lies in the build: it moved as the last copy before it did.
    pub fn moved(&self, address: u32) -> u32 {
        let before = &self.0[..self.0.partition_point(|&(from, _)| from <= address)];
        address.wrapping_add(before.last().map_or(0, |&(_, shift)| shift))
    }
}
