//! The one secret of a server, and the three ways in which a request can show it.

use axum::http::{HeaderMap, header};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

pub(super) const COOKIE_NAME: &str = "postlink";

/// Only hashes are compared, so the time that it takes tells nothing.
pub(crate) struct Token {
    hash: [u8; 32],
    cookie: String,
}

fn hash(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

impl Token {
    /// `None` for a blank text, as from a variable that is not set.
    pub fn new(secret: &str) -> Option<Self> {
        let secret = secret.trim();
        let cookie = URL_SAFE_NO_PAD.encode(hash(format!("postlink cookie {secret}").as_bytes()));
        (!secret.is_empty()).then(|| Self { hash: hash(secret.as_bytes()), cookie })
    }

    pub(super) fn is(&self, given: &[u8]) -> bool {
        self.hash.ct_eq(&hash(given.trim_ascii())).into()
    }

    /// What a browser keeps after signing in. It is not the token, and every server with this token takes it.
    pub(super) fn cookie_value(&self) -> &str {
        &self.cookie
    }

    pub(super) fn is_shown_by(&self, headers: &HeaderMap) -> bool {
        let mut authorizations = headers.get_all(header::AUTHORIZATION).iter();
        let mut cookies = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&b| b == b';'));
        authorizations.any(|value| secret_in(value.as_bytes()).is_some_and(|secret| self.is(&secret)))
            || cookies.any(|cookie| self.is_our_cookie(cookie))
    }

    fn is_our_cookie(&self, cookie: &[u8]) -> bool {
        hash(cookie.trim_ascii()).ct_eq(&hash(format!("{COOKIE_NAME}={}", self.cookie).as_bytes())).into()
    }
}

/// A bearer token, or the password of Basic authentication.
fn secret_in(authorization: &[u8]) -> Option<Vec<u8>> {
    let (scheme, value) = split_at_first(authorization, b' ')?;
    if scheme.eq_ignore_ascii_case(b"bearer") {
        Some(value.to_vec())
    } else if scheme.eq_ignore_ascii_case(b"basic") {
        let user_and_password = STANDARD.decode(value.trim_ascii()).ok()?;
        Some(split_at_first(&user_and_password, b':')?.1.to_vec())
    } else {
        None
    }
}

fn split_at_first(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = memchr::memchr(separator, bytes)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}
