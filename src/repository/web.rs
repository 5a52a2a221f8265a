//! The addresses of repositories, and of their files, on the web.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;

use crate::model::provenance::{Forge, Provenance};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A repository's path is taken from a URL, so it may have escapes already.
const ESCAPED_IN_URL: &AsciiSet = &ESCAPED.remove(b'%');
const BITBUCKET_SERVER_SSH_PORT: &str = "7999";

/// The parts of a remote's URL that are no secret.
struct Remote<'a> {
    /// `None` for SSH and git's own protocol.
    web_scheme: Option<&'static str>,
    host: String,
    port: Option<&'a str>,
    path: &'a str,
}

impl<'a> Remote<'a> {
    /// Whatever is in doubt is refused: a password with a `/` in it looks like a host and a path.
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim().split(['?', '#']).next()?;
        let (scheme, (authority, path)) = match text.split_once("://") {
            Some((scheme, rest)) => (scheme.to_ascii_lowercase(), rest.split_once('/')?),
            None => ("ssh".to_owned(), text.split_once(':')?),
        };
        let web_scheme = match scheme.as_str() {
            "https" => Some("https"),
            "http" => Some("http"),
            "ssh" | "git" | "git+ssh" | "ssh+git" => None,
            _ => return None,
        };
        let server = authority.rsplit('@').next()?;
        let (host, port) = server.split_once(':').map_or((server, None), |(host, port)| (host, Some(port)));
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        // A host of one letter is a drive.
        let is_host = host.len() > 1 && host.chars().all(|letter| letter.is_alphanumeric() || "-._".contains(letter));
        let is_port = port.is_none_or(|port| port.parse::<u16>().is_ok());
        let is_path = !path.is_empty() && !path.contains(['@', ':', ';', '\\']);
        (is_host && is_port && is_path).then(|| Self { web_scheme, host: host.to_lowercase(), port, path })
    }
}

/// The page of the repository that a remote's URL names. It has no user name, password or query.
pub(super) fn repository_url(remote: &str) -> Option<String> {
    let Remote { web_scheme, host, port, path } = Remote::parse(remote)?;
    let path = utf8_percent_encode(path, ESCAPED_IN_URL).to_string();
    let parts: Vec<&str> = path.split('/').collect();
    let Some(scheme) = web_scheme else {
        return Some(match (host.as_str(), &parts[..]) {
            ("ssh.dev.azure.com" | "vs-ssh.visualstudio.com", ["v3", organization, project, name]) => {
                format!("https://dev.azure.com/{organization}/{project}/_git/{name}")
            }
            (_, [project, name]) if port == Some(BITBUCKET_SERVER_SSH_PORT) => {
                format!("https://{host}/projects/{project}/repos/{name}")
            }
            _ => format!("https://{}/{path}", host.trim_start_matches("altssh.").trim_start_matches("ssh.")),
        });
    };
    let server = format!("{scheme}://{host}{}", port.map(|port| format!(":{port}")).unwrap_or_default());
    Some(match &parts[..] {
        [context @ .., "scm", project, name] if !host.contains("gitlab") => {
            format!("{server}/{}", [context, &["projects", *project, "repos", *name][..]].concat().join("/"))
        }
        _ => format!("{server}/{path}"),
    })
}

/// Takes the user, the password and the values that look like keys out of any URL in a text.
pub(super) fn without_secrets(text: &str) -> String {
    static USER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://(?:[^\s/]*|[^\s/:]*:[^\s\d]\S*)@").unwrap());
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)([?&#][\w.-]*(?:token|sig|key|secret|pass|pwd|credential|auth|code)[\w.-]*=)[^&\s]*").unwrap()
    });
    if !text.contains("://") {
        return text.to_owned();
    }
    KEY.replace_all(&USER.replace_all(text, "://"), "${1}hidden").into_owned()
}

