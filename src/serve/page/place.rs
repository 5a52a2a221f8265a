//! The lasting link to a place: a module, the identity of its build, and an RVA.

use axum::extract::{Query, State};
use axum::response::Html;
use serde::Deserialize;

use super::ask::ANSWER;
use crate::formats::crash::{AddressKind, AddressSpec, ModuleQuery, Report, ReportFrame};
use crate::model::address::parse_hex;
use crate::model::identity::{DebugId, Machine};
use crate::report::html;
use crate::resolve::{Input, ResolveOptions};
use crate::serve::Service;
use crate::serve::failure::Failure;
use crate::serve::service::Shared;

/// People keep these links in tickets, so the fields must keep their meaning.
#[derive(Deserialize)]
pub(super) struct Link {
    module: Option<String>,
    machine: Option<String>,
    timestamp: Option<String>,
    id: Option<String>,
    rva: Option<String>,
    /// `true` for a return address, which is looked up one byte back.
    caller: Option<String>,
}

/// The outer `None` is for a field that is there and wrong.
fn optional<T>(field: Option<&str>, read: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
    field.map_or(Some(None), |text| read(text).map(Some))
}

fn debug_id(text: &str) -> Option<DebugId> {
    (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| DebugId::from_hex(text))
}

impl Link {
    fn read(&self) -> Option<(ReportFrame, Option<Machine>)> {
        let (name, rva) = (self.module.as_deref()?, parse_hex(self.rva.as_deref()?)?);
        let module = ModuleQuery {
            timestamp: optional(self.timestamp.as_deref(), |text| parse_hex(text)?.try_into().ok())?,
            debug_id: optional(self.id.as_deref(), debug_id)?,
            ..ModuleQuery::named(name)
        };
        let mut frame = ReportFrame::new(&format!("{name}+{rva:#x}"), 0, AddressSpec::Relative(rva), module);
        let is_caller = optional(self.caller.as_deref(), |text| text.parse().ok())? == Some(true);
        frame.kind = if is_caller { AddressKind::Return } else { AddressKind::Exact };
        Some((frame, optional(self.machine.as_deref(), Machine::named)?))
    }
}

pub(super) async fn place(State(service): State<Shared>, Query(link): Query<Link>) -> Result<Html<String>, Failure> {
    let cut = || Failure::BadRequest("this link is cut short or mistyped; copy all of it again".to_owned());
    let (frame, machine) = link.read().ok_or_else(cut)?;
    service.work(move |service| page(service, frame, machine)).await
}

fn page(service: &Service, frame: ReportFrame, machine: Option<Machine>) -> Result<Html<String>, Failure> {
    let request = service.resolver.request(ResolveOptions { machine, ..service.options.clone() });
    let mut findings = request.answer_input(&Input::Query(Report::question(frame)), "link".as_ref())?;
    if findings.is_failure() {
        service.check_store()?;
    }
    findings.hide_local_paths();
    service.show(html::served(ANSWER, html::answer_view(&findings, &[])))
}
