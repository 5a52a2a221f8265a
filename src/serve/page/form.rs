//! Reads the form of `templates/serve/ask_parts.html`, and holds what the next page has to send again.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::{Body, Bytes};
use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{FromRequest, Multipart, Request};
use futures_util::{StreamExt, stream};
use serde::Serialize;

use crate::model::identity::file_name;
use crate::resolve::ChosenBuild;
use crate::serve::failure::Failure;
use crate::serve::parameters::Parameters;
use crate::serve::upload::Uploads;
use crate::serve::{Service, limits};

const FIELD_BYTES: usize = 1024;
const FIELDS: usize = limits::FILES_IN_UPLOAD + 2000;
const CHOICES: usize = 50;
/// The parser keeps all that it reads while it looks for the start of a field.
const BYTES_BETWEEN_FIELDS: usize = 2 << 20;

#[derive(Default, Serialize)]
pub(super) struct Form {
    #[serde(skip)]
    pub text: String,
    /// Their names.
    files: Vec<String>,
    release: String,
    module: String,
    load_base: String,
    rva: bool,
    all_threads: bool,
    choices: Vec<String>,
    /// The module of the offered field for a base that comes next.
    #[serde(skip)]
    base_of: String,
    /// Of an upload, in bytes.
    limit: u64,
}

/// Counts the bytes that the parser has read since it last gave some out.
#[derive(Clone, Default)]
struct Backlog(Arc<AtomicUsize>);

impl Backlog {
    fn watching(&self, body: Body) -> Body {
        let backlog = self.clone();
        Body::from_stream(body.into_data_stream().map(move |piece| {
            let piece = piece?;
            let is_form = backlog.0.fetch_add(piece.len(), Ordering::Relaxed) <= BYTES_BETWEEN_FIELDS;
            if is_form { Ok(piece) } else { Err(axum::Error::new("no field starts")) }
        }))
    }

    fn clear(&self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

fn broken(_: MultipartError) -> Failure {
    Failure::BadRequest("the form did not arrive whole; send it again".to_owned())
}

async fn text_of(mut field: Field<'_>, limit: usize, backlog: &Backlog) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    while let Some(piece) = field.chunk().await.map_err(broken)? {
        backlog.clear();
        bytes.extend_from_slice(&piece);
        if bytes.len() > limit {
            return Err(Failure::UploadTooLarge { limit: limit as u64 });
        }
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Form {
    pub fn blank(service: &Service) -> Self {
        Self { limit: service.limits.upload_bytes, ..Self::default() }
    }

    pub async fn read(service: &Service, request: Request) -> Result<(Self, Uploads), Failure> {
        let (mut form, mut uploads, backlog) = (Self::blank(service), Uploads::new(service), Backlog::default());
        let fields = Multipart::from_request(request.map(|body| backlog.watching(body)), &()).await;
        let mut fields = fields.map_err(|_| Failure::BadRequest("this is not the page's form".to_owned()))?;
        for _ in 0..FIELDS {
            let Some(field) = fields.next_field().await.map_err(broken)? else {
                if !form.text.trim().is_empty() {
                    // The byte-order mark says that this is UTF-8, whatever the server takes files for.
                    let text = Bytes::from(format!("\u{feff}{}", form.text));
                    uploads.add("", stream::iter([Ok::<_, Infallible>(text)])).await?;
                }
                return Ok((form, uploads));
            };
            match field.name().unwrap_or_default().to_owned().as_str() {
                "file" => {
                    let name: String = file_name(field.file_name().unwrap_or_default()).chars().take(255).collect();
                    uploads.add(&name, field.inspect(|_| backlog.clear())).await?;
                    form.files.extend(Some(name).filter(|name| !name.is_empty()));
                }
                "text" => form.text = text_of(field, limits::TEXT_BYTES, &backlog).await?,
                name => form.set(name, text_of(field, FIELD_BYTES, &backlog).await?.trim()),
            }
        }
        Err(Failure::TooManyFiles)
    }

    /// What an answer offers stands before the form's own fields, so the first value counts.
    fn set(&mut self, name: &str, value: &str) {
        let fill = |field: &mut String| {
            if field.is_empty() {
                value.clone_into(field);
            }
        };
        match name {
            "release" => fill(&mut self.release),
            "module" => fill(&mut self.module),
            "load-base" => fill(&mut self.load_base),
            "rva" => self.rva = true,
            "all-threads" => self.all_threads = true,
            "choice" if self.choices.len() < CHOICES => self.choices.push(value.to_owned()),
            "base-of" => self.base_of = value.to_owned(),
            "base" if !value.is_empty() => (self.module, self.load_base) = (self.base_of.clone(), value.to_owned()),
            "loaded" => {
                if let Some((module, base)) = value.rsplit_once('@') {
                    (self.module, self.load_base) = (module.to_owned(), base.to_owned());
                }
            }
            _ => {}
        }
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty() && self.files.is_empty()
    }

    pub fn parameters(&self, service: &Service) -> Result<Parameters, Failure> {
        let pairs = [("release", &self.release), ("module", &self.module), ("load-base", &self.load_base)];
        let pairs = pairs.map(|(name, value)| (name.to_owned(), value.clone()));
        let mut parameters = Parameters::read(&pairs, &service.options)
            .map_err(|_| Failure::BadRequest("A load base is a hexadecimal number, such as 0x60000000.".to_owned()))?;
        let options = &mut parameters.options;
        (options.rva, options.all_threads, options.describe_process) = (self.rva, self.all_threads, true);
        options.chosen = self.choices.iter().filter_map(|choice| ChosenBuild::parse(choice)).collect();
        Ok(parameters)
    }
}
