//! Reads a command line as link.exe and lld-link do.

use std::fmt;

use super::split;

/// The options that matter here. Of two that contradict each other, the last counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Options {
    pub debug: bool,
    pub profile: bool,
    /// /OPT:REF or /OPT:NOREF. See [`Options::opt_ref`] for what was in effect.
    pub stated_ref: Option<bool>,
    /// /OPT:ICF or /OPT:NOICF.
    pub stated_icf: Option<bool>,
    pub ltcg: bool,
    pub incremental: bool,
    pub map: bool,
    pub map_file: Option<String>,
    pub out: Option<String>,
    /// /PDB, which Visual C++ 6 also lets be `none`.
    pub pdb: Option<String>,
    /// /PDBALTPATH: the binary records another path than /PDB.
    pub has_pdb_alt_path: bool,
    /// There are more options, which could say anything: in a response file or a build variable
    /// that was not expanded, or outside the project.
    pub is_partial: bool,
}

/// What decides whether unreferenced code is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OptRef {
    StatedOn,
    StatedOff,
    OnForProfile,
    OffForDebug,
    OnByDefault,
}

impl Options {
    pub fn parse(command: &str) -> Self {
        Self::from_arguments(&split(command))
    }

    pub fn from_arguments(arguments: &[String]) -> Self {
        let mut options = Self::default();
        for argument in arguments {
            options.add(argument);
        }
        options
    }

    pub(super) fn add(&mut self, argument: &str) {
        let is_opt_with_variable = argument.contains("$(") && argument.to_ascii_lowercase().contains("opt:");
        // Text in another encoding can hide further options in what looks like one.
        let is_garbled = argument.contains('\0') || argument.contains("\u{fffd}/") || argument.contains("\u{fffd}-");
        if argument.starts_with('@') || argument.starts_with("$(") || is_opt_with_variable || is_garbled {
            // It may overrule what was stated before it.
            self.is_partial = true;
            self.stated_ref = None;
            self.stated_icf = None;
            return;
        }
        let Some(option) = argument.strip_prefix(['/', '-']) else { return };
        let (name, value) = option.split_once(':').unwrap_or((option, ""));
        let words = value.split(',').map(|word| word.trim().to_ascii_lowercase());
        match name.to_ascii_lowercase().as_str() {
            "debug" => {
                for word in words {
                    self.debug = word != "none";
                }
            }
            "opt" => {
                for word in words {
                    match word.as_str() {
                        "ref" => self.stated_ref = Some(true),
                        "noref" => self.stated_ref = Some(false),
                        "noicf" => self.stated_icf = Some(false),
                        "icf" | "safeicf" => self.stated_icf = Some(true),
                        _ if word.starts_with("icf=") => self.stated_icf = Some(true),
                        _ => {}
                    }
                }
            }
            "ltcg" => self.ltcg = !value.eq_ignore_ascii_case("off"),
            "profile" => self.profile = true,
            "incremental" => self.incremental = !value.eq_ignore_ascii_case("no"),
            "map" => {
                self.map = true;
                self.map_file = if value.is_empty() { None } else { Some(value.to_owned()) };
            }
            "pdb" => self.pdb = Some(value.to_owned()),
            "pdbaltpath" => self.has_pdb_alt_path = true,
            "out" => self.out = Some(value.to_owned()),
            _ => {}
        }
    }

    /// Whether identical functions are folded. Unless that is stated it goes with /OPT:REF, except under /PROFILE.
    pub fn opt_icf(&self) -> Option<bool> {
        match self.stated_icf {
            None if !self.is_partial => Some(self.opt_ref()?.is_on() && !self.profile),
            stated => stated,
        }
    }

    /// `None` if it cannot be told.
    pub fn opt_ref(&self) -> Option<OptRef> {
        match self.stated_ref {
            Some(true) => Some(OptRef::StatedOn),
            Some(false) => Some(OptRef::StatedOff),
            None if self.is_partial => None,
            None if self.profile => Some(OptRef::OnForProfile),
            None if self.debug => Some(OptRef::OffForDebug),
            // What link.exe does with /INCREMENTAL and no /DEBUG is not documented.
            None if self.incremental => None,
            None => Some(OptRef::OnByDefault),
        }
    }
}

impl OptRef {
    pub fn is_on(self) -> bool {
        matches!(self, Self::StatedOn | Self::OnForProfile | Self::OnByDefault)
    }
}

impl fmt::Display for OptRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::StatedOn => "/OPT:REF is stated",
            Self::StatedOff => "/OPT:NOREF is stated",
            Self::OnForProfile => "/PROFILE implies /OPT:REF",
            Self::OffForDebug => "/DEBUG without /OPT:REF implies /OPT:NOREF",
            Self::OnByDefault => "/OPT:REF is the default without /DEBUG",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_word_on_opt_ref_counts() {
        for (command, expected) in [
            ("/DLL", Some(OptRef::OnByDefault)),
            ("/DEBUG", Some(OptRef::OffForDebug)),
            ("/DEBUG /DEBUG:NONE", Some(OptRef::OnByDefault)),
            ("/DEBUG /PROFILE", Some(OptRef::OnForProfile)),
            ("/OPT:REF,NOREF /OPT:ICF", Some(OptRef::StatedOff)),
            ("/INCREMENTAL", None),
            ("/INCREMENTAL /INCREMENTAL:NO", Some(OptRef::OnByDefault)),
            ("/OPT:REF @more.rsp", None),
            ("@more.rsp -opt:icf,Ref", Some(OptRef::StatedOn)),
        ] {
            assert_eq!(Options::parse(command).opt_ref(), expected, "{command}");
        }
    }
}
