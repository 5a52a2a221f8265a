//! The address space in the terminal.

use anstyle::Style;

use super::{BAD, FAINT, Page, STRONG};
use crate::bases::{Area, Placed};
use crate::report::{count, size};

const BAR: u64 = 32;

fn module_row(module: &Placed) -> (Style, [String; 5]) {
    let plan = match &module.reason {
        Some(why) => format!("stays: {why}"),
        None if module.planned_base == module.base => "in place".to_owned(),
        None => format!("-> {}", module.planned_base),
    };
    let (style, mark) = if module.overlaps { (BAD, "overlaps") } else { (Style::new(), "") };
    (
        style,
        [format!("  {:#010x}", module.base.0), size(module.size.into()), module.name.clone(), mark.to_owned(), plan],
    )
}

pub(crate) fn bases(areas: &[Area]) -> String {
    let mut page = Page::default();
    for area in areas {
        page.styled(STRONG, format!("{}{} modules now", area.machine, if area.debug { " debug" } else { "" }));
        page.table(&area.modules.iter().map(module_row).collect::<Vec<_>>());
        page.gap();
        page.styled(STRONG, "Buckets as planned");
        let rows = area.buckets.iter().map(|bucket| {
            let filled = ((bucket.size - bucket.free) * BAR).div_ceil(bucket.size.max(1)) as usize;
            let bar = format!("[{}{}]", "#".repeat(filled), ".".repeat(BAR as usize - filled));
            let style = if bucket.slots == 0 { FAINT } else { Style::new() };
            (
                style,
                [
                    format!("  {}", bucket.start),
                    bucket.letters.to_owned(),
                    bar,
                    count(bucket.slots, "DLL"),
                    format!("{} free", size(bucket.free)),
                ],
            )
        });
        page.table(&rows.collect::<Vec<_>>());
        page.gap();
    }
    let modules = || areas.iter().flat_map(|area| &area.modules);
    let (overlapping, moves) = (
        modules().filter(|module| module.overlaps).count(),
        modules().filter(|module| module.base != module.planned_base).count(),
    );
    page.line(format!(
        "{}, {overlapping} overlapping. `postlink rebase` would move {moves}.",
        count(modules().count(), "module")
    ));
    page.0
}
