//! Places an address in one of the chosen builds. It touches no file.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::build::CachedBuild;
use super::chosen::{self, ChosenBuild};
use super::target::{Location, ModuleOffset, Target};
use super::{Assumption, Differences, Proof, Searched, UnknownBase, Unresolved, tombstone};
use crate::formats::crash::{Process, Relocation};
use crate::model::address::{ALLOCATION_GRANULARITY, PAGE_BYTES, Rva, Va};
use crate::model::identity::Platform;
use crate::symdb::Meta;

/// A function whose module is not named is looked for in no more builds than this.
const SEARCHED_BUILDS: usize = 50;

/// One place in a build that an address can mean, and what is assumed if it does.
pub(super) struct Reading {
    pub rva: Rva,
    pub assumption: Option<Assumption>,
}

impl Reading {
    pub fn plain(rva: Rva) -> Self {
        Self { rva, assumption: None }
    }
}

/// One way to read the address: in this build, at this base.
pub(super) struct Interpretation<'a> {
    pub build: &'a CachedBuild,
    /// The preferred base, if the address is absolute and lies in the module there.
    pub base: Option<Va>,
    pub reading: Result<Reading, Unresolved>,
}

pub(super) enum Placement<'a> {
    /// `base` is the preferred base, if the module had to be taken as loaded there.
    At { build: &'a CachedBuild, reading: Reading, base: Option<Va> },
    /// It would be here at the preferred base, but the module was probably elsewhere.
    Doubtful { build: &'a CachedBuild, rva: Rva, base: Va, why: Unresolved },
    /// `module` is known if all the interpretations are in one.
    Ambiguous { module: Option<&'a str>, interpretations: Vec<Interpretation<'a>>, why: Unresolved },
    /// `build` is known if the report names the module, and only one build of it is in question.
    Failed { build: Option<&'a CachedBuild>, why: Unresolved },
}

/// Finds what a name and an offset from it can mean in a build, which takes its database.
pub(super) type FromSymbol<'a> = &'a dyn Fn(&CachedBuild, &str, u32) -> Result<Vec<Reading>, Unresolved>;

/// What placing needs beside the address and the builds.
pub(super) struct Placer<'a> {
    pub process: &'a Process,
    pub release: Option<&'a str>,
    pub chosen: &'a [ChosenBuild],
    pub searched: &'a Searched,
    pub from_symbol: FromSymbol<'a>,
}

impl Placer<'_> {
    pub fn place<'b>(&self, target: &Target, builds: &'b [Arc<CachedBuild>]) -> Placement<'b> {
        let name = target.module.name.as_deref();
        let mut interpretations = match &target.location {
            Location::Absolute(address) => self.interpret_absolute(*address, name, builds),
            Location::InModule(ModuleOffset::FromSymbol { .. }) if name.is_none() && builds.len() > SEARCHED_BUILDS => {
                return Placement::Failed { build: None, why: Unresolved::SeveralModules };
            }
            Location::InModule(offset) => self.interpret_offset(offset, name, builds),
        };
        if let (Location::InModule(ModuleOffset::FromSymbol { name: function, .. }), Some(address)) =
            (&target.location, target.loaded_at)
            && let Some(found) = interpretations.iter().find(|found| found.reading.is_ok())
        {
            let why = Unresolved::OtherLayout { module: found.build.module().to_owned(), function: function.clone() };
            interpretations.retain(|found| {
                found.reading.as_ref().is_ok_and(|reading| can_be_at(address, reading.rva, found.build))
            });
            if interpretations.is_empty() {
                return Placement::Failed { build: None, why };
            }
        }
        chosen::narrow_interpretations(&mut interpretations, self.chosen);
        if interpretations.len() > 1 {
            return ambiguous(interpretations, &target.location);
        }
        let Some(Interpretation { build, base, reading }) = interpretations.pop() else {
            let why = match target.location {
                Location::Absolute(address) => self.why_outside(address, name, builds),
                Location::InModule(_) => Unresolved::NoModuleLargeEnough { searched: self.searched.clone() },
            };
            return Placement::Failed { build: None, why };
        };
        let reading = match reading {
            Ok(reading) => reading,
            Err(why) => return Placement::Failed { build: name.is_some().then_some(build), why },
        };
        if let Some(base) = base
            && let Some(why) = self.why_not_at(base, build)
        {
            return Placement::Doubtful { build, rva: reading.rva, base, why };
        }
        Placement::At { build, reading, base }
    }

    fn interpret_absolute<'b>(
        &self,
        address: Va,
        name: Option<&str>,
        builds: &'b [Arc<CachedBuild>],
    ) -> Vec<Interpretation<'b>> {
        let module_is_known = name.is_some() || builds.len() == 1;
        let mut interpretations = Vec::new();
        for build in builds {
            let bases = build.bases(self.release);
            let mut is_inside = false;
            // No module of the report's list holds the address, or it would not be absolute here.
            if !self.is_in_module_list(build) {
                for &base in &bases {
                    if let Some(rva) = address.within(base, build.meta.size()) {
                        interpretations.push(Interpretation {
                            build,
                            base: Some(base),
                            reading: Ok(Reading::plain(rva)),
                        });
                        is_inside = true;
                    }
                }
            }
            if !is_inside && module_is_known && (build.uses_aslr() || bases.is_empty()) {
                interpretations.push(Interpretation { build, base: None, reading: Err(needs_load_base(build)) });
            }
        }
        interpretations
    }

    fn interpret_offset<'b>(
        &self,
        offset: &ModuleOffset,
        name: Option<&str>,
        builds: &'b [Arc<CachedBuild>],
    ) -> Vec<Interpretation<'b>> {
        let mut interpretations = Vec::new();
        for build in builds {
            match self.readings_in(build, offset) {
                Ok(readings) => {
                    for reading in readings {
                        interpretations.push(Interpretation { build, base: None, reading: Ok(reading) });
                    }
                }
                Err(why) => interpretations.push(Interpretation { build, base: None, reading: Err(why) }),
            }
        }
        // Where any module may be meant, those that have no such place in any build are not.
        if name.is_none() && builds.iter().any(|build| build.module() != builds[0].module()) {
            let mut possible = FxHashSet::default();
            for Interpretation { build, reading, .. } in &interpretations {
                if reading.as_ref().is_ok_and(|reading| reading.rva.0 < build.meta.size()) {
                    possible.insert(build.module());
                }
            }
            interpretations.retain(|interpretation| possible.contains(&interpretation.build.module()));
        }
        interpretations
    }

    /// There is at least one.
    fn readings_in(&self, build: &CachedBuild, offset: &ModuleOffset) -> Result<Vec<Reading>, Unresolved> {
        let meta = &build.meta;
        let module = || build.module().to_owned();
        let to_rva = |distance: Option<u64>| match distance.map(u32::try_from) {
            Some(Ok(distance)) => Ok(Rva(distance)),
            _ => Err(Unresolved::DoesNotFitLayout { module: module() }),
        };
        let rva = match offset {
            ModuleOffset::FromStart(offset) => to_rva(Some(self.distance_from_start(build, *offset)))?,
            ModuleOffset::Linked(address) => {
                let at_base =
                    build.bases(self.release).into_iter().find_map(|base| Va(*address).within(base, meta.size()));
                at_base.map_or_else(|| to_rva(Some(*address)), Ok)?
            }
            ModuleOffset::InText(offset) => {
                let text = meta.sections.iter().find(|section| section.name == ".text");
                to_rva(text.and_then(|text| offset.checked_add(text.start.0.into())))?
            }
            ModuleOffset::InSection(place) => match place.to_rva(&meta.sections) {
                Some(rva) => rva,
                None => return Err(Unresolved::NotInSection { module: module(), section: place.section }),
            },
            ModuleOffset::FromSymbol { name, offset } => return (self.from_symbol)(build, name, *offset),
            ModuleOffset::TombstonePc { pc, android } => {
                let address = to_rva(Some(self.distance_from_start(build, *pc)))?;
                return Ok(tombstone::readings(*pc, address, *android, meta));
            }
            ModuleOffset::InFile(offset) => to_rva(at_file_offset(meta, *offset))?,
            ModuleOffset::InCodeMapping(offset) => match at_offset_in_code_mapping(meta, *offset) {
                None => return Err(Unresolved::UnknownMapping { module: module() }),
                distance => to_rva(distance)?,
            },
            ModuleOffset::Mapped { address, file } => {
                to_rva(file.load_address(&meta.segments).and_then(|start| address.0.checked_sub(start.0)))?
            }
        };
        Ok(vec![Reading::plain(rva)])
    }

    /// Some of Linux's reporters give the linked address, which differs only in a fixed executable.
    fn distance_from_start(&self, build: &CachedBuild, offset: u64) -> u64 {
        if build.meta.identity.platform != Platform::Linux {
            return offset;
        }
        let base = build.bases(self.release).first().map_or(0, |base| base.0);
        offset.checked_sub(base).unwrap_or(offset)
    }

    fn is_in_module_list(&self, build: &CachedBuild) -> bool {
        self.process.places(build.module())
    }

    /// What speaks against the module having been loaded at its preferred base.
    fn why_not_at(&self, base: Va, build: &CachedBuild) -> Option<Unresolved> {
        if let Some(relocation) = self.process.relocated.iter().find(|moved| build.answers_to(&moved.module)) {
            return Some(Unresolved::Relocated(relocation.clone()));
        }
        // No process has a module at 0, so a number inside one that is linked there is relative.
        (build.uses_aslr() && base != Va(0)).then(|| needs_load_base(build))
    }

    /// The likeliest reason why an absolute address lies in none of the builds.
    fn why_outside(&self, address: Va, name: Option<&str>, builds: &[Arc<CachedBuild>]) -> Unresolved {
        let is_ours = |moved: &&Relocation| builds.iter().any(|build| build.answers_to(&moved.module));
        if let Some(relocation) = self.process.relocated.iter().find(is_ours) {
            return Unresolved::Relocated(relocation.clone());
        }
        let mut preferred = None;
        if let [only] = builds
            && let Some(&base) = only.bases(self.release).first()
        {
            preferred = Some(base..Va(base.0.saturating_add(only.meta.size().into())));
        }
        if builds.iter().all(|build| address.0 < build.meta.size().into()) {
            return Unresolved::TooSmallForAddress { address, preferred };
        }
        match name {
            Some(name) => Unresolved::OutsideModule { address, module: name.to_owned(), preferred },
            None => Unresolved::InNoModule { address, preferred },
        }
    }
}

