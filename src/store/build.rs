//! Groups databases into builds. One build has several if, say, its map was archived before its PDB.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::ArchiveRecord;
use super::folder::StoredDatabase;
use crate::files;
use crate::model::identity::{DebugId, Identity};
use crate::symdb::{Meta, Source};

/// One build, with all that was ever archived for it.
pub(crate) struct Build {
    /// The best comes first. There is at least one.
    pub databases: Vec<(PathBuf, Meta)>,
    pub records: Vec<(PathBuf, ArchiveRecord)>,
    /// The best database's, filled in from the others.
    pub meta: Meta,
    /// The size of all its databases.
    pub bytes: u64,
}

impl Build {
    fn new(best: StoredDatabase) -> Self {
        Self {
            bytes: best.bytes,
            meta: best.meta.clone(),
            databases: vec![(best.path, best.meta)],
            records: best.records,
        }
    }

    /// The database that answers most.
    pub fn best_database(&self) -> &Path {
        let (path, _) = &self.databases[0];
        path
    }

    pub(super) fn has_database(&self, path: &Path) -> bool {
        self.databases.iter().any(|(ours, _)| ours == path)
    }

    /// There are several if, say, its PDB was also archived on its own.
    pub(super) fn folders(&self) -> BTreeSet<&Path> {
        self.databases.iter().map(|(path, _)| files::folder_of(path)).collect()
    }

    /// The deltas that were made from the best database, and still lie beside it.
    pub(super) fn deltas_of_best(&self) -> Vec<&Path> {
        let (best, best_meta) = &self.databases[0];
        let is_of_best = |(path, meta): &&(PathBuf, Meta)| {
            let records = self.archive_records().filter(|record| record.database == files::name_of(path));
            files::folder_of(path) == files::folder_of(best) && is_delta_of(meta, records, best, best_meta)
        };
        self.databases[1..].iter().filter(is_of_best).map(|(path, _)| path.as_path()).collect()
    }

    /// Whether another database lies in another folder than the best, or would answer before a delta of that.
    pub(super) fn has_rival_database(&self) -> bool {
        let (best_worth, deltas) = (self.databases[0].1.worth(), self.deltas_of_best());
        let is_equal = |(path, meta): &(PathBuf, Meta)| meta.worth() == best_worth && !deltas.contains(&path.as_path());
        self.folders().len() > 1 || self.databases[1..].iter().any(is_equal)
    }

    pub fn archive_records(&self) -> impl Iterator<Item = &ArchiveRecord> {
        self.records.iter().map(|(_, record)| record)
    }

    /// Its labels, in order and each once.
    pub fn releases(&self) -> Vec<String> {
        let mut labels: Vec<String> = self.archive_records().filter_map(|record| record.release.clone()).collect();
        labels.sort();
        labels.dedup();
        labels
    }

    pub fn is_in_release(&self, label: &str) -> bool {
        self.archive_records().any(|record| record.release.as_deref() == Some(label))
    }

    pub fn last_archived(&self) -> Option<Timestamp> {
        self.archive_records().map(|record| record.archived).max()
    }

    /// One binary that was archived under two names is two builds, so that each name is found.
    pub(super) fn is_described_by(&self, other: &Identity) -> bool {
        let ours = &self.meta.identity;
        let both_names_are_sure = saw_binary(ours) && saw_binary(other);
        ours.same_build(other) && (!both_names_are_sure || ours.answers_to(&other.name))
    }

    /// Adds a poorer database, and takes from it what the better ones do not know.
    fn add(&mut self, database: StoredDatabase) {
        let ours = &mut self.meta.identity;
        let theirs = database.meta.identity.clone();
        if !saw_binary(ours) && saw_binary(&theirs) {
            ours.name = theirs.name;
        }
        ours.machine = ours.machine.or(theirs.machine);
        ours.timestamp = ours.timestamp.or(theirs.timestamp);
        ours.image_size = ours.image_size.or(theirs.image_size);
        ours.debug_id = ours.debug_id.take().or(theirs.debug_id);
        ours.code_hash = ours.code_hash.take().or(theirs.code_hash);
        ours.map_hash = ours.map_hash.take().or(theirs.map_hash);
        // A build that was ever archived as the user's own stays so.
        self.meta.third_party &= database.meta.third_party;
        self.meta.aslr = self.meta.aslr.or(database.meta.aslr);
        self.meta.version = self.meta.version.take().or_else(|| database.meta.version.clone());
        self.databases.push((database.path, database.meta));
        self.bytes += database.bytes;
        self.records.extend(database.records);
    }

