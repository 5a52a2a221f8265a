//! What a real loader does with our DLLs, and what real crashes resolve to.

use crate::common::{Sandbox, demo_stack};

fn build(lab: &Sandbox, folder: &str, machine: &str, timestamp: u32) {
    lab.shell(&format!("$REPOSITORY/examples/demo/build.sh {folder} {machine} {timestamp}"));
}

/// Leaves `FOLDER.txt` and `FOLDER.dmp`, and deletes the folder.
fn crash(lab: &Sandbox, folder: &str) {
    lab.shell(&format!(
        "cd {folder}; wine viewer.exe crash >../{folder}.txt 2>&1 || true; mv viewer.dmp ../{folder}.dmp"
    ));
    lab.remove(folder);
}

#[test]
fn rebased_dlls_load_at_their_planned_bases_and_compute_the_same() {
    for (machine, default, lift) in [("x86", 0x1000_0000, 0), ("x64", 0x1_8000_0000, 1 << 32)] {
        let lab = Sandbox::new();
        build(&lab, "bin", machine, 1);
        let bases = || {
            let ran = lab.shell("wine bin/viewer.exe").says("sum 1008");
            let rows = ran.out.lines().filter_map(|row| u64::from_str_radix(row.split_once(" at ")?.1, 16).ok());
            rows.collect::<Vec<u64>>()
        };
        assert_eq!(bases().iter().filter(|&&base| base != default).count(), 2);
        lab.run("rebase bin").exits(0);
        assert_eq!(bases(), [0x6000_0000, 0x6100_0000, 0x6500_0000].map(|base| base + lift));
    }
}

#[test]
fn a_crash_resolves_from_the_store_alone() {
    for machine in ["x86", "x64"] {
        let lab = Sandbox::new();
        build(&lab, "bin", machine, 1);
        lab.run("run bin").exits(1);
        crash(&lab, "bin");
        let other = if machine == "x86" { "x64" } else { "x86" };
        build(&lab, "other", other, 1);
        lab.run("resolve --in other bin.txt").exits(1).says("-bit) is not in");
        lab.run("archive other").exits(0);
        lab.run("resolve filter.dll+0x1000").exits(1).says("choose with --machine");
        lab.run(&format!("resolve filter.dll+0x1000 --machine {machine} --timestamp 1")).exits(0);
        assert_eq!(lab.json("resolve bin.txt").exits(0).stack()[..2], demo_stack()[..2]);
        let dump = lab.json("resolve bin.dmp --all-threads").exits(0);
        assert_eq!(dump.stack(), demo_stack());
        assert!(dump.list("results")[1..5].iter().all(|frame| frame["found_by"] == "unwind-data"), "{dump}");
    }
}

#[test]
fn each_of_three_builds_is_found_by_its_own_reports() {
    let lab = Sandbox::demo();
    for number in 1..=3 {
        lab.edit("src/filter.c", |source| source.insert(0, b'\n'));
        lab.shell(&format!("bash build.sh b{number} x86 {number}"));
        lab.run(&format!("run --rebase --release r{number} b{number}")).exits(0);
        crash(&lab, &format!("b{number}"));
        lab.write(
            format!("b{number}.txt"),
            lab.text("crashes/event.txt").replace("6955b900", &format!("{number:08x}")),
        );
    }
    assert_eq!(lab.json("resolve 0x61001060").exits(1).first()["status"], "ambiguous");
    for number in 1..=3 {
        for query in [format!("b{number}.dmp"), format!("b{number}.txt"), format!("0x61001060 --release r{number}")] {
            assert_eq!(
                lab.json(&format!("resolve {query}")).exits(0).stack()[0],
                format!("weigh filter.c:{}", 5 + number)
            );
        }
    }
}