/// How far from an ELF module's start the code at an offset in its file is loaded.
pub(super) fn at_file_offset(meta: &Meta, offset: u64) -> Option<u64> {
    let segment = meta.segments.iter().find(|segment| segment.code && segment.file.contains(&offset))?;
    Some(offset - segment.file.start + u64::from(segment.start.0))
}

/// The same for an offset in the mapping of its code. `None` unless it has just one.
pub(super) fn at_offset_in_code_mapping(meta: &Meta, offset: u64) -> Option<u64> {
    let mut code_segments = meta.segments.iter().filter(|segment| segment.code);
    match (code_segments.next(), code_segments.next()) {
        // The kernel maps a segment from the start of its first page.
        (Some(only), None) => Some(offset.saturating_add(u64::from(only.start.0) / PAGE_BYTES * PAGE_BYTES)),
        _ => None,
    }
}

/// Whether a place in a build can have had this address, wherever the module was loaded. Some
/// programs print one of the two numbers a byte back.
fn can_be_at(address: Va, rva: Rva, build: &CachedBuild) -> bool {
    let alignment = if build.meta.identity.platform == Platform::Linux { PAGE_BYTES } else { ALLOCATION_GRANULARITY };
    address.0.wrapping_sub(rva.0.into()).wrapping_add(1) % alignment <= 2
}

