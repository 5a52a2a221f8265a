//! Compact meets the other programs. The first build is the keyframe, and the next one becomes a delta.

use super::*;

const NIGHTLIES: Program = Compact(Some("nightly"));
const TWO_BUILDS: &[Program] = &[Archive(None, 1), ArchiveNext(Some("nightly"), 2)];
const COMPACTED: &[Program] = &[Archive(None, 1), ArchiveNext(Some("nightly"), 2), NIGHTLIES];
/// The keyframe is pinned already, so a new delta adds nothing to its folder.
const WHOLE_AGAIN: &[Program] =
    &[Archive(None, 1), ArchiveNext(Some("nightly"), 2), NIGHTLIES, ArchiveNext(Some("nightly"), 3)];
const KEEPS_NIGHTLY: Program = KeepsNext(Some("nightly"));

/// A compact makes too many calls to try every order.
const TWO_PROGRAMS: &[Limits] =
    &[Limits { failures: 0, interruptions: Some(2) }, Limits { failures: 1, interruptions: Some(0) }];
const ONE_INTERRUPTION: Limits = Limits { failures: 0, interruptions: Some(1) };

fn deltas(files: &Files) -> usize {
    let is_delta =
        |bytes: &[u8]| Database::peek_at_start(bytes, bytes.len() as u64).is_some_and(|meta| meta.keyframe.is_some());
    files.values().filter(|bytes| is_delta(bytes)).count()
}

#[test]
fn a_delta_outlives_a_prune_of_its_keyframe() {
    loses_nothing(TWO_BUILDS, &[KEEPS_NIGHTLY, NIGHTLIES, PruneBefore(9)], TWO_PROGRAMS);
    loses_nothing(WHOLE_AGAIN, &[KEEPS_NIGHTLY, NIGHTLIES, PruneBefore(9)], TWO_PROGRAMS);
}

#[test]
fn without_announcements_a_prune_takes_the_keyframe() {
    let limits = Limits { failures: 0, interruptions: Some(2) };
    let racing = [KEEPS_NIGHTLY, NIGHTLIES, PruneBefore(9)];
    let steps = explore(WHOLE_AGAIN, &racing, limits, Announcements::AreLost).unwrap_err();
    assert!(steps.starts_with("KeepsNext"), "{steps}");
}

#[test]
fn a_release_and_a_label_outlive_a_compact() {
    loses_nothing(TWO_BUILDS, &[KEEPS_NIGHTLY, NIGHTLIES, ArchiveNext(Some("1.0"), 3)], TWO_PROGRAMS);
    loses_nothing(TWO_BUILDS, &[KEEPS_NIGHTLY, NIGHTLIES, LabelNext("1.0")], TWO_PROGRAMS);
}

#[test]
fn making_whole_and_compacting_never_remove_both() {
    loses_nothing(COMPACTED, &[KEEPS_NIGHTLY, NIGHTLIES, ArchiveNext(Some("nightly"), 3)], TWO_PROGRAMS);
}

#[test]
fn a_label_on_a_delta_outlives_a_prune_of_it_and_its_keyframe() {
    let nightlies = [Archive(Some("old"), 1), ArchiveNext(Some("nightly"), 2), NIGHTLIES];
    let racing = [LabelNext("1.0"), PruneRelease("nightly"), PruneRelease("old")];
    loses_nothing(&nightlies, &racing, &[Limits { failures: 0, interruptions: Some(2) }]);
}

#[test]
fn two_compacts_lose_nothing() {
    loses_nothing(TWO_BUILDS, &[KEEPS_NIGHTLY, NIGHTLIES, NIGHTLIES], TWO_PROGRAMS);
}

/// Archiving the first build again makes it the newer one, so a later compact takes the other for the keyframe.
#[test]
fn two_builds_never_become_deltas_of_each_other() {
    let before = [Archive(None, 1), ArchiveNext(None, 2)];
    for keeps in [KeepsFirst(None), KeepsNext(None)] {
        loses_nothing(&before, &[keeps, Compact(None), Archive(None, 3), Compact(None)], &[ONE_INTERRUPTION]);
    }
}

#[test]
fn a_second_compact_finishes_what_one_that_died_has_left() {
    let copies = tempfile::tempdir().unwrap();
    let copies = copies.path();
    let mut files = after(TWO_BUILDS, Files::new(), copies).files;
    let whole_run = after(&[NIGHTLIES], files.clone(), copies);
    assert_eq!(deltas(&whole_run.files), 1);
    for call in &whole_run.calls {
        call.apply(&mut files);
        let mut finished = after(&[NIGHTLIES], files.clone(), copies).files;
        finished.retain(|path, _| !files::has_extension(Path::new(path), ANNOUNCEMENT));
        assert!(finished == whole_run.files, "after {:?}: {:?}", call.path(), finished.keys());

        let whole = after(&[ArchiveNext(Some("nightly"), 3), NIGHTLIES], files.clone(), copies);
        assert!(memory::run(whole, copies, |store| KEEPS_NIGHTLY.is_promise_kept(store)).1);
        let pruned = after(&[PruneRelease("nightly"), PruneBefore(9)], files.clone(), copies).files;
        assert!(pruned.keys().all(|path| files::has_extension(Path::new(path), ANNOUNCEMENT)), "{:?}", pruned.keys());
    }
}

#[test]
fn a_reader_that_listed_a_database_opens_what_replaced_it() {
    let copies = tempfile::tempdir().unwrap();
    let copies = copies.path();
    let mut state = after(TWO_BUILDS, Files::new(), copies);
    for (program, expected_deltas) in [(NIGHTLIES, 1), (ArchiveNext(None, 3), 0)] {
        let (listed, builds) = memory::run(state, copies, |store| store.all().unwrap().builds);
        state = after(&[program], listed.files, copies);
        assert_eq!(deltas(&state.files), expected_deltas);
        let (read, database) = memory::run(state, copies, |store| store.database(builds[1].best_database()));
        assert!(database.unwrap().answers_as(&NEXT).unwrap());
        state = read;
    }
}
