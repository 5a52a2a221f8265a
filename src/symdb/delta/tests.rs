use std::collections::HashMap;
use std::sync::Arc;

use fastrand::Rng;

use super::random_builds::{Build, Code, Routine, Site};
use crate::model::address::Rva;
use crate::model::error::ErrorKind;
use crate::symdb::container::{self, Directory, Tag};
use crate::symdb::{Database, Frames, StoredName};

const PATH: &str = "5f000000/0123456789abcdef01234567.pldb";

fn delta_of(build: &Database, keyframe: &Arc<Database>) -> Database {
    Database::from_delta(build.delta_against(keyframe, PATH).unwrap(), Arc::clone(keyframe)).unwrap()
}

/// Everything that a caller can ask about the code, a line for each answer. Scopes are numbered as they appear.
fn answers(database: &Database) -> Vec<String> {
    let name = |name: StoredName| (String::from_utf8(database.name(name).unwrap()).unwrap(), name.decorated);
    let (mut lines, mut addresses) = (Vec::new(), vec![0, u32::MAX]);
    let (mut scopes, mut origins) = (HashMap::new(), HashMap::new());
    let describe_span = |code: std::ops::Range<u32>, frames: &[crate::symdb::RawFrame]| {
        addresses.extend([code.start - 1, code.start, code.end - 1, code.end]);
        for frame in frames {
            assert!((frame.origin as usize) < database.origin_count());
            assert_eq!(*origins.entry(frame.origin).or_insert((frame.name, frame.file)), (frame.name, frame.file));
            let next = scopes.len();
            let scope = *scopes.entry(frame.scope).or_insert(next);
            let file = frame.file.map(|number| database.file(number).unwrap());
            let function = database.function(frame).unwrap();
            let aliases: Vec<_> = database.aliases(function.entry).unwrap().into_iter().map(name).collect();
            let before = database.name_before(function.entry).unwrap().map(name);
            let place = (name(frame.name), file, frame.line, frame.hidden, frame.is_inlined);
            lines.push(format!("{code:?} {scope} {place:?} {function:?} {aliases:?} {before:?}"));
        }
        Ok(())
    };
    database.each_span(describe_span).unwrap();
    addresses.sort_unstable();
    addresses.dedup();
    let (mut frames, mut raw_frames) = (Frames::default(), Vec::new());
    for address in addresses {
        database.lookup(address, &mut frames).unwrap();
        database.raw_frames(Rva(address), &mut raw_frames).unwrap();
        let frames: Vec<_> = frames.iter().collect();
        let raw_lines: Vec<_> = raw_frames.iter().map(|frame| frame.line).collect();
        lines.push(format!("{address} {frames:?} {raw_lines:?} {:?}", database.unwind_at(Rva(address))));
    }
    lines.extend(database.unwind_entries().map(|entry| format!("{:?}", entry.unwrap())));
    lines.push(format!("{:?}", database.exports_of_any_platform().unwrap()));
    lines.push(format!("{:?}", crate::symdb::Meta { keyframe: None, ..database.meta.clone() }));
    lines
}

fn files(database: &Database) -> Vec<(Vec<u8>, &[u8])> {
    (1..=database.file_count()).map(|number| database.file(number).unwrap()).collect()
}

#[test]
fn a_delta_of_random_edits_gives_every_answer_of_the_complete_database() {
    for seed in 0..100 {
        let random = &mut Rng::with_seed(seed);
        let mut build = Build::random(random, seed as usize % 14);
        let keyframe = Arc::new(build.database());
        if seed % 25 == 24 {
            build = Build::random(random, seed as usize / 25 * 4);
        }
        for _ in 0..random.u8(..16) {
            build.edit(random);
        }
        let complete = build.database();
        let (delta, expected) = (delta_of(&complete, &keyframe), answers(&complete));
        assert_eq!(answers(&delta), expected, "seed {seed}");
        assert_eq!(files(&delta), files(&complete), "seed {seed}");
        assert!(delta.answers_as(&complete).unwrap(), "seed {seed}");

        let whole_again = Database::from_bytes(delta.with_meta(&delta.meta).unwrap().bytes().to_vec()).unwrap();
        assert_eq!(answers(&whole_again), expected, "seed {seed}");
    }
}

#[test]
fn moved_code_shifted_lines_and_another_folder_cost_little() {
    let random = &mut Rng::with_seed(1);
    let mut build = Build::random(random, 400);
    for (index, routine) in build.routines.iter_mut().enumerate() {
        routine.sites[0].name = format!("function{index}");
    }
    let keyframe = Arc::new(build.database());
    build.routines.rotate_left(150);
    build.routines.remove(7);
    for (path, _) in &mut build.files {
        *path = path.replace("/v1", "/another/folder");
    }
    for routine in &mut build.routines {
        for file in 0..build.files.len() {
            routine.shift_lines(file, 1, 5);
        }
    }
    let complete = build.database();
    let delta = delta_of(&complete, &keyframe);
    assert!(delta.answers_as(&complete).unwrap());
    let sizes = (delta.bytes().len(), complete.bytes().len());
    assert!(sizes.0 * 10 < sizes.1, "{sizes:?}");
}