fn needs_load_base(build: &CachedBuild) -> Unresolved {
    Unresolved::NeedsLoadBase {
        module: build.module().to_owned(),
        why: if build.uses_aslr() { UnknownBase::Aslr } else { UnknownBase::OnlyPdb },
        platform: build.meta.identity.platform,
    }
}

/// Says what would choose among two or more interpretations.
fn ambiguous<'a>(interpretations: Vec<Interpretation<'a>>, location: &Location) -> Placement<'a> {
    let first = interpretations[0].build;
    let builds = || interpretations.iter().map(|interpretation| interpretation.build);
    if builds().any(|build| !build.answers_to(first.module())) {
        return Placement::Ambiguous { module: None, interpretations, why: Unresolved::SeveralModules };
    }
    let module = first.module().to_owned();
    let count = interpretations.chunk_by(|a, b| std::ptr::eq(a.build, b.build)).count();
    let why = if count == 1 {
        match location {
            Location::InModule(ModuleOffset::FromSymbol { name, .. }) => {
                Unresolved::SeveralStarts { module, function: name.clone() }
            }
            Location::InModule(ModuleOffset::TombstonePc { .. }) => Unresolved::OldTombstone,
            _ => Unresolved::SeveralBases { module },
        }
    } else {
        let differences = Differences {
            release: builds().any(|build| build.releases() != first.releases()),
            machine: builds().any(|build| build.meta.identity.machine != first.meta.identity.machine),
            timestamp: builds().any(|build| build.meta.identity.timestamp != first.meta.identity.timestamp),
        };
        Unresolved::SeveralBuilds { module, count, differences }
    };
    Placement::Ambiguous { module: Some(first.module()), interpretations, why }
}