    /// Puts the best database that no later reading has corrected in first place.
    fn pass_over_corrected(&mut self) {
        let is_corrected = |old: &Meta| self.databases.iter().any(|(_, new)| corrects(new, old));
        let best = self.databases.iter().position(|(_, meta)| !is_corrected(meta)).unwrap_or(0);
        if best > 0 {
            self.databases[..=best].rotate_right(1);
            let Meta { identity, aslr, version, third_party, .. } = std::mem::take(&mut self.meta);
            self.meta = Meta { identity, aslr, version, third_party, ..self.databases[0].1.clone() };
        }
    }
}

/// Whether a database with these records was made from the complete one at `path`. Two links can differ in
/// nothing but their lines, so equal metadata does not show it. A delta whose writing was cut off has no records.
pub(super) fn is_delta_of<'a>(
    delta: &Meta,
    records: impl Iterator<Item = &'a ArchiveRecord>,
    path: &Path,
    complete: &Meta,
) -> bool {
    let as_complete = |meta: &Meta| serde_json::to_value(Meta { keyframe: None, ..meta.clone() }).ok();
    let mut records = records.peekable();
    delta.keyframe.is_some()
        && complete.keyframe.is_none()
        && as_complete(delta) == as_complete(complete)
        && (records.peek().is_none() || records.any(|record| record.replaces == Some(files::name_of(path))))
}

/// Only the binary gives an image size. Without it, the module's name is a guess too.
fn saw_binary(identity: &Identity) -> bool {
    identity.image_size.is_some()
}

/// Whether later readers made `new` from files that tell as much as those of `old`. It then answers
/// even if it has fewer names or lines, since the old readers' further ones were wrong.
fn corrects(new: &Meta, old: &Meta) -> bool {
    let is_covered = |source: &Source| match source {
        // The old readers took stale listings, and maps of other modules.
        Source::Listing => true,
        Source::Map if new.has_debug_lines() => true,
        _ => new.sources.contains(source),
    };
    new.readers_revision > old.readers_revision
        && old.sources.iter().all(is_covered)
        && (new.has_debug_lines() || !old.has_debug_lines())
        && (saw_binary(&new.identity) || !saw_binary(&old.identity))
}

/// What databases of one build share. Only those that share one are compared.
#[derive(PartialEq, Eq, Hash)]
enum Link {
    DebugId(DebugId),
    Folder(PathBuf),
}

fn links(database: &StoredDatabase) -> Vec<Link> {
    let mut links = Vec::new();
    if let Some(id) = &database.meta.identity.debug_id {
        links.push(Link::DebugId(id.elf_module_id()));
    }
    links.push(Link::Folder(files::folder_of(&database.path).to_owned()));
    links
}

/// The builds come by name, and then oldest first.
pub(super) fn merge(mut databases: Vec<StoredDatabase>) -> Vec<Build> {
    // Of equals, a complete database is first, since it depends on no other.
    let rank = |database: &StoredDatabase| (database.meta.worth(), database.meta.keyframe.is_none());
    databases.sort_by(|a, b| rank(b).cmp(&rank(a)).then_with(|| a.path.cmp(&b.path)));
    let mut builds: Vec<Build> = Vec::with_capacity(databases.len());
    let mut linked_builds: FxHashMap<Link, Vec<usize>> = FxHashMap::default();
    for database in databases {
        let links = links(&database);
        let mut linked = links.iter().filter_map(|link| linked_builds.get(link)).flatten().copied();
        let index = match linked.find(|&index| builds[index].is_described_by(&database.meta.identity)) {
            Some(index) => {
                builds[index].add(database);
                index
            }
            None => {
                builds.push(Build::new(database));
                builds.len() - 1
            }
        };
        for link in links {
            linked_builds.entry(link).or_default().push(index);
        }
    }
    for build in &mut builds {
        build.pass_over_corrected();
    }
    builds.sort_by_cached_key(|build| {
        (build.meta.identity.name.to_lowercase(), build.last_archived(), build.meta.identity.timestamp)
    });
    builds
}