fn routine(name: &str, lines: &[(u32, u32)]) -> Routine {
    Routine {
        sites: vec![Site { name: name.to_owned(), file: Some(0), call: None }],
        code: lines.iter().map(|&(line, length)| Code { site: 0, line, length }).collect(),
        end_known: true,
        ..Routine::default()
    }
}

#[test]
fn each_kind_of_difference_is_noticed() {
    let mut draw = routine("draw", &[(10, 4), (11, 4), (12, 4)]);
    draw.sites.push(Site { name: "clip".to_owned(), file: Some(1), call: Some((0, 11)) });
    draw.code[1].site = 1;
    (draw.aliases, draw.exports, draw.programs) = (vec!["paint".to_owned()], vec![None], vec![vec![1]]);
    let files = vec![("a.c".to_owned(), vec![1; 16]), ("a.h".to_owned(), vec![2; 16])];
    let build = Build { files, routines: vec![draw], forwarders: Some(Vec::new()), version: None };
    let keyframe = Arc::new(build.database());
    let changes: [fn(&mut Build); 19] = [
        |build| build.version = Some("2".to_owned()),
        |build| build.files[1].0.push('h'),
        |build| build.files[0].1[15] = 9,
        |build| build.forwarders = None,
        |build| build.routines.push(routine("more", &[(1, 1)])),
        |build| build.routines[0].sites[0].name.push('n'),
        |build| build.routines[0].sites[1].name.push('s'),
        |build| build.routines[0].sites[1].call = Some((0, 12)),
        |build| build.routines[0].code[2].line = 13,
        |build| build.routines[0].code[2].site = 1,
        |build| (build.routines[0].code[0].length, build.routines[0].code[1].length) = (3, 5),
        |build| build.routines[0].decorated = true,
        |build| build.routines[0].end_known = false,
        |build| build.routines[0].aliases[0].push('s'),
        |build| build.routines[0].aliases.clear(),
        |build| build.routines[0].exports[0] = Some("draw".to_owned()),
        |build| build.routines[0].programs[0][0] = 2,
        |build| build.routines[0].programs.push(vec![1]),
        |build| build.routines[0].cold = 1,
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut changed = build.clone();
        change(&mut changed);
        let changed = changed.database();
        assert!(delta_of(&changed, &keyframe).answers_as(&changed).unwrap(), "change {index}");
        assert!(!delta_of(&changed, &keyframe).answers_as(&keyframe).unwrap(), "change {index}");
        assert!(!delta_of(&keyframe, &keyframe).answers_as(&changed).unwrap(), "change {index}");
    }
}

/// The keyframe and the build of "A worked example" in docs/formats.md.
fn worked_example() -> (Arc<Database>, Database) {
    let files = vec![("/v1/a.c".to_owned(), Vec::new())];
    let mut build = Build { files, routines: vec![routine("draw", &[(10, 4), (11, 6), (13, 2)])], ..Build::default() };
    let keyframe = Arc::new(build.database());
    build.files[0].0 = "/v2/a.c".to_owned();
    build.routines = vec![routine("init", &[(3, 5), (4, 3)]), routine("draw", &[(15, 4), (16, 6), (18, 2)])];
    (keyframe, build.database())
}

fn section<'a>(file: &'a [u8], tag: &Tag) -> &'a [u8] {
    &file[Directory::read(file).unwrap().range(tag)]
}

fn with_section(file: &[u8], tag: &Tag, bytes: &[u8]) -> Vec<u8> {
    let directory = Directory::read(file).unwrap();
    let others = directory.tags().filter(|other| other != tag);
    let mut sections: Vec<_> = others.map(|other| (other, section(file, &other).to_vec())).collect();
    sections.push((*tag, bytes.to_vec()));
    container::join_as(directory.version, &sections)
}

#[test]
fn the_worked_example_has_the_bytes_that_the_manual_gives() {
    let (keyframe, build) = worked_example();
    let file = build.delta_against(&keyframe, PATH).unwrap();
    assert_eq!(file[8], 2);
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/formats.md")).unwrap();
    let example = manual.split_once("### A worked example").unwrap().1;
    for tag in Directory::read(&file).unwrap().tags().filter(|tag| tag[0] == b'D') {
        let row = example.lines().find(|line| line.starts_with(&format!("| `{}` |", tag.escape_ascii()))).unwrap();
        let digits = row.split('|').nth(2).unwrap().split([' ', '`']).filter(|digits| !digits.is_empty());
        let expected: Vec<u8> = digits.map(|digits| u8::from_str_radix(digits, 16).unwrap()).collect();
        assert_eq!(section(&file, &tag), expected, "{}", tag.escape_ascii());
    }
}

