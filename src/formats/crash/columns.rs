//! Lets the rows of a stack explain each other: which column has the addresses, whether offsets are
//! hexadecimal, and whether a bare word is a module.

use super::line::{Oddity, Row};
use super::loaded::Process;
use super::place::{LOWEST_ADDRESS, Likeness, Place};
use super::{ModuleQuery, module_key};
use crate::model::system::is_system_module;

/// The frames of one thread lie closer together than this.
const LARGEST_STACK: u64 = 0x10_0000;
const SMALLEST_POINTER: u64 = 4;

/// `process` has only the modules that the text lists.
pub(super) fn reconcile(rows: &mut Vec<Row>, process: &Process) {
    let mut places: Vec<&mut Place> = rows.iter_mut().filter_map(|row| row.place.as_mut()).collect();
    // One producer may write a module's offsets in one way and a symbol's in the other.
    for counts_from_symbol in [false, true] {
        let is_of_kind = |place: &Place| place.offsets.is_empty() == counts_from_symbol;
        let shown = places.iter().filter(|place| is_of_kind(place)).find_map(|place| place.radix);
        if let Some(radix) = shown {
            places.iter_mut().filter(|place| is_of_kind(place)).for_each(|place| place.read_as(radix));
        }
    }
    name_modules(&mut places, process);
    choose_address_column(&mut places);
    drop_inlined_calls(rows);
}

/// If one row's word is known for a module, the whole column has modules.
fn name_modules(places: &mut [&mut Place], process: &Process) {
    let word = |place: &Place| place.name.clone().filter(|_| place.module.name.is_none() && place.symbol.is_none());
    let is_module = |place: &&mut Place| {
        word(place).is_some_and(|word| {
            is_system_module(&word) && module_key(&word).len() > 4 || process.named(&word, place.line).is_some()
        })
    };
    if places.iter().any(is_module) {
        for place in places {
            if let Some(word) = word(place) {
                place.module = ModuleQuery::named(&word);
            }
        }
    }
}

/// Stack pointers are aligned, near each other, and rise. Arguments are often small, or all the same.
fn may_be_code(column: &[u64]) -> bool {
    // The top can be a call through null, and the root returns nowhere.
    let inner = column.get(1..column.len().saturating_sub(1)).unwrap_or_default();
    let has_small_values = inner.iter().any(|&value| value < LOWEST_ADDRESS);
    let large: Vec<u64> = column.iter().copied().filter(|&value| value >= LOWEST_ADDRESS).collect();
    let (Some(first), Some(last)) = (large.first(), large.last()) else { return false };
    let is_aligned = large.iter().all(|value| value % SMALLEST_POINTER == 0);
    let is_stack = is_aligned && large.is_sorted() && last - first < LARGEST_STACK;
    let is_constant = large.len() > 1 && large.iter().all(|value| value == first);
    !(is_stack || is_constant || has_small_values)
}

/// Every layout has the address before the arguments, so the first column that can be code is.
fn choose_address_column(places: &mut [&mut Place]) {
    let is_open = |place: &Place| place.addresses.len() > 1 && place.offsets.is_empty() && place.settled.is_none();
    let mut open: Vec<&mut &mut Place> = places.iter_mut().filter(|place| is_open(place)).collect();
    let columns = open.iter().map(|place| place.addresses.len()).min().unwrap_or(0);
    let column = |at: usize| open.iter().map(|place| place.addresses[at]).collect::<Vec<u64>>();
    let Some(chosen) = (0..columns).find(|&at| may_be_code(&column(at))) else { return };
    for place in &mut open {
        place.addresses = vec![place.addresses[chosen]];
        if chosen > 0 {
            place.spelling.clear();
        }
    }
}

/// Each inlined call may have a row, with the address of the frame that it is in or with none.
fn drop_inlined_calls(rows: &mut Vec<Row>) {
    rows.retain(|row| row.oddity != Oddity::Inlined || row.place.is_some());
    rows.dedup_by(|next, last| {
        let Some((place, last_place)) = next.place.as_ref().zip(last.place.as_ref()) else { return false };
        let is_inlined =
            next.oddity == Oddity::Inlined || last.oddity == Oddity::Inlined || next.function != last.function;
        is_inlined && place.likeness(last_place) == Likeness::Same
    });
}
