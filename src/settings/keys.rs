//! The values that settings take, as serde reads them.

use serde::de::{Error as _, IntoDeserializer};
use serde::{Deserialize, Deserializer};

use super::SettingsError;
use crate::check::{Rule, Severity};
use crate::diff::FailOn;

/// Reads one text, or a list of them.
pub(super) fn one_or_many<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: From<String>,
{
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a text in quotes, or a list of them")]
    enum Either {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Either::deserialize(deserializer)? {
        Either::One(text) => vec![text.into()],
        Either::Many(texts) => texts.into_iter().map(T::from).collect(),
    })
}

pub(super) fn kinds_of_change<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<FailOn>, D::Error> {
    let words: Vec<String> = one_or_many(deserializer)?;
    words.iter().map(|word| FailOn::deserialize(word.to_ascii_lowercase().into_deserializer())).collect()
}

/// The patterns of the modules that load into one process.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Group(#[serde(deserialize_with = "one_or_many")] pub Vec<String>);

/// A rule's code, read from its code or its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RuleCode(pub &'static str);

impl<'de> Deserialize<'de> for RuleCode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rule = Rule::find(&String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(Self(rule.code))
    }
}

/// A severity in any letter case, or `None` for `off`.
#[derive(Clone, Copy, Debug)]
pub(super) struct RuleSeverity(pub Option<Severity>);

impl<'de> Deserialize<'de> for RuleSeverity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?;
        match word.to_ascii_lowercase().as_str() {
            "error" => Ok(Self(Some(Severity::Error))),
            "warning" => Ok(Self(Some(Severity::Warning))),
            "note" => Ok(Self(Some(Severity::Note))),
            "off" => Ok(Self(None)),
            _ => Err(D::Error::custom(SettingsError::NotASeverity(word))),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WaiverKeys {
    pub rule: RuleCode,
    #[serde(default, alias = "module", deserialize_with = "one_or_many")]
    pub modules: Vec<String>,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct BasesKeys {
    pub start: Option<u64>,
    pub bucket_size: Option<u64>,
    pub headroom: Option<u64>,
}