/// The build's name for its module, unless that is a lone map's or PDB's and the report has a better one.
pub(super) fn module_name(build: &CachedBuild, reported: Option<String>) -> String {
    let has_binary = build.meta.identity.image_size.is_some();
    match reported {
        Some(reported) if !has_binary && reported.contains('.') && !reported.eq_ignore_ascii_case(build.module()) => {
            reported
        }
        _ => build.module().to_owned(),
    }
}

/// What is taken on trust when an address is placed in `build`.
pub(super) fn assumptions(target: &Target, build: &CachedBuild, base: Option<Va>, proofs: &[Proof]) -> Vec<Assumption> {
    let mut assumptions = Vec::new();
    if let Some(base) = base {
        assumptions.push(Assumption::PreferredBase { module: build.module().to_owned(), base });
    }
    if !proofs.iter().any(|proof| proof.identifies_build()) {
        if !build.is_given() {
            assumptions.push(Assumption::OnlyBuild { module: build.module().to_owned() });
        } else if target.module.identifies_build() {
            assumptions.push(Assumption::GivenSymbolsFit);
        }
    }
    assumptions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::crash::ModuleQuery;
    use crate::model::address::SectionOffset;
    use crate::resolve::build::Sighting;

    /// The RVA, or the name of the reason's variant.
    fn outcome(location: Location, builds: Vec<CachedBuild>, process: &Process) -> String {
        let builds: Vec<_> = builds.into_iter().map(Arc::new).collect();
        let target = Target { module: ModuleQuery::default(), location, is_from_module_list: false, loaded_at: None };
        let from_symbol: FromSymbol<'_> = &|_, _, offset| Ok(vec![Reading::plain(Rva(0x1200 + offset))]);
        let placer = Placer { process, release: None, chosen: &[], searched: &Searched::GivenFiles, from_symbol };
        match placer.place(&target, &builds) {
            Placement::At { build, reading, .. } => format!("{}+{}", build.module(), reading.rva),
            Placement::Doubtful { why, .. } | Placement::Ambiguous { why, .. } | Placement::Failed { why, .. } => {
                format!("{why:?}").chars().take_while(char::is_ascii_alphabetic).collect()
            }
        }
    }

    fn a(change: fn(&mut CachedBuild)) -> CachedBuild {
        let mut build = CachedBuild::sample("a.dll", 1, "1.0");
        change(&mut build);
        build
    }

    fn plain() -> CachedBuild {
        a(|_| {})
    }

    fn larger_b() -> CachedBuild {
        let mut build = CachedBuild::sample("b.dll", 2, "1.0");
        build.meta.identity.image_size = Some(0x9000);
        build
    }

    #[test]
    fn an_absolute_address_needs_one_build_at_one_trusted_base() {
        let rebased = || a(|build| build.sightings.push(Sighting { base: Some(Va(0x1000_1000)), release: None }));
        for (address, builds, expected) in [
            (0x1000_1234, vec![plain()], "a.dll+0x1234"),
            (0x1000_5000, vec![plain()], "InNoModule"),
            (0x1234, vec![plain()], "TooSmallForAddress"),
            (0x1000_1234, vec![a(|build| build.meta.aslr = Some(true))], "NeedsLoadBase"),
            (0x1000_1234, vec![a(|build| build.sightings.clear())], "NeedsLoadBase"),
            (0x1000_1234, vec![rebased()], "SeveralBases"),
            (0x1000_5234, vec![rebased()], "a.dll+0x4234"),
            (0x1000_1234, vec![plain(), CachedBuild::sample("a.dll", 2, "2.0")], "SeveralBuilds"),
            (0x1000_1234, vec![plain(), larger_b()], "SeveralModules"),
            (0x1000_8000, vec![plain(), larger_b()], "b.dll+0x8000"),
        ] {
            assert_eq!(outcome(Location::Absolute(Va(address)), builds, &Process::default()), expected, "{address:#x}");
        }
    }

    #[test]
    fn a_module_that_the_loader_moved_is_not_read_at_its_base() {
        let moved = Relocation { module: "A.DLL".into(), collided_with: "b.dll".into() };
        let mut process = Process::default();
        process.relocated.push(moved);
        for address in [0x1000_1234, 0x2000_1234] {
            assert_eq!(outcome(Location::Absolute(Va(address)), vec![plain()], &process), "Relocated");
        }
    }

    #[test]
    fn an_offset_has_to_fit_the_layout() {
        let section = |section, offset| ModuleOffset::InSection(SectionOffset { section, offset });
        let linux = || a(|build| build.meta.identity.platform = Platform::Linux);
        for (offset, builds, expected) in [
            (ModuleOffset::FromStart(0x1234), vec![plain()], "a.dll+0x1234"),
            (ModuleOffset::FromStart(1 << 32), vec![plain()], "DoesNotFitLayout"),
            (ModuleOffset::FromStart(0x8000), vec![plain(), larger_b()], "b.dll+0x8000"),
            (ModuleOffset::FromStart(0x9000), vec![plain(), larger_b()], "NoModuleLargeEnough"),
            (ModuleOffset::FromStart(0x1000_1234), vec![linux()], "a.dll+0x1234"),
            (section(1, 0x234), vec![plain()], "a.dll+0x1234"),
            (section(1, 0x2000), vec![plain()], "NotInSection"),
            (section(2, 0), vec![plain()], "NotInSection"),
            (ModuleOffset::FromSymbol { name: "f".into(), offset: 0x34 }, vec![plain()], "a.dll+0x1234"),
            (ModuleOffset::InCodeMapping(0x234), vec![linux()], "UnknownMapping"),
        ] {
            let case = format!("{offset:?}");
            assert_eq!(outcome(Location::InModule(offset), builds, &Process::default()), expected, "{case}");
        }
    }
}
