//! Self-contained pages. Each extends `templates/base.html`, and the template engine escapes every name.

#[cfg(feature = "serve")]
mod answer;
#[cfg(feature = "serve")]
pub(crate) mod browse;
mod crashes;
mod diff;
mod findings;
mod offers;
mod picture;

use std::sync::LazyLock;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

#[cfg(feature = "serve")]
pub(crate) use answer::answer_view;
pub(crate) use crashes::crash_page;
pub(crate) use diff::diff_page;

use super::safe::printable;
use super::{size, text};
use crate::bases::Area;
use crate::model::error::{Cause, ErrorKind, Result};
use crate::pipeline::Outcome;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct TemplateFailed(minijinja::Error);

impl Cause for TemplateFailed {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Internal
    }
}

/// The templates that pages extend or take macros from.
const SHARED: &[(&str, &str)] = &[
    ("base.html", include_str!("../../../templates/base.html")),
    ("parts.html", include_str!("../../../templates/parts.html")),
    ("crash_parts.html", include_str!("../../../templates/crash_parts.html")),
    ("diff_parts.html", include_str!("../../../templates/diff_parts.html")),
    ("serve/browse_parts.html", include_str!("../../../templates/serve/browse_parts.html")),
    ("serve/empty.html", include_str!("../../../templates/serve/empty.html")),
    ("serve/ask_parts.html", include_str!("../../../templates/serve/ask_parts.html")),
    ("serve/layout.html", include_str!("../../../templates/serve/layout.html")),
];

static TEMPLATES: LazyLock<minijinja::Environment<'static>> = LazyLock::new(|| {
    let mut templates = minijinja::Environment::new();
    templates.add_filter("size", size);
    templates.add_filter("hex", |number: u64| format!("0x{number:x}"));
    templates.add_global("version", env!("CARGO_PKG_VERSION"));
    for (name, source) in SHARED {
        templates.add_template(name, source).expect("the built-in templates are well formed");
    }
    templates
});

fn fill(template: &'static str, context: &Value) -> Result<String> {
    let page = TEMPLATES.render_named_str("page.html", template, minijinja::value::Serde(context));
    Ok(page.map_err(TemplateFailed)?)
}

/// Fills in a template that extends the base, which shows the date and postlink's version.
fn render(template: &'static str, mut context: Value, now: Timestamp) -> Result<String> {
    context["date"] = now.strftime("%Y-%m-%d %H:%M:%S UTC").to_string().into();
    fill(template, &context)
}

/// A template that extends `serve/layout.html`, and what it shows. The server adds what its frame needs.
#[cfg(feature = "serve")]
pub(crate) struct ServedPage {
    template: &'static str,
    context: Value,
}

/// The context's field `verbatim` keeps its control characters, for a text that a form sends back.
#[cfg(feature = "serve")]
pub(crate) fn served(template: &'static str, context: Value) -> ServedPage {
    ServedPage { template, context }
}

#[cfg(feature = "serve")]
impl ServedPage {
    pub fn render(mut self, can_sign_out: bool) -> Result<String> {
        for (name, value) in self.context.as_object_mut().into_iter().flatten() {
            if name != "verbatim" {
                make_printable(value);
            }
        }
        self.context["can_sign_out"] = can_sign_out.into();
        fill(self.template, &self.context)
    }
}

/// The engine escapes markup. This takes out what would hide or reorder the text around a name.
fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.split('\n').map(printable).collect::<Vec<_>>().join("\n"),
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(fields) => fields.values_mut().for_each(make_printable),
        _ => {}
    }
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Verdict {
    Passed,
    Failed,
    /// Some file could not be read or written.
    Incomplete,
    NothingJudged,
}

/// `None` if there was no check.
fn verdict(step: &Outcome) -> Option<Verdict> {
    let judged = step.judged?;
    Some(if step.has_failures() {
        Verdict::Failed
    } else if !step.errors.is_empty() {
        Verdict::Incomplete
    } else if judged == 0 {
        Verdict::NothingJudged
    } else {
        Verdict::Passed
    })
}

/// The audit record of a run. `moved` says that the planned bases have been applied.
pub(crate) fn page(step: &Outcome, areas: &[Area], moved: bool, now: Timestamp) -> Result<String> {
    let audited = step.audit.as_ref().map_or(&[][..], |audit| &audit.modules);
    let context = json!({
        "summary": text::summary(step),
        "verdict": verdict(step),
        "audit": step.audit,
        "errors": step.errors.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "moved": moved,
        "areas": areas.iter().map(picture::picture).collect::<Vec<_>>(),
        "open": findings::open_groups(step.findings()),
        "waived": findings::waived_groups(step.findings()),
        "modules": findings::by_module(audited, step.findings()),
        "rebased": step.rebased(),
        "archived": step.archived(),
        "skipped": step.skipped(),
    });
    render(include_str!("../../../templates/report.html"), context, now)
}
