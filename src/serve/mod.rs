//! `postlink serve`: the page, the JSON API, and the protocols of debuggers. docs/serve.md has the routes.
//!
//! The server only reads, and keeps nothing between requests but caches. A request passes `listener`,
//! then the log and the guards in `routes`, and reaches a handler. Handlers are async only to move
//! bytes: whatever reads the store or takes time goes through [`Service::work`].

mod api;
mod catalog;
mod compare;
mod debuggers;
mod failure;
mod guard;
mod health;
mod limits;
mod listener;
mod log;
mod page;
mod parameters;
mod question;
mod routes;
mod service;
mod store_files;
mod stream;
mod token;
mod upload;

pub(crate) use limits::Limits;
pub(crate) use listener::{Listener, Stop};
#[cfg(any(test, fuzzing))]
pub(crate) use routes::router;
pub(crate) use service::{Access, Service, Setup};
pub(crate) use token::Token;
