//! Counts crashes by where they happened.

use serde::Serialize;

use super::{Answer, BuildName, Role};

/// Crashes in one function of one module. Lines move between builds, so they do not divide a site.
#[derive(Debug, Serialize)]
pub(crate) struct CrashSite {
    pub count: usize,
    pub module: Option<String>,
    /// `None` for crashes that were not resolved.
    pub function: Option<String>,
    /// Each distinct `file:line`, or why there is none.
    pub places: Vec<String>,
    pub builds: Vec<BuildName>,
    pub reports: Vec<String>,
}

/// The most frequent comes first.
pub(crate) fn group(answers: &[Answer]) -> Vec<CrashSite> {
    fn add<T: PartialEq>(list: &mut Vec<T>, item: Option<T>) {
        list.extend(item.filter(|item| !list.contains(item)));
    }
    let mut sites = std::collections::BTreeMap::new();
    for answer in answers.iter().filter(|answer| answer.role != Role::Caller) {
        let frame = answer.frames.first();
        let function = frame.map(|frame| frame.function.clone());
        let key = (
            function.is_none(),
            answer.module.as_ref().map(|name| name.to_lowercase()),
            function.clone(),
            answer.rva.filter(|_| frame.is_none()),
        );
        let (places, builds, reports) = Default::default();
        let site = sites.entry(key).or_insert(CrashSite {
            count: 0,
            module: answer.module.clone(),
            function,
            places,
            builds,
            reports,
        });
        site.count += 1;
        add(
            &mut site.places,
            frame.and_then(|frame| Some(format!("{}:{}", frame.file.as_ref()?, frame.line?))).or(answer.reason.clone()),
        );
        add(&mut site.builds, answer.build.clone());
        site.reports.extend(answer.report.clone().filter(|report| site.reports.last() != Some(report)));
    }
    let mut sites: Vec<CrashSite> = sites.into_values().collect();
    sites.sort_by_key(|site| std::cmp::Reverse(site.count));
    sites
}
