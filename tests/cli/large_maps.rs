//! Maps that are large enough for their facts to be remembered.

use std::fmt::Write;

use crate::common::Sandbox;

const FUNCTIONS: u32 = 4500;

/// Over 4 MiB, mostly of spaces. It links the debug runtime, for the check to have something to find.
fn large_map() -> String {
    let mut map = " large\n\n Timestamp is 50000000\n\n Preferred load address is 10000000\n\n".to_owned();
    writeln!(map, " Start Length Name Class\n 0001:00000000 {:08x}H .text CODE\n", FUNCTIONS * 16).unwrap();
    for number in 0..FUNCTIONS {
        let (offset, object) = (number * 16, if number == 7 { "LIBCMTD:crt0.obj" } else { "large.obj" });
        writeln!(map, " 0001:{offset:08x} {:1000}step{number} {:08x} f {object}", "", 0x1000_1000 + offset).unwrap();
    }
    map + "\n entry point at 0001:00000000\n"
}

#[test]
fn a_second_run_finds_the_same_and_any_change_is_noticed() {
    let sandbox = Sandbox::new();
    let run = || sandbox.json("run --cache cache large.map");
    sandbox.write("large.map", large_map());
    let first = run();
    assert_eq!(first.list("archived")[0]["added"], true);
    assert_eq!(sandbox.files("cache/maps").len(), 1);
    let assert_nothing_new = || {
        let again = run();
        assert_eq!(again.list("archived")[0]["added"], false);
        assert_eq!((again.code, again.list("findings")), (first.code, first.list("findings")));
    };
    assert_nothing_new();

    // A damaged entry is not believed.
    let (name, entry) = sandbox.files("cache/maps").pop_first().unwrap();
    let at = entry.windows(7).position(|word| word == b"LIBCMTD").unwrap();
    sandbox.edit(&format!("cache/maps/{}", name.display()), |entry| entry[at] = b'X');
    assert_nothing_new();
    assert_eq!(sandbox.files("cache/maps")[&name], entry);

    // A known map still gives its symbols to a store that lacks them.
    sandbox.run("archive --cache cache --store other large.map").exits(0);
    sandbox.run("resolve --store other --rva 0x1010").exits(0).says("step1 ");

    // One byte changes in each part that is hashed, and neither the size nor the time does.
    let modified = sandbox.path("large.map").metadata().unwrap().modified().unwrap();
    for number in [1, 3000, FUNCTIONS - 1] {
        sandbox.write("large.map", large_map().replace(&format!("step{number} "), &format!("stop{number} ")));
        std::fs::File::options().write(true).open(sandbox.path("large.map")).unwrap().set_modified(modified).unwrap();
        assert_eq!(run().list("archived")[0]["added"], true);
        sandbox.run("resolve --symbol stop*").exits(0).says(&format!("stop{number}"));
    }
}

#[test]
fn a_check_and_a_dry_run_write_no_cache_and_a_run_needs_none() {
    let sandbox = Sandbox::new();
    sandbox.write("large.map", large_map());
    let checked = sandbox.json("check --cache cache large.map").list("findings");
    assert!(!checked.is_empty());
    sandbox.json("run --dry-run --cache cache large.map").list("findings");
    assert!(!sandbox.path("cache").exists());
    let ran = sandbox.json("run --cache large.map/cache large.map").never_says("cache");
    assert_eq!(ran.list("archived")[0]["added"], true);
}
