//! Decides which build on one side goes with which on the other.
//!
//! Builds of one name and machine type go together. Where a side has several, the folder decides, and
//! then being the very same build. What is still open after that is an error, and never a guess.

use std::collections::BTreeMap;

use super::shipped::Shipped;
use super::{DiffError, Shipment, SideKind};
use crate::model::error::{Error, shown_path};

#[derive(Clone, Copy)]
pub(super) enum Pair<'a> {
    Both(&'a Shipped, &'a Shipped),
    OnlyOld(&'a Shipped),
    OnlyNew(&'a Shipped),
}

impl<'a> Pair<'a> {
    /// The new build, if there is one.
    pub fn latest(self) -> &'a Shipped {
        match self {
            Self::Both(_, build) | Self::OnlyOld(build) | Self::OnlyNew(build) => build,
        }
    }
}

/// The builds whose names start alike. No other can go with them.
#[derive(Default)]
struct Family<'a> {
    old: Vec<&'a Shipped>,
    new: Vec<&'a Shipped>,
    pairs: Vec<(&'a Shipped, &'a Shipped)>,
}

pub(super) fn pair<'a>(old: &'a Shipment, new: &'a Shipment, errors: &mut Vec<Error>) -> Vec<Pair<'a>> {
    if let ([old_file], [new_file]) = (&old.builds[..], &new.builds[..])
        && old.is_one_file
        && new.is_one_file
    {
        return vec![Pair::Both(old_file, new_file)];
    }
    let family_of = |build: &Shipped| build.identity.name.split('.').next().unwrap_or_default().to_lowercase();
    let mut families: BTreeMap<String, Family<'a>> = BTreeMap::new();
    for build in &old.builds {
        families.entry(family_of(build)).or_default().old.push(build);
    }
    for build in &new.builds {
        families.entry(family_of(build)).or_default().new.push(build);
    }
    let knows_folders = old.name.kind == SideKind::Files && new.name.kind == SideKind::Files;
    families.into_values().flat_map(|family| family.pair(knows_folders, errors)).collect()
}

fn is_among(builds: &[&Shipped], build: &Shipped) -> bool {
    builds.iter().any(|other| std::ptr::eq(*other, build))
}

impl<'a> Family<'a> {
    fn pair(mut self, knows_folders: bool, errors: &mut Vec<Error>) -> Vec<Pair<'a>> {
        let (all_old, all_new) = (self.old.clone(), self.new.clone());
        self.take_by_folder();
        self.take_unique(|old, new| old.is_namesake_of(new) && old.identity.same_build(&new.identity));
        self.take_unique(Shipped::is_namesake_of);

        // Among files, a further folder is a further module. In a release it may be a second try at one.
        let (rivals_old, rivals_new) =
            if knows_folders { (self.old.clone(), self.new.clone()) } else { (all_old.clone(), all_new.clone()) };
        let has_rival = |build: &Shipped, rivals: &[&Shipped]| rivals.iter().any(|rival| rival.is_namesake_of(build));
        while let Some(open) = (self.old.iter().copied().find(|build| has_rival(build, &rivals_new)))
            .or_else(|| self.new.iter().copied().find(|build| has_rival(build, &rivals_old)))
        {
            errors.push(ambiguous(open, &all_old, &all_new));
            self.old.retain(|build| !build.is_namesake_of(open));
            self.new.retain(|build| !build.is_namesake_of(open));
            self.pairs.retain(|(build, _)| !build.is_namesake_of(open));
        }
        self.take_unique(Shipped::is_version_of);

        let both = self.pairs.into_iter().map(|(old, new)| Pair::Both(old, new));
        both.chain(self.old.into_iter().map(Pair::OnlyOld)).chain(self.new.into_iter().map(Pair::OnlyNew)).collect()
    }

    /// A build that was copied to two folders may be in two pairs.
    fn take_by_folder(&mut self) {
        for &old in &self.old {
            let shares_folder = |new: &Shipped| new.folders.iter().any(|folder| old.folders.contains(folder));
            let partners = self.new.iter().filter(|new| old.is_namesake_of(new) && shares_folder(new));
            self.pairs.extend(partners.map(|&new| (old, new)));
        }
        self.forget_paired();
    }

    /// Pairs the builds that fit each other and no other.
    fn take_unique(&mut self, fits: impl Fn(&Shipped, &Shipped) -> bool) {
        for &old in &self.old {
            let partners: Vec<&Shipped> = self.new.iter().copied().filter(|new| fits(old, new)).collect();
            if let [new] = partners[..]
                && self.old.iter().filter(|rival| fits(rival, new)).count() == 1
            {
                self.pairs.push((old, new));
            }
        }
        self.forget_paired();
    }

    fn forget_paired(&mut self) {
        let (old, new): (Vec<&Shipped>, Vec<&Shipped>) = self.pairs.iter().copied().unzip();
        self.old.retain(|build| !is_among(&old, build));
        self.new.retain(|build| !is_among(&new, build));
    }
}

fn ambiguous(open: &Shipped, old: &[&Shipped], new: &[&Shipped]) -> Error {
    let paths = |builds: &[&Shipped]| {
        builds.iter().filter(|build| build.is_namesake_of(open)).map(|build| shown_path(build.path())).collect()
    };
    let (module, machine) = (open.identity.name.clone(), open.identity.machine);
    DiffError::Ambiguous { module, machine, old: paths(old), new: paths(new) }.into()
}
