//! Reads a command line as link.exe and lld-link do.

/// Splits by the C runtime's rules: quotes group, and backslashes escape only a quote. A line
/// break ends an argument, as in a response file.
pub(crate) fn split(command: &str) -> Vec<String> {
    let mut arguments = Vec::new();
    for line in command.lines() {
        let (mut argument, mut quoted, mut backslashes) = (None::<String>, false, 0);
        let mut characters = line.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '"' => {
                    let text = argument.get_or_insert_default();
                    text.truncate(text.len() - (backslashes - backslashes / 2));
                    if backslashes % 2 == 1 || quoted && characters.next_if_eq(&'"').is_some() {
                        text.push('"');
                    } else {
                        quoted = !quoted;
                    }
                }
                _ if character.is_whitespace() && !quoted => arguments.extend(argument.take()),
                _ => argument.get_or_insert_default().push(character),
            }
            backslashes = if character == '\\' { backslashes + 1 } else { 0 };
        }
        arguments.extend(argument);
    }
    arguments
}

/// The options that matter here. Of two that contradict each other, the last counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Options {
    pub debug: bool,
    pub profile: bool,
    /// As stated. See [`Options::opt_ref`] for what was in effect.
    pub stated_ref: Option<bool>,
    pub incremental: Option<bool>,
    pub map: bool,
    pub map_file: Option<String>,
    pub out: Option<String>,
    /// A response file or build variable that was not expanded, and so could say anything.
    pub unread: Option<String>,
}

impl Options {
    pub fn parse(command: &str) -> Self {
        Self::from_arguments(split(command))
    }

    pub fn from_arguments(arguments: impl IntoIterator<Item = String>) -> Self {
        let mut options = Self::default();
        for argument in arguments {
            if argument.starts_with('@') || argument.starts_with("$(") {
                (options.unread, options.stated_ref) = (Some(argument), None);
                continue;
            }
            let Some(option) = argument.strip_prefix(['/', '-']) else { continue };
            let (name, value) = option.split_once(':').unwrap_or((option, ""));
            let words = value.to_ascii_lowercase();
            let words = words.split(',').map(str::trim);
            match name.to_ascii_lowercase().as_str() {
                "debug" => options.debug = words.into_iter().next_back() != Some("none"),
                "profile" => options.profile = true,
                "incremental" => options.incremental = Some(!value.eq_ignore_ascii_case("no")),
                "opt" => {
                    let last = words.rev().find(|word| matches!(*word, "ref" | "noref"));
                    options.stated_ref = last.map(|word| word == "ref").or(options.stated_ref);
                }
                "map" => (options.map, options.map_file) = (true, (!value.is_empty()).then(|| value.to_owned())),
                "out" => options.out = Some(value.to_owned()),
                _ => {}
            }
        }
        options
    }

    /// Whether unreferenced code was removed, and what decides that. `None` if it cannot be told.
    pub fn opt_ref(&self) -> Option<(bool, &'static str)> {
        Some(match self.stated_ref {
            Some(true) => (true, "/OPT:REF is stated"),
            Some(false) => (false, "/OPT:NOREF is stated"),
            None if self.unread.is_some() => return None,
            None if self.profile => (true, "/PROFILE implies /OPT:REF"),
            None if self.debug => (false, "/DEBUG without /OPT:REF implies /OPT:NOREF"),
            // What link.exe does with /INCREMENTAL and no /DEBUG is not documented.
            None if self.incremental == Some(true) => return None,
            None => (true, "/OPT:REF is the default without /DEBUG"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The table in Microsoft's "Parsing C command-line arguments".
    #[test]
    fn splits_as_the_c_runtime_does() {
        for (command, expected) in [
            (r#""a b c" d e"#, &["a b c", "d", "e"][..]),
            (r#""ab\"c" "\\" d"#, &[r#"ab"c"#, r"\", "d"]),
            (r#"a\\\b d"e f"g h"#, &[r"a\\\b", "de fg", "h"]),
            (r#"a\\\"b c d"#, &[r#"a\"b"#, "c", "d"]),
            (r#"a\\\\"b c" d e"#, &[r"a\\b c", "d", "e"]),
            (r#"a"b"" c d"#, &[r#"ab" c d"#]),
        ] {
            assert_eq!(split(command), expected, "{command}");
        }
    }

    #[test]
    fn an_unread_response_file_hides_only_what_precedes_it() {
        assert_eq!(Options::parse("/OPT:REF @more.rsp").opt_ref(), None);
        assert_eq!(Options::parse("@more.rsp -opt:icf,Ref").opt_ref().map(|(on, _)| on), Some(true));
    }
}
