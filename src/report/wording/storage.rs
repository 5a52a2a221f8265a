//! Why a bucket or a server's store cannot be used.

use std::fmt::{self, Display, Formatter};

use crate::storage::{Cloud, StorageError};

const URL_FORMS: &str = "s3://BUCKET/PREFIX, az://CONTAINER/PREFIX, gs://BUCKET/PREFIX or https://HOST/PREFIX";

impl Display for StorageError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownScheme => write!(f, "symbols cannot be kept at such a URL; name a folder, or {URL_FORMS}"),
            Self::MalformedUrl => write!(f, "write the URL as {URL_FORMS}, and give credentials in variables"),
            Self::NotBuiltIn => f.write_str("this program was built without postlink's `network` feature"),
            Self::NoCredentials(cloud) => write!(
                f,
                "there are no credentials for it; set {}, or pass --cloud-identity to use a cloud machine's own",
                credentials(*cloud)
            ),
            Self::NoAzureAccount => f.write_str("its storage account is not named; set AZURE_STORAGE_ACCOUNT"),
            Self::Misconfigured(cause) => write!(f, "the cloud's variables cannot be used ({cause})"),
            Self::BadEndpoint(cloud) => {
                write!(f, "its endpoint must be an https:// URL; for http://, set {}=true", allow_http(*cloud))
            }
            Self::WrongRegion => f.write_str("the bucket is in another region; set AWS_REGION"),
            Self::Status { status, code } => {
                write!(f, "the server answered with HTTP status {status}")?;
                if let Some(code) = code {
                    write!(f, " ({code})")?;
                }
                f.write_str(match status {
                    400 => "; check the credentials and the region",
                    401 | 403 => "; check the credentials, and what they are allowed to do",
                    404 => "; check the bucket's name, and create it if it is new",
                    _ => "",
                })
            }
            Self::Unreachable(cause) => write!(f, "the server cannot be reached ({cause})"),
            Self::Untrusted(cause) => {
                write!(f, "the server is not trusted ({cause}); add its authority to the system's certificates")
            }
            Self::BadAnswer(cause) => write!(f, "the request failed ({cause})"),
            Self::NoProgress { seconds, last_failure: Some(failure) } => {
                write!(f, "gave up after {seconds} s without progress: {failure}")
            }
            Self::NoProgress { seconds, last_failure: None } => {
                write!(f, "gave up after {seconds} s without an answer; on a slow line, raise --store-timeout")
            }
            Self::ReadOnly => f.write_str("a store over HTTP is read-only; name the folder or bucket that the server reads"),
            Self::NoToken => f.write_str("the server asks for a token; set POSTLINK_TOKEN"),
            Self::WrongToken => f.write_str("the server refused the token; set POSTLINK_TOKEN to the one that it was started with"),
            Self::Forbidden => f.write_str("the server or its proxy forbids it (HTTP status 403); one without a token answers only as localhost"),
            Self::MalformedToken => f.write_str("POSTLINK_TOKEN holds a line break or another control character; set it to the token alone"),
            Self::ServerDown(cause) => write!(f, "the server cannot be reached ({cause}); check the URL, and that `postlink serve` runs there"),
            Self::ServerUnavailable { status } => write!(f, "the server is busy, or cannot reach its store (HTTP status {status}); try again later"),
            Self::ServerCannotRead { status } => write!(f, "the server failed to read it (HTTP status {status}); run `postlink store verify` on the server"),
            Self::Redirected => f.write_str("the server redirects, which is not followed; give the final URL, and check that no sign-in page stands before it"),
            Self::NotPostlink { status } => write!(f, "what answers there is not `postlink serve` (HTTP status {status}); give the URL of its front page"),
            Self::BadListing => f.write_str("the server's answer is not a listing of a postlink store"),
        }
    }
}

fn credentials(cloud: Cloud) -> &'static str {
    match cloud {
        Cloud::S3 => {
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (`aws configure export-credentials` prints a profile's)"
        }
        Cloud::Azure => {
            "AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_USE_AZURE_CLI=true"
        }
        Cloud::Google => "GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_BEARER_TOKEN",
    }
}

fn allow_http(cloud: Cloud) -> &'static str {
    match cloud {
        Cloud::S3 => "AWS_ALLOW_HTTP",
        Cloud::Azure => "AZURE_ALLOW_HTTP",
        Cloud::Google => "GOOGLE_ALLOW_HTTP",
    }
}
