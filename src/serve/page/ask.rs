//! The form for a report, and its answer.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use serde_json::{Value, json};

use super::form::Form;
use crate::report::html;
use crate::resolve::Findings;
use crate::serve::Service;
use crate::serve::failure::Failure;
use crate::serve::service::Shared;
use crate::serve::upload::Uploads;

const ASK: &str = include_str!("../../../templates/serve/ask.html");
pub(super) const ANSWER: &str = include_str!("../../../templates/serve/answer.html");

fn with_form(template: &'static str, mut view: Value, form: &Form, service: &Service) -> Result<Html<String>, Failure> {
    view["section"] = "/".into();
    view["form"] = json!(form);
    view["verbatim"] = form.text.as_str().into();
    service.show(html::served(template, view))
}

pub(super) async fn home(State(service): State<Shared>) -> Result<Html<String>, Failure> {
    let page = |service: &Service| {
        service.check_store()?;
        let is_empty = service.resolver.uses_store() && service.store.is_empty();
        with_form(ASK, json!({ "is_empty": is_empty }), &Form::blank(service), service)
    };
    service.work(page).await
}

pub(super) async fn answer(State(service): State<Shared>, request: Request) -> Result<Response, Failure> {
    let (form, uploads) = service.receive(Form::read(&service, request)).await?;
    service.work(move |service| answer_page(service, &form, uploads)).await
}

/// What the sender can mend is said above their own form, so that nothing has to be typed again.
fn answer_page(service: &Service, form: &Form, uploads: Uploads) -> Result<Response, Failure> {
    let ask_again = |problem: String| {
        let page = with_form(ASK, json!({ "problem": problem }), form, service)?;
        Ok((StatusCode::BAD_REQUEST, page).into_response())
    };
    if form.is_blank() {
        return ask_again("Paste a text or choose a file first.".to_owned());
    }
    let parameters = match form.parameters(service) {
        Ok(parameters) => parameters,
        Err(failure) => return ask_again(failure.to_string()),
    };
    let (status, view) = match service.answer(uploads, &parameters) {
        Ok(answered) => {
            let mut view = html::answer_view(&answered.findings, &answered.errors);
            view["of_other_releases"] = answered.of_other_releases.into();
            if let Some(passed_over) = answered.passed_over {
                view["passed_over"] =
                    json!({ "count": passed_over.count, "first": passed_over.first.to_string_lossy() });
            }
            (StatusCode::OK, view)
        }
        Err(ref failure @ Failure::BadReport(ref error)) => {
            (failure.status(), html::answer_view(&Findings::default(), std::slice::from_ref(error)))
        }
        Err(Failure::BadRequest(problem)) => return ask_again(problem),
        Err(failure) => return Err(failure),
    };
    Ok((status, with_form(ANSWER, view, form, service)?).into_response())
}