/// A commit of a repository on a known forge.
struct WebCommit {
    forge: Forge,
    repository: String,
    commit: String,
}

impl WebCommit {
    /// The URL is read afresh, since a record may have been written by anyone.
    fn of(provenance: &Provenance) -> Option<Self> {
        let repository = repository_url(provenance.repository.as_ref()?)?;
        let forge = provenance.forge.or_else(|| forge_of(&repository))?;
        let commit = utf8_percent_encode(provenance.commit.as_ref()?, ESCAPED).to_string();
        Some(Self { forge, repository, commit })
    }
}

fn forge_of(repository: &str) -> Option<Forge> {
    let Remote { host, path, .. } = Remote::parse(repository)?;
    let host_has = |name: &str| host.split('.').any(|label| label == name);
    match path.split('/').collect::<Vec<_>>()[..] {
        [.., "_git", _] => Some(Forge::AzureDevops),
        _ if host_has("gitlab") => Some(Forge::Gitlab),
        [.., "projects", _, "repos", _] => Some(Forge::BitbucketServer),
        _ if host_has("github") || host.ends_with(".ghe.com") => Some(Forge::Github),
        _ if host == "bitbucket.org" => Some(Forge::Bitbucket),
        _ => None,
    }
}

/// The page of a line of the file that the compiler knew as `recorded`, if that is the repository's own.
pub(crate) fn line_url(provenance: &Provenance, recorded: &str, line: u32) -> Option<String> {
    let path = utf8_percent_encode(&provenance.path_in_repository(recorded)?, ESCAPED).to_string();
    let WebCommit { forge, repository, commit } = WebCommit::of(provenance)?;
    Some(match forge {
        Forge::Github => format!("{repository}/blob/{commit}/{path}#L{line}"),
        Forge::Gitlab => format!("{repository}/-/blob/{commit}/{path}#L{line}"),
        Forge::AzureDevops => format!(
            "{repository}?path=/{path}&version=GC{commit}&line={line}&lineEnd={line}&lineStartColumn=1&lineEndColumn=9999"
        ),
        Forge::Bitbucket => format!("{repository}/src/{commit}/{path}#lines-{line}"),
        Forge::BitbucketServer => format!("{repository}/browse/{path}?at={commit}#{line}"),
        Forge::Unknown => return None,
    })
}

/// The page of the commit.
#[cfg(feature = "serve")]
pub(crate) fn commit_url(provenance: &Provenance) -> Option<String> {
    let WebCommit { forge, repository, commit } = WebCommit::of(provenance)?;
    Some(match forge {
        Forge::Github | Forge::AzureDevops => format!("{repository}/commit/{commit}"),
        Forge::Gitlab => format!("{repository}/-/commit/{commit}"),
        Forge::Bitbucket | Forge::BitbucketServer => format!("{repository}/commits/{commit}"),
        Forge::Unknown => return None,
    })
}

