//! Archive, label, prune and compact meet in every order, and none loses what another promised.

mod compacting;
mod explore;
mod memory;

use std::path::Path;
use std::sync::LazyLock;

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use self::Program::{
    AddLabel, Archive, ArchiveNext, Compact, KeepsFirst, KeepsNext, LabelNext, PruneBefore, PruneRelease, RemoveLabel,
};
use self::explore::{Explorer, Limits};
use self::memory::{Announcements, Call, Direct, Files};
use super::announcement::ANNOUNCEMENT;
use super::{ArchiveRecord, Prune, Relabel, Selection, Store, layout};
use crate::files;
use crate::model::address::{Rva, Section, Va};
use crate::model::identity::{DebugId, Identity};
use crate::model::symbols::{Outline, Symbols};
use crate::symdb::{self, Database, Meta};

const BASE: Option<Va> = Some(Va(0x1000_0000));

static DATABASE: LazyLock<Database> = LazyLock::new(|| database(1));
/// The next build of that module.
static NEXT: LazyLock<Database> = LazyLock::new(|| database(2));

/// All builds share a name that is long enough for a delta to pay.
fn database(timestamp: u32) -> Database {
    let debug_id = Some(DebugId::from_hex(&format!("{timestamp}F")));
    let identity = Identity { name: "a.dll".to_owned(), timestamp: Some(timestamp), debug_id, ..Identity::default() };
    let name: String = (0..600u32).map(|number| format!("{:x}", xxh3_64(&number.to_le_bytes()))).collect();
    let (mut symbols, mut outline) = (Symbols::default(), Outline::default());
    for (address, name) in (0x1000..).step_by(16).zip(name.as_bytes().chunks(200)) {
        let name = symbols.plain_name(name).unwrap();
        outline.add_code(address..address + 16);
        outline.finish(&mut symbols, address, name, true);
    }
    let text = Section { number: 1, name: ".text".to_owned(), start: Rva(0x1000), size: 0x1000, code: true };
    let meta = Meta { identity, sections: vec![text], ..Meta::default() };
    Database::from_bytes(symdb::write(meta, symbols, None).unwrap()).unwrap()
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

#[derive(Clone, Copy, Debug)]
enum Program {
    /// With this label, at this second.
    Archive(Option<&'static str>, i64),
    /// The same for the next build.
    ArchiveNext(Option<&'static str>, i64),
    /// The builds whose labels all match, or else those without one.
    Compact(Option<&'static str>),
    /// It does nothing, and so promises from the start that the build stays, with this label.
    KeepsFirst(Option<&'static str>),
    KeepsNext(Option<&'static str>),
    AddLabel(&'static str),
    /// For the builds with the label `nightly`.
    LabelNext(&'static str),
    RemoveLabel(&'static str),
    /// The builds without a label that were last archived before this second.
    PruneBefore(i64),
    PruneRelease(&'static str),
}

impl Program {
    /// Returns whether the command would exit with 0.
    fn run(self, store: &Store) -> bool {
        let relabel = |relabel: Relabel| {
            let done = store.relabel(&relabel);
            done.is_ok_and(|done| done.selected > 0 && done.errors.is_empty() && done.damage.is_empty())
        };
        let archive = |database: &Database, label: Option<&str>, second| {
            let release = label.map(str::to_owned);
            let record = ArchiveRecord { release, base: BASE, archived: time(second), ..ArchiveRecord::default() };
            store.add_whole(database, record).is_ok()
        };
        match self {
            Archive(label, second) => archive(&DATABASE, label, second),
            ArchiveNext(label, second) => archive(&NEXT, label, second),
            Compact(label) => {
                let releases = label.map(|label| label.to_owned().into()).into_iter().collect();
                store.compact(&Prune { releases, ..Prune::default() }, |_| ()).is_ok_and(|done| done.errors.is_empty())
            }
            KeepsFirst(_) | KeepsNext(_) => true,
            AddLabel(label) => relabel(Relabel { add: vec![label.to_owned()], ..Relabel::default() }),
            LabelNext(label) => {
                let selection = Selection { release: Some("nightly".to_owned().into()), ..Selection::default() };
                relabel(Relabel { selection, add: vec![label.to_owned()], ..Relabel::default() })
            }
            RemoveLabel(label) => relabel(Relabel { remove: vec![label.to_owned().into()], ..Relabel::default() }),
            PruneBefore(second) => store.prune(&Prune { before: Some(time(second)), ..Prune::default() }).is_ok(),
            PruneRelease(label) => {
                store.prune(&Prune { releases: vec![label.to_owned().into()], ..Prune::default() }).is_ok()
            }
        }
    }

    fn promises(self) -> bool {
        matches!(self, Archive(..) | ArchiveNext(..) | AddLabel(_) | LabelNext(_) | KeepsFirst(_) | KeepsNext(_))
    }

    /// No test has a program that is asked to remove what another promises.
    fn is_promise_kept(self, store: &Store) -> bool {
        let is_since = |second| move |record: &ArchiveRecord| record.base == BASE && record.archived >= time(second);
        match self {
            Archive(label, second) => holds(store, &DATABASE, label, is_since(second)),
            ArchiveNext(label, second) => holds(store, &NEXT, label, is_since(second)),
            KeepsFirst(label) => holds(store, &DATABASE, label, is_since(0)),
            KeepsNext(label) => holds(store, &NEXT, label, is_since(0)),
            AddLabel(label) => holds(store, &DATABASE, Some(label), |_| true),
            LabelNext(label) => holds(store, &NEXT, Some(label), |_| true),
            RemoveLabel(_) | PruneBefore(_) | PruneRelease(_) | Compact(_) => true,
        }
    }
}

/// Whether the build opens, has the label and a record that `fits`, and is in the indexes of its id and label.
fn holds(store: &Store, database: &Database, label: Option<&str>, fits: impl Fn(&ArchiveRecord) -> bool) -> bool {
    let identity = &database.meta.identity;
    let folder = layout::build_folder(&store.root, identity);
    let is_indexed = layout::index_entries(&store.root, identity, label).iter().all(|plain| {
        let entries = store.entries(files::folder_of(plain)).unwrap();
        entries.iter().any(|entry| layout::follow(&store.root, entry).as_ref() == Some(&folder))
    });
    let mut builds = store.all().unwrap().builds;
    builds.retain(|build| build.meta.identity == *identity);
    let [build] = &builds[..] else { return false };
    is_indexed
        && store.database(build.best_database()).is_ok_and(|found| found.answers_as(database).unwrap())
        && label.is_none_or(|label| build.is_in_release(label))
        && build.archive_records().any(fits)
}

/// Runs the programs one after another.
fn after(programs: &[Program], files: Files, copies: &Path) -> Direct {
    let run_all = |store: &Store| assert!(programs.iter().all(|program| program.run(store)));
    memory::run(Direct { files, calls: Vec::new() }, copies, run_all).0
}

fn explore(before: &[Program], racing: &[Program], limits: Limits, announcements: Announcements) -> Result<(), String> {
    let copies = tempfile::tempdir().unwrap();
    // With one thread, a program makes its calls in the same order each time.
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let files = after(before, Files::new(), copies.path()).files;
        Explorer::new(racing, announcements, copies.path()).explore(files, limits)
    })
}

fn loses_nothing(before: &[Program], racing: &[Program], each_of: &[Limits]) {
    for &limits in each_of {
        if let Err(steps) = explore(before, racing, limits, Announcements::Work) {
            panic!("{steps}");
        }
    }
}

const EVERY_ORDER: Limits = Limits { failures: 1, interruptions: None };
/// They have too many orders to try all.
const THREE_PROGRAMS: &[Limits] =
    &[Limits { failures: 0, interruptions: Some(3) }, Limits { failures: 1, interruptions: Some(1) }];

const OLD: &[Program] = &[Archive(None, 1)];
const NIGHTLY: &[Program] = &[Archive(Some("nightly"), 1)];

#[test]
fn a_release_outlives_a_prune() {
    loses_nothing(OLD, &[Archive(Some("1.0"), 3), PruneBefore(9)], &[EVERY_ORDER]);
    loses_nothing(NIGHTLY, &[Archive(Some("1.0"), 3), PruneRelease("nightly")], &[EVERY_ORDER]);
}

#[test]
fn a_build_that_is_archived_again_outlives_a_prune_of_old_ones() {
    loses_nothing(OLD, &[Archive(None, 3), PruneBefore(2)], &[EVERY_ORDER]);
}

#[test]
fn a_new_label_outlives_a_prune() {
    loses_nothing(NIGHTLY, &[AddLabel("1.0"), PruneRelease("nightly")], &[EVERY_ORDER]);
}

#[test]
fn taking_a_label_off_leaves_the_others() {
    loses_nothing(NIGHTLY, &[Archive(Some("1.0"), 3), RemoveLabel("nightly")], &[EVERY_ORDER]);
}

#[test]
fn two_writers_that_replace_a_record_leave_the_newer() {
    loses_nothing(OLD, &[Archive(None, 2), Archive(None, 3)], &[EVERY_ORDER]);
}

#[test]
fn a_release_outlives_two_prunes() {
    loses_nothing(OLD, &[Archive(Some("1.0"), 3), PruneBefore(9), PruneBefore(9)], THREE_PROGRAMS);
}

#[test]
fn archive_label_and_prune_all_at_once_lose_nothing() {
    loses_nothing(OLD, &[Archive(Some("1.0"), 3), AddLabel("2.0"), PruneBefore(9)], THREE_PROGRAMS);
}

#[test]
fn a_label_that_replaces_another_outlives_its_removal_and_a_prune() {
    loses_nothing(NIGHTLY, &[AddLabel("1.0"), RemoveLabel("nightly"), PruneBefore(9)], THREE_PROGRAMS);
}

#[test]
fn without_announcements_a_prune_takes_what_was_promised() {
    for promising in [Archive(Some("1.0"), 3), Archive(None, 3), AddLabel("1.0")] {
        let steps = explore(OLD, &[promising, PruneBefore(2)], EVERY_ORDER, Announcements::AreLost).unwrap_err();
        assert!(steps.starts_with(&format!("{promising:?} was promised")), "{steps}");
    }
}

#[test]
fn archiving_again_uploads_no_database_and_keeps_at_most_one_more_record() {
    let copies = tempfile::tempdir().unwrap();
    for (label, expected_records) in [(None, 1), (Some("1.0"), 2)] {
        let once = after(&[Archive(label, 1)], Files::new(), copies.path());
        let again = after(&[Archive(label, 2), Archive(label, 3), Archive(label, 4)], once.files, copies.path());
        let is_upload = |call: &Call| call.is_write() && !files::has_extension(call.path(), layout::RECORD);
        assert!(!again.calls.iter().any(is_upload));
        assert_eq!(
            again.files.keys().filter(|path| files::has_extension(Path::new(path), layout::RECORD)).count(),
            expected_records
        );
        assert!(memory::run(again, copies.path(), |store| Archive(label, 4).is_promise_kept(store)).1);
    }
}

/// Takes a build that was archived once to where a prune has made `calls` of its calls.
fn prune_that_died(calls: usize, copies: &Path) -> Option<Files> {
    let mut files = after(NIGHTLY, Files::new(), copies).files;
    for call in after(&[PruneRelease("nightly")], files.clone(), copies).calls.get(..calls)? {
        call.apply(&mut files);
    }
    Some(files)
}

#[test]
fn a_prune_that_died_blocks_no_writer_and_no_later_prune() {
    let copies = tempfile::tempdir().unwrap();
    let copies = copies.path();
    for files in (0..).map_while(|calls| prune_that_died(calls, copies)) {
        let listed = layout::build_folder(Path::new("s"), &DATABASE.meta.identity)
            .join(layout::content_name(DATABASE.bytes(), layout::DATABASE));
        let finished = after(&[PruneRelease("nightly")], files.clone(), copies);
        assert!(finished.files.keys().all(|path| files::has_extension(Path::new(path), ANNOUNCEMENT)));

        let mut archived = after(&[Archive(Some("nightly"), 2)], files, copies);
        let again = after(&[Archive(Some("nightly"), 3)], archived.files.clone(), copies);
        assert!(!again.calls.iter().any(|call| call.is_write() && files::has_extension(call.path(), layout::DATABASE)));
        let pruned = after(&[PruneRelease("nightly")], again.files, copies);
        assert!(pruned.files.keys().all(|path| files::has_extension(Path::new(path), ANNOUNCEMENT)));

        // A reader that listed the database before it went opens the writer's copy.
        if archived.files.keys().any(|path| files::has_extension(Path::new(path), ANNOUNCEMENT)) {
            Call::Delete(listed.clone()).apply(&mut archived.files);
        }
        assert!(memory::run(archived, copies, |store| store.database(&listed).is_ok()).1);
    }
}
