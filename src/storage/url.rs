//! Tells a bucket's or a server's URL from a folder's path.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

use super::StorageError;
use crate::net::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cloud {
    S3,
    Azure,
    Google,
}

impl Cloud {
    fn scheme(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Azure => "az",
            Self::Google => "gs",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct BucketUrl {
    pub cloud: Cloud,
    pub bucket: String,
    /// The names of the folders that the place lies in.
    pub prefix: Vec<String>,
}

/// That of a `postlink serve`, with the path that a proxy puts before its routes. It holds no secret.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "network"), allow(dead_code, reason = "no request is made"))]
pub(super) struct ServerUrl(Url);

#[derive(Debug)]
pub(super) enum PlaceUrl {
    Bucket(BucketUrl),
    Server(ServerUrl),
}

/// What is before and after the colon. One letter is a drive, and no scheme.
fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.trim().split_once(':')?;
    let is_scheme = scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    (is_scheme && rest.starts_with(['/', '\\'])).then_some((scheme, rest))
}

/// Whether it is meant as a URL of any scheme, even if a tool has tidied its slashes as those of a path.
pub(crate) fn is_url(place: &Path) -> bool {
    split_scheme(&place.to_string_lossy()).is_some()
}

/// The root of a place as files are named from it. Of a URL that is refused only the scheme is kept,
/// since the rest may hold a secret.
pub(crate) fn root_of(place: &Path) -> PathBuf {
    let text = place.to_string_lossy();
    let Some((scheme, _)) = split_scheme(&text) else { return place.to_owned() };
    match PlaceUrl::parse(place) {
        Ok(PlaceUrl::Bucket(url)) => url.to_string().into(),
        Ok(PlaceUrl::Server(url)) => url.to_string().into(),
        Err(_) => format!("{scheme}://...").into(),
    }
}

impl PlaceUrl {
    pub fn parse(place: &Path) -> Result<Self, StorageError> {
        let text = place.to_string_lossy();
        let (scheme, _) = split_scheme(&text).ok_or(StorageError::UnknownScheme)?;
        if scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https") {
            ServerUrl::parse(text.trim()).map(Self::Server)
        } else {
            BucketUrl::parse(place).map(Self::Bucket)
        }
    }
}

impl ServerUrl {
    fn parse(text: &str) -> Result<Self, StorageError> {
        // A password or a query would show in every message that names a file.
        let has_extras = text.contains(|c: char| c.is_control() || "@?\\".contains(c));
        if has_extras || text.split('/').any(|name| matches!(name, "." | "..")) {
            return Err(StorageError::MalformedUrl);
        }
        Url::parse(text).map(Self).map_err(|_| StorageError::MalformedUrl)
    }

    #[cfg(feature = "network")]
    pub fn base(&self) -> &Url {
        &self.0
    }
}

impl Display for ServerUrl {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.with_secrets())
    }
}

impl BucketUrl {
    fn parse(place: &Path) -> Result<Self, StorageError> {
        let text = place.to_string_lossy();
        let (scheme, rest) = split_scheme(&text).ok_or(StorageError::UnknownScheme)?;
        let mut clouds = [Cloud::S3, Cloud::Azure, Cloud::Google].into_iter();
        let cloud = clouds.find(|cloud| cloud.scheme().eq_ignore_ascii_case(scheme));
        let cloud = cloud.ok_or(StorageError::UnknownScheme)?;

        let mut names = rest.strip_prefix("//").ok_or(StorageError::MalformedUrl)?.split(['/', '\\']);
        let bucket = names.next().unwrap_or_default().to_owned();
        let prefix: Vec<String> = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
        let is_bucket = bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
            && bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let is_folder = |name: &String| {
            !matches!(name.as_str(), "." | "..") && !name.contains(|c: char| c.is_control() || "?#".contains(c))
        };
        if !is_bucket || !prefix.iter().all(is_folder) {
            return Err(StorageError::MalformedUrl);
        }
        Ok(Self { cloud, bucket, prefix })
    }
}

impl Display for BucketUrl {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.cloud.scheme(), self.bucket)?;
        self.prefix.iter().try_for_each(|name| write!(f, "/{name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_is_a_path_or_a_tidy_url_and_never_holds_a_secret() {
        for (given, root) in [
            ("symbols", "symbols"),
            ("C://symbols", "C://symbols"),
            (r"\\host\share", r"\\host\share"),
            ("s3://b", "s3://b"),
            (r" S3://b//team\x~1/ ", "s3://b/team/x~1"),
            ("az://c/p", "az://c/p"),
            ("gs://b.example/p", "gs://b.example/p"),
            ("s3:/b/p", "s3://..."),
            (r"s3:\b\p", "s3://..."),
            ("s3:///p", "s3://..."),
            ("s3://b/../p", "s3://..."),
            ("s3://key:se/cret@b/p", "s3://..."),
            ("az://c/p?sig=secret", "az://..."),
            ("https://me:secret@a.test/", "https://..."),
            ("https://a.test/?token=secret", "https://..."),
            ("http:/a.test", "http://..."),
            (" HTTP://a.test:8310/tools/symbols/ ", "http://a.test:8310/tools/symbols"),
        ] {
            assert_eq!(root_of(Path::new(given)).to_str(), Some(root), "{given}");
        }
    }
}