#[cfg(test)]
impl Build {
    /// A build of `name` with one record for each second and label. An empty label is none.
    pub(super) fn sample(name: &str, records: &[(i64, &str)]) -> Self {
        let record = |&(second, label): &(i64, &str)| ArchiveRecord {
            database: String::new(),
            release: (!label.is_empty()).then(|| label.to_owned()),
            base: None,
            archived: Timestamp::from_second(second).unwrap(),
            inputs: String::new(),
            original_bytes: 0,
            replaces: None,
            other_fields: Default::default(),
            provenance: Default::default(),
        };
        Self::new(StoredDatabase {
            path: PathBuf::new(),
            bytes: 0,
            meta: Meta { identity: Identity { name: name.to_owned(), ..Identity::default() }, ..Meta::default() },
            records: records.iter().map(|row| (PathBuf::new(), record(row))).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::address::Rva;

    fn database(path: &str, identity: Identity, bytes_with_lines: u32) -> StoredDatabase {
        let meta = Meta { identity, bytes_with_lines, ..Meta::default() };
        StoredDatabase { path: path.into(), bytes: 0, meta, records: Vec::new() }
    }

    fn lone_map(path: &str, code_end: u32) -> StoredDatabase {
        let identity =
            Identity { name: "a.dll".into(), timestamp: Some(1), code_end: Some(Rva(code_end)), ..Identity::default() };
        database(path, identity, 0)
    }

    fn lone_pdb(path: &str, id: &str) -> StoredDatabase {
        let (debug_id, code_end) = (Some(DebugId::from_hex(id)), Some(Rva(0x2000)));
        database(path, Identity { name: "a".into(), debug_id, code_end, ..Identity::default() }, 9)
    }

    fn binary(path: &str, name: &str, id: &str) -> StoredDatabase {
        let identity = Identity {
            name: name.into(),
            image_size: Some(0x4000),
            debug_id: Some(DebugId::from_hex(id)),
            ..lone_map(path, 0x2000).meta.identity
        };
        database(path, identity, 5)
    }

    #[test]
    fn databases_of_one_build_are_merged_with_the_best_first() {
        let cases = [
            (vec![lone_map("t/map", 0x2000), binary("t/bin", "a.ocx", "AA")], vec!["a.ocx: t/bin t/map"]),
            (vec![lone_map("t/map", 0x3000), binary("t/bin", "a.ocx", "AA")], vec!["a.dll: t/map", "a.ocx: t/bin"]),
            (vec![binary("t/bin", "a.ocx", "AA"), lone_pdb("id/pdb", "AA")], vec!["a.ocx: id/pdb t/bin"]),
            (vec![binary("t/bin", "a.ocx", "AA"), lone_pdb("id/pdb", "BB")], vec!["a: id/pdb", "a.ocx: t/bin"]),
            (vec![binary("t/1", "a.dll", "AA"), binary("t/2", "a.dll", "BB")], vec!["a.dll: t/1", "a.dll: t/2"]),
            (vec![binary("t/1", "a.dll", "AA"), binary("u/2", "b.dll", "AA")], vec!["a.dll: t/1", "b.dll: u/2"]),
            (
                vec![lone_map("t/map", 0x2000), lone_pdb("id/pdb", "AA"), binary("t/bin", "a.ocx", "AA")],
                vec!["a.ocx: id/pdb t/bin t/map"],
            ),
        ];
        let describe = |build: &Build| {
            let paths: Vec<String> = build.databases.iter().map(|(path, _)| path.display().to_string()).collect();
            format!("{}: {}", build.meta.identity.name, paths.join(" "))
        };
        for (databases, expected) in cases {
            assert_eq!(merge(databases).iter().map(describe).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn a_later_reading_answers_unless_its_files_tell_less() {
        use Source::{Listing, Map, Pdb};
        let read = |path, revision, sources: &[Source], lines| {
            let mut database = binary(path, "a.dll", "AA");
            database.meta.readers_revision = revision;
            database.meta.sources = sources.to_vec();
            database.meta.bytes_with_lines = lines;
            database
        };
        let old = |sources: &[Source]| read("t/old", 0, sources, 90);
        let mut without_binary = read("t/new", 1, &[Pdb], 80);
        without_binary.meta.identity.image_size = None;
        for (case, old, new, best) in [
            ("the same files", old(&[Pdb, Map]), read("t/new", 1, &[Pdb, Map], 80), "t/new"),
            ("a foreign map left out", old(&[Pdb, Map]), read("t/new", 1, &[Pdb], 80), "t/new"),
            ("a stale listing left out", old(&[Map, Listing]), read("t/new", 1, &[Map], 0), "t/new"),
            ("only the map", old(&[Pdb, Map]), read("t/new", 1, &[Map], 80), "t/old"),
            ("a stripped PDB", old(&[Pdb]), read("t/new", 1, &[Pdb], 0), "t/old"),
            ("no binary", old(&[Pdb]), without_binary, "t/old"),
            ("the same readers", old(&[Pdb]), read("t/new", 0, &[Pdb], 80), "t/old"),
        ] {
            assert_eq!(merge(vec![old, new])[0].best_database(), Path::new(best), "{case}");
        }
    }
}
