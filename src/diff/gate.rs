//! The limits that a team sets on change. One that cannot be checked is not kept.

use std::str::FromStr;

use serde::Deserialize;

use super::{Aspect, Change, ModuleChange, Violation, ViolationKind};

#[derive(Clone, Debug, Default)]
pub(crate) struct Gate {
    pub max_growth: Option<MaxGrowth>,
    pub fail_on: Vec<FailOn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum MaxGrowth {
    Percent(f64),
    Bytes(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FailOn {
    RemovedExport,
    RemovedModule,
    NewImport,
    Setting,
}

impl FromStr for MaxGrowth {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HINT: &str = "give a share such as 5%, or a size in B, KiB, MiB or GiB such as 64KiB";
        let text = text.trim();
        let (number, unit) = text.split_at(text.find(|c: char| c != '.' && !c.is_ascii_digit()).unwrap_or(text.len()));
        let number: f64 = number.parse().map_err(|_| HINT)?;
        let bytes: u32 = match unit.trim().to_ascii_lowercase().as_str() {
            "%" => return Ok(Self::Percent(number)),
            "" | "b" => 1,
            "kib" => 1 << 10,
            "mib" => 1 << 20,
            "gib" => 1 << 30,
            _ => return Err(HINT),
        };
        Ok(Self::Bytes(number * f64::from(bytes)))
    }
}

impl TryFrom<String> for MaxGrowth {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl MaxGrowth {
    fn is_exceeded(self, old_size: u32, new_size: u32) -> bool {
        let growth = f64::from(new_size.saturating_sub(old_size));
        match self {
            Self::Percent(percent) => growth * 100.0 > percent * f64::from(old_size),
            Self::Bytes(bytes) => growth > bytes,
        }
    }
}

impl Gate {
    pub(super) fn violations(&self, modules: &[ModuleChange]) -> Vec<Violation> {
        let mut violations = Vec::new();
        for module in modules.iter().filter(|module| !module.third_party) {
            for (kind, is_broken) in self.judge(module) {
                if is_broken != Some(false) {
                    let (machine, unknown) = (module.machine, is_broken.is_none());
                    violations.push(Violation { module: module.module.clone(), machine, kind, unknown });
                }
            }
        }
        violations
    }

    /// Whether each limit that is set is broken, or `None` where a side cannot tell.
    fn judge(&self, module: &ModuleChange) -> Vec<(ViolationKind, Option<bool>)> {
        let lacks = |aspect: Aspect| module.unknown.iter().any(|unknown| unknown.what == aspect);
        // One link has one set of exports, imports and options, whether or not they were recorded.
        let verdict = |is_seen: bool, aspect: Aspect| {
            let is_unknown = lacks(Aspect::Presence) || (lacks(aspect) && !module.same_build);
            (is_seen || !is_unknown).then_some(is_seen)
        };
        let has_any = |names: &Option<Vec<String>>| names.as_ref().is_some_and(|names| !names.is_empty());
        let mut verdicts = Vec::new();
        if let Some(limit) = self.max_growth {
            let is_broken = match module.old_size.zip(module.new_size) {
                Some((old, new)) => Some(limit.is_exceeded(old, new)),
                None => verdict(false, Aspect::Size),
            };
            verdicts.push((ViolationKind::Growth, is_broken));
        }
        if self.fail_on.contains(&FailOn::RemovedModule) && module.change == Change::Removed {
            verdicts.push((ViolationKind::RemovedModule, (!lacks(Aspect::Presence)).then_some(true)));
        }
        if self.fail_on.contains(&FailOn::RemovedExport) {
            verdicts.push((ViolationKind::RemovedExport, verdict(has_any(&module.exports_removed), Aspect::Exports)));
        }
        if self.fail_on.contains(&FailOn::NewImport) {
            verdicts.push((ViolationKind::NewImport, verdict(has_any(&module.imports_added), Aspect::Imports)));
        }
        if self.fail_on.contains(&FailOn::Setting) {
            let has_changed = module.settings.as_ref().is_some_and(|settings| !settings.is_empty());
            verdicts.push((ViolationKind::Setting, verdict(has_changed, Aspect::Settings)));
        }
        verdicts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_up_to_the_limit_is_allowed() {
        for (limit, allowed) in
            [("5%", 50), ("0.5 %", 5), ("0", 0), ("100B", 100), ("64kib", 65536), ("1.5MiB", 3 << 19)]
        {
            let parsed: MaxGrowth = limit.parse().unwrap();
            assert!(!parsed.is_exceeded(1000, 1000 + allowed) && !parsed.is_exceeded(1000, 1), "{limit}");
            assert!(parsed.is_exceeded(1000, 1001 + allowed), "{limit}");
        }
        for limit in ["", "%", "-5%", "NaN", "inf%", "5 pages", "1.2.3", "64KB"] {
            assert!(limit.parse::<MaxGrowth>().is_err(), "{limit}");
        }
    }
}
