//! Why a request has no answer, and the status that says so.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::limits;
use crate::model::error::{Error, ErrorKind};
use crate::report;

/// A response carries its failure as an extension, from which the page makes one for people and the log
/// takes the cause. The text names no path of the server's.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("{0}")]
    BadRequest(String),
    #[error("this server needs its token, as a bearer token or as the password")]
    NeedsToken,
    #[error("this server has no token, so it answers only as localhost; start it with a token or --allow-anonymous")]
    OtherHost,
    #[error("{0}")]
    NotFound(String),
    #[error("the request did not arrive within {seconds} seconds")]
    TooSlow { seconds: u64 },
    #[error("the upload is larger than {}", report::size(*limit))]
    UploadTooLarge { limit: u64 },
    #[error("there are more than {} files; send them as a zip", limits::FILES_IN_UPLOAD)]
    TooManyFiles,
    #[error(
        "the answer would have more than {} frames and candidates; send fewer reports, or name the release",
        limits::ANSWER_ENTRIES
    )]
    AnswerTooLarge,
    /// What was sent is no crash report, or is damaged. The error names only the sender's files.
    #[error("{0}")]
    BadReport(Error),
    #[error("the server is busy; try again in a moment")]
    Busy,
    #[error("the answer took more than {seconds} seconds; try again, or send less")]
    TookTooLong { seconds: u64 },
    #[error("the symbol store cannot be read now; the server's log has the cause")]
    StoreUnreachable(Error),
    #[error("the server could not answer; its log has the cause")]
    Internal(String),
}

impl Failure {
    pub fn not_found() -> Self {
        Self::NotFound("there is nothing at this address".to_owned())
    }

    pub fn status(&self) -> StatusCode {
        match self {
            Self::BadRequest(_) => StatusCode::BAD_REQUEST,
            Self::NeedsToken => StatusCode::UNAUTHORIZED,
            Self::OtherHost => StatusCode::FORBIDDEN,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::TooSlow { .. } => StatusCode::REQUEST_TIMEOUT,
            Self::UploadTooLarge { .. } | Self::TooManyFiles | Self::AnswerTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BadReport(error) if error.kind() == ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BadReport(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Busy | Self::TookTooLong { .. } | Self::StoreUnreachable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    /// What only the server's log may say.
    pub fn private_cause(&self) -> Option<String> {
        match self {
            Self::StoreUnreachable(error) => Some(error.to_string()),
            Self::Internal(cause) => Some(cause.clone()),
            _ => None,
        }
    }
}

/// For errors of the server's own files, never of what was sent.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Internal | ErrorKind::Damaged | ErrorKind::Unsupported => Self::Internal(error.to_string()),
            _ => Self::StoreUnreachable(error),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let body = report::json(&json!({ "error": self.to_string() }));
        let mut response = (self.status(), super::api::Json(body)).into_response();
        if self.status() == StatusCode::UNAUTHORIZED {
            let challenge = header::HeaderValue::from_static("Basic realm=\"postlink\", charset=\"UTF-8\"");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        if self.status() == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, 5.into());
        }
        response.extensions_mut().insert(self);
        response
    }
}