/// Where the contents of a file are served, with `*` for its path.
pub(super) fn raw_url_pattern(provenance: &Provenance) -> Option<String> {
    let WebCommit { forge, repository, commit } = WebCommit::of(provenance)?;
    let Remote { host, path, .. } = Remote::parse(&repository)?;
    Some(match forge {
        Forge::Github if host == "github.com" => format!("https://raw.githubusercontent.com/{path}/{commit}/*"),
        Forge::Github => format!("{repository}/raw/{commit}/*"),
        Forge::Gitlab => format!("{repository}/-/raw/{commit}/*"),
        Forge::AzureDevops => {
            let (project, name) = repository.rsplit_once("/_git/")?;
            format!(
                "{project}/_apis/git/repositories/{name}/items?api-version=1.0&versionType=commit&version={commit}&path=/*"
            )
        }
        Forge::Bitbucket => format!("https://api.bitbucket.org/2.0/repositories/{path}/src/{commit}/*"),
        Forge::BitbucketServer => format!("{repository}/raw/*?at={commit}"),
        Forge::Unknown => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::source_root::SourceRoot;

    #[test]
    fn a_remote_gives_its_page_and_no_secret() {
        for (remote, page) in [
            ("https://me:hunter2@GitHub.com/o/r.git/", Some("https://github.com/o/r")),
            ("https://me@x.org:hun@ter2@git.x.org:8443/o/r?token=hunter2", Some("https://git.x.org:8443/o/r")),
            ("git@gitlab.com:group/team/r.git", Some("https://gitlab.com/group/team/r")),
            ("ssh://git@ssh.github.com:443/o/r.git", Some("https://github.com/o/r")),
            ("git@ssh.dev.azure.com:v3/o/My%20App/r", Some("https://dev.azure.com/o/My%20App/_git/r")),
            ("https://x.org/stash/scm/p/r.git", Some("https://x.org/stash/projects/p/repos/r")),
            ("ssh://git@x.org:7999/p/r.git", Some("https://x.org/projects/p/repos/r")),
            ("https://me:hun/ter2@github.com/o/r", None),
            ("https://me:12/34@github.com/o/r", None),
            ("https://me:12#34@github.com/o/r", None),
            ("me:hunter2@github.com:o/r", None),
            ("javascript://x.org/%0aalert(1)", None),
            (r"C:\mirror\r.git", None),
            ("C:/mirror/r.git", None),
            ("/srv/r.git", None),
        ] {
            assert_eq!(repository_url(remote).as_deref(), page, "{remote}");
        }
    }

    #[test]
    fn a_note_keeps_its_url_without_the_secrets() {
        for (note, expected) in [
            ("https://me:hunter2@ci.org/run?buildId=7&sig=hunter2", "https://ci.org/run?buildId=7&sig=hidden"),
            ("see https://me:hun/ter2@ci.org/run", "see https://ci.org/run"),
            ("https://ci.org:8080/job/app@2", "https://ci.org:8080/job/app@2"),
            ("me@example.com", "me@example.com"),
        ] {
            assert_eq!(without_secrets(note), expected);
        }
    }

    #[test]
    fn each_forge_has_its_own_addresses() {
        let own = [("a b#.c", "a b#.c".to_owned())].into();
        for (repository, page, raw) in [
            ("https://github.com/o/r", "/blob/c0de/a%20b%23.c#L7", "https://raw.githubusercontent.com/o/r/c0de/*"),
            ("https://gitlab.x.org/o/r", "/-/blob/c0de/a%20b%23.c#L7", "https://gitlab.x.org/o/r/-/raw/c0de/*"),
            (
                "https://dev.azure.com/o/p/_git/r",
                "?path=/a%20b%23.c&version=GCc0de&line=7&lineEnd=7&lineStartColumn=1&lineEndColumn=9999",
                "https://dev.azure.com/o/p/_apis/git/repositories/r/items?api-version=1.0&versionType=commit&version=c0de&path=/*",
            ),
            (
                "https://bitbucket.org/o/r",
                "/src/c0de/a%20b%23.c#lines-7",
                "https://api.bitbucket.org/2.0/repositories/o/r/src/c0de/*",
            ),
            (
                "https://x.org/projects/p/repos/r",
                "/browse/a%20b%23.c?at=c0de#7",
                "https://x.org/projects/p/repos/r/raw/*?at=c0de",
            ),
        ] {
            let provenance = Provenance {
                commit: Some("c0de".into()),
                repository: Some(repository.into()),
                source_roots: vec![SourceRoot::new("/app/", &own, [].into_iter())],
                ..Provenance::default()
            };
            assert_eq!(line_url(&provenance, "/app/a b#.c", 7), Some(format!("{repository}{page}")));
            assert_eq!(raw_url_pattern(&provenance).as_deref(), Some(raw));
        }
        assert_eq!(forge_of("https://git.x.org/o/r"), None);
    }
}
