//! The modules whose sizes changed, and where that came from. A cut list ends with the sum of what was cut.

use std::cmp::Reverse;

use serde::Serialize;

use super::{Detail, ModuleNames, cut};
use crate::diff::{Change, CodeChange, Comparison, FunctionChange, ModuleChange, PathChange, Sizes, TemplateChange};
use crate::model::identity::file_name;
use crate::report::count;
use crate::report::wording::diff::{grouped, image_growth, resized, signed};

#[derive(Serialize)]
pub(in crate::report) struct Growth {
    /// The largest change first.
    pub modules: Vec<ModuleGrowth>,
    /// Sums up the modules that were cut.
    pub others: Option<String>,
}

#[derive(Serialize)]
pub(in crate::report) struct ModuleGrowth {
    pub name: String,
    pub sizes: String,
    pub breakdowns: Vec<Breakdown>,
}

#[derive(Serialize)]
pub(in crate::report) struct Breakdown {
    pub title: String,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub(in crate::report) struct Row {
    /// In bytes, with its sign.
    pub growth: String,
    pub name: Option<String>,
    pub file_name: Option<String>,
    pub remark: String,
    #[serde(skip)]
    bytes: i64,
}

impl Row {
    fn new(bytes: i64, name: Option<&str>, remark: impl Into<String>) -> Self {
        Self { growth: signed(bytes), name: name.map(str::to_owned), file_name: None, remark: remark.into(), bytes }
    }
}

impl Growth {
    pub(super) fn new(comparison: &Comparison, names: &ModuleNames, detail: Detail) -> Self {
        let mut modules: Vec<_> = comparison.modules.iter().filter(|module| has_other_sizes(module)).collect();
        modules.sort_by_key(|module| {
            let code = module.code.as_ref().map_or(0, |code| code.code.growth());
            Reverse((image_growth(module).unwrap_or(code).abs(), code.abs()))
        });
        let (shown, others) = cut(&modules, detail.modules);
        let modules = shown.iter().enumerate().map(|(rank, module)| ModuleGrowth {
            name: names.of(&module.module, module.machine),
            sizes: match (module.old_size, module.new_size) {
                (Some(old), Some(new)) => resized(old.into(), new.into()),
                _ => "the image's size is not known".to_owned(),
            },
            breakdowns: if rank < detail.breakdowns { breakdowns(module, detail) } else { Vec::new() },
        });
        let others = (!others.is_empty()).then(|| {
            let growth = others.iter().filter_map(|module| image_growth(module)).sum();
            format!("and {} ({} bytes)", count(others.len(), "more module"), signed(growth))
        });
        Self { modules: modules.collect(), others }
    }
}

fn has_other_sizes(module: &ModuleChange) -> bool {
    let code_differs = |code: &CodeChange| code.code.growth() != 0 || !code.functions.is_empty();
    module.change == Change::Changed
        && (image_growth(module).is_some_and(|growth| growth != 0)
            || module.sections.as_ref().is_some_and(|sections| !sections.is_empty())
            || module.code.as_ref().is_some_and(code_differs))
}

/// `rest` is what none of the rows accounts for.
fn breakdown(title: String, mut rows: Vec<Row>, rest: Option<Row>, detail: Detail) -> Option<Breakdown> {
    rows.sort_by_key(|row| Reverse(row.bytes.abs()));
    let others = rows.split_off(cut(&rows, detail.rows).0.len());
    for row in &mut rows {
        for name in row.name.iter_mut().chain(&mut row.file_name) {
            *name = detail.shorten(name);
        }
    }
    if !others.is_empty() {
        let remark = format!("and {} more", grouped(others.len() as u64));
        rows.push(Row::new(others.iter().map(|row| row.bytes).sum(), None, remark));
    }
    rows.extend(rest.filter(|rest| rest.bytes != 0));
    (!rows.is_empty()).then_some(Breakdown { title, rows })
}

fn breakdowns(module: &ModuleChange, detail: Detail) -> Vec<Breakdown> {
    let mut all = Vec::new();
    if let Some(code) = &module.code {
        let total = signed(code.code.growth());
        let of_code = |by: &str, rows| {
            let rest = Row::new(code.unattributed.growth(), None, "not attributed: padding, and code without a name");
            breakdown(format!("Code by {by} ({total} bytes)"), rows, Some(rest), detail)
        };
        all.extend(of_code("function", code.functions.iter().map(function_row).collect()));
        if code.files.iter().any(|file| file.path.is_some()) {
            all.extend(of_code("file", code.files.iter().map(path_row).collect()));
        }
        if code.folders.len() > 1 {
            all.extend(of_code("folder", code.folders.iter().map(path_row).collect()));
        }
        let total = signed(code.templates.iter().map(|template| template.sizes.growth()).sum());
        let rows = code.templates.iter().map(template_row).collect();
        all.extend(breakdown(format!("Templates among the functions ({total} bytes)"), rows, None, detail));
    }
    all.extend(by_section(module, detail));
    all
}

fn by_section(module: &ModuleChange, detail: Detail) -> Option<Breakdown> {
    let mut rows = Vec::new();
    for section in module.sections.as_ref()? {
        let sizes = Sizes { old_size: section.old_size, new_size: section.new_size };
        rows.push(Row::new(sizes.growth(), Some(&section.name), ""));
    }
    let in_sections: i64 = rows.iter().map(|row| row.bytes).sum();
    let total = image_growth(module).unwrap_or(in_sections);
    let rest = Row::new(total - in_sections, None, "headers and alignment");
    breakdown(format!("Image by section ({} bytes)", signed(total)), rows, Some(rest), detail)
}

fn function_row(function: &FunctionChange) -> Row {
    let remark = match (function.old_size, function.new_size) {
        (None, _) => "new",
        (_, None) => "removed",
        _ => "",
    };
    let growth = i64::from(function.new_size.unwrap_or(0)) - i64::from(function.old_size.unwrap_or(0));
    let file_name = function.file.as_deref().map(|file| file_name(file).to_owned());
    Row { file_name, ..Row::new(growth, Some(&function.function), remark) }
}

fn path_row(change: &PathChange) -> Row {
    let remark = if change.path.is_none() { "source not known" } else { "" };
    Row::new(change.sizes.growth(), change.path.as_deref(), remark)
}

fn template_row(template: &TemplateChange) -> Row {
    let remark = format!("{} to {}", template.old_instances, count(template.new_instances, "instance"));
    Row::new(template.sizes.growth(), Some(&template.template), remark)
}