#[test]
fn a_salted_keyframe_serves_and_another_does_not() {
    let (keyframe, build) = worked_example();
    let salted_delta = delta_of(&build, &keyframe).bytes_with_salt(4).unwrap();
    let salted_keyframe = Database::from_bytes(keyframe.bytes_with_salt(7).unwrap()).unwrap();
    let delta = Database::from_delta(salted_delta.clone(), Arc::new(salted_keyframe)).unwrap();
    assert_eq!((delta.salt().unwrap(), delta.meta.keyframe.as_deref()), (4, Some(PATH)));
    assert!(delta.answers_as(&build).unwrap());
    assert!(delta.bytes_in_memory() > delta.bytes().len() + keyframe.bytes().len());
    assert!(build.delta_against(&delta, PATH).is_err() && delta.delta_against(&keyframe, PATH).is_err());
    for wrong in [build, delta] {
        let error = Database::from_delta(salted_delta.clone(), Arc::new(wrong)).err().unwrap();
        assert!(error.to_string().contains("is not the keyframe that it was made from"), "{error}");
    }
}

#[test]
fn a_delta_finds_its_keyframe_in_a_folder_beside_its_own() {
    let (keyframe, build) = worked_example();
    let family = tempfile::tempdir().unwrap();
    let put = |path: &str, bytes: &[u8]| {
        let path = family.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    };
    let path = put("60000000/delta.pldb", delta_of(&build, &keyframe).bytes());
    assert_eq!(Database::peek(&path).unwrap().keyframe.as_deref(), Some(PATH));
    let error = Database::open(&path).err().unwrap();
    assert!(error.to_string().contains(&format!("its keyframe ../{PATH} is missing")), "{error}");
    put(PATH, keyframe.bytes());
    assert!(Database::open(&path).unwrap().answers_as(&build).unwrap());
}

#[test]
fn a_keyframes_path_cannot_leave_the_family() {
    let (keyframe, build) = worked_example();
    let file = build.delta_against(&keyframe, PATH).unwrap();
    for path in ["../a.pldb", "/a.pldb", "a.pldb", "k/../../a.pldb", "k\\..\\../a.pldb", "c:/a.pldb", "k/a.json", ""] {
        assert!(build.delta_against(&keyframe, path).is_err(), "{path}");
        let file = with_section(&file, b"META", serde_json::json!({ "keyframe": path }).to_string().as_bytes());
        assert!(Database::peek_at_start(&file, file.len() as u64).is_none(), "{path}");
        assert_eq!(Database::from_delta(file, Arc::clone(&keyframe)).err().unwrap().kind(), ErrorKind::Damaged);
    }
}

#[test]
fn what_a_later_version_wrote_is_kept_or_refused() {
    let (keyframe, build) = worked_example();
    let later = Database::from_bytes(with_section(build.bytes(), b"NEWS", b"?")).unwrap();
    assert_eq!(later.delta_against(&keyframe, PATH).unwrap_err().kind(), ErrorKind::Unsupported);

    let later = Database::from_bytes(with_section(build.bytes(), b"META", br#"{"news":1}"#)).unwrap();
    let file = later.delta_against(&keyframe, PATH).unwrap();
    assert_eq!(section(&file, b"META"), format!(r#"{{"keyframe":"{PATH}","news":1}}"#).as_bytes());
}

/// Small columns are not deflated, so these changes reach the numbers themselves.
#[test]
fn a_damaged_delta_gives_no_panic() {
    let random = &mut Rng::with_seed(5);
    let mut opened = 0;
    for _ in 0..8 {
        let mut build = Build::random(random, 5);
        let keyframe = Arc::new(build.database());
        for _ in 0..8 {
            build.edit(random);
        }
        let complete = build.database();
        let sound = complete.delta_against(&keyframe, PATH).unwrap();
        let tags: Vec<Tag> = Directory::read(&sound).unwrap().tags().filter(|tag| tag[0] == b'D').collect();
        for tag in tags.iter().cycle().take(200) {
            let mut bytes = section(&sound, tag).to_vec();
            let at = random.usize(..bytes.len());
            bytes[at] = if random.bool() { random.u8(..) } else { bytes[at] ^ (1 << random.u8(..8)) };
            if let Ok(delta) = Database::from_delta(with_section(&sound, tag, &bytes), Arc::clone(&keyframe)) {
                opened += 1;
                delta.answers_as(&complete).ok();
                crate::fuzz::read_all_of_delta(&delta).ok();
            }
        }
    }
    assert!(opened > 400, "{opened}");
}
