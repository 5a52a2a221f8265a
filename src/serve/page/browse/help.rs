//! The lines that point other tools at this server, by the address that the visitor used.

use axum::extract::State;
use axum::http::HeaderMap;

use super::Page;
use crate::report::html::browse;
use crate::serve::service::Shared;

pub(super) async fn help(State(service): State<Shared>, headers: HeaderMap) -> Page {
    service.show(browse::help_page(scheme(&headers), host(&headers), service.token().is_some()))
}

/// Each proxy on the way may add a value. The first is the visitor's.
fn first_value<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.split(',').next()?.trim())
}

fn scheme(headers: &HeaderMap) -> &'static str {
    match first_value(headers, "x-forwarded-proto") {
        Some(scheme) if scheme.eq_ignore_ascii_case("https") => "https",
        _ => "http",
    }
}

/// The lines are pasted into shells, so only what a host and a port are made of is taken.
fn host(headers: &HeaderMap) -> &str {
    let is_plain =
        |host: &&str| !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
    let forwarded = first_value(headers, "x-forwarded-host");
    forwarded.or_else(|| first_value(headers, "host")).filter(is_plain).unwrap_or("SERVER")
}
