//! Rules, their evidence and their formats.

use crate::common::{Sandbox, in_repository, pe, utf16};

/// A DLL whose link left no evidence of its options.
fn bare_dll() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(in_repository("examples/demo/bin/codec.dll"), "Release/codec.dll");
    sandbox
}

fn opt_ref(sandbox: &Sandbox, evidence: &str) -> String {
    sandbox.json(&format!("check Release/codec.dll {evidence}")).verdict("codec.dll", "PL1003")
}

#[test]
fn without_evidence_the_answer_is_unknown() {
    let sandbox = bare_dll();
    assert_eq!(opt_ref(&sandbox, ""), "unknown");
    assert_eq!(opt_ref(&sandbox, "--strict"), "unknown error");
}

#[test]
fn command_lines_are_read_as_the_linker_reads_them() {
    let sandbox = bare_dll();
    sandbox.write("a b.rsp", utf16("/NOLOGO\r\n\r\n/debug \"/opt:icf,ref\"\r\n"));
    for (arguments, expected) in [
        ("/DLL", "pass"),
        ("/DEBUG", "fail warning"),
        ("/DEBUG:NONE", "pass"),
        ("-debug -Opt:NoIcf,Ref", "pass"),
        ("/OPT:REF /DEBUG", "pass"),
        ("/OPT:REF /OPT:NOREF", "fail warning"),
        ("/DEBUG /PROFILE", "pass"),
        ("/DEBUG /OPT:ICF /INCREMENTAL:NO /LTCG", "fail warning"),
        ("/DEBUG \"/PDB:a /OPT:REF.pdb\"", "fail warning"),
        ("/INCREMENTAL", "unknown"),
        ("/OPT:NOREF @\"a b.rsp\"", "pass"),
    ] {
        assert_eq!(opt_ref(&sandbox, &format!("--link-args '{arguments}'")), expected, "{arguments}");
    }
}

#[test]
fn of_a_tlogs_links_the_last_one_for_this_output_counts() {
    let sandbox = bare_dll();
    sandbox.copy(in_repository("tests/data/projects/link.command.1.tlog"), "link.command.1.tlog");
    assert_eq!(opt_ref(&sandbox, "link.command.1.tlog"), "pass");
    sandbox.write("link.command.1.tlog", utf16("^A.OBJ\r\n/OUT:\"C:\\RELEASE\\OTHER.DLL\" /OPT:REF A.OBJ\r\n"));
    assert_eq!(opt_ref(&sandbox, "link.command.1.tlog"), "unknown");
}

#[test]
fn projects_of_every_age_are_evidence_for_a_named_configuration() {
    let sandbox = bare_dll();
    sandbox.copy(in_repository("tests/data/projects"), "");
    for project in ["codec.vcxproj", "codec.vcproj", "codec.dsp"] {
        for (configuration, expected) in [("Release", "pass"), ("profile", "fail warning"), ("Debug", "not-applicable")]
        {
            let evidence = format!("--project {project} --configuration {configuration}");
            assert_eq!(opt_ref(&sandbox, &evidence), expected, "{evidence}");
        }
        sandbox
            .run(&format!("check Release --project {project}"))
            .exits(2)
            .says("--configuration")
            .says("Release|Win32");
    }
}

#[test]
fn mapinfo_lines_is_advised_only_to_linkers_that_have_it() {
    let sandbox = bare_dll();
    let fix = || sandbox.json("check Release/codec.dll").finding("codec.dll", "PL1002")["fix"].to_string();
    assert!(!fix().contains("MAPINFO"));
    sandbox.edit("Release/codec.dll", |image| pe::set(image, pe::LINKER, &[7, 10]));
    assert!(["/MAPINFO:LINES", "/Zd", "/INCREMENTAL:NO"].iter().all(|flag| fix().contains(flag)));
}

#[test]
fn files_of_another_build_are_errors_and_are_not_archived() {
    let demo = Sandbox::demo();
    demo.copy("bin/filter.pdb", "bin/codec.pdb");
    demo.write("bin/codec.map", demo.text("bin/codec.map").replace("6955b900", "6955b901"));
    let ran = demo.json("run bin/codec.dll").exits(1);
    assert_eq!([ran.verdict("codec.dll", "PL1001"), ran.verdict("codec.dll", "PL1005")], ["fail error"; 2]);
    assert!(ran.list("archived").is_empty());
}

/// No linker here writes these, so the marks are set as microsoft-pdb's headers define them.
#[test]
fn stripped_fastlink_and_incremental_pdbs_are_noticed() {
    let find = |pdb: &[u8], bytes: &[u8]| pdb.windows(bytes.len()).position(|window| window == bytes).unwrap();
    let dbi_header = [u32::MAX.to_le_bytes(), 19_990_903_u32.to_le_bytes()].concat();
    for (flag, code, message) in
        [(2, "PL1005", "only public names"), (1, "PL1003", "kept"), (0, "PL1005", "object files")]
    {
        let demo = Sandbox::demo();
        demo.edit("bin/codec.pdb", |pdb| {
            let (flags, feature) = (find(pdb, &dbi_header) + 56, find(pdb, &20_140_508_u32.to_le_bytes()));
            match flag {
                0 => pdb[feature..feature + 4].copy_from_slice(&0x494e_494d_u32.to_le_bytes()),
                _ => pdb[flags] |= flag,
            }
        });
        let finding = demo.json("check bin/codec.dll").finding("codec.dll", code);
        assert!(finding["status"] == "fail" && finding["message"].to_string().contains(message), "{finding}");
    }
}

#[test]
fn the_dbghelp_rule_is_off_until_asked_for() {
    let demo = Sandbox::demo();
    demo.json("check bin/viewer.exe").never_says("PL1007");
    demo.write("postlink.toml", "[rules]\ndbghelp = 'warning'");
    assert_eq!(demo.json("check bin/viewer.exe").verdict("viewer.exe", "PL1007"), "fail warning");
    demo.copy("bin/codec.dll", "bin/DbgHelp.dll");
    assert_eq!(demo.json("check bin/viewer.exe").verdict("viewer.exe", "PL1007"), "pass");
}

#[test]
fn a_package_is_checked_against_the_store_without_its_pdbs() {
    let demo = Sandbox::demo();
    demo.run("run --rebase --release 1 bin").exits(0);
    demo.copy("bin/codec.dll", "package/codec.dll");
    let archived = |options| demo.json(&format!("check package --archived {options}")).verdict("codec.dll", "PL3001");
    assert_eq!([archived(""), archived("--release 1"), archived("--release 2")], ["pass", "pass", "fail error"]);
    demo.run("rebase package/codec.dll --base 0x30000000").exits(0);
    assert_eq!(archived(""), "fail error");
}

#[test]
fn build_logs_are_told_once_per_cluster() {
    let demo = Sandbox::demo();
    for (format, start) in [("msbuild", "codec.dll : error PL2001: "), ("github", "codec.dll,title=PL2001::")] {
        let ran = demo.run(&format!("check bin --format {format}")).exits(1).says(start);
        assert_eq!(ran.out.matches("PL2001").count(), 1);
    }
}

#[test]
fn five_hundred_modules_fit_on_two_screens() {
    let demo = Sandbox::demo();
    (0..500).for_each(|number| demo.copy("bin/codec.dll", format!("many/m{number}.dll")));
    let ran = demo.run("check many").exits(1);
    assert!(ran.out.lines().count() < 100 && ran.out.lines().last().unwrap().starts_with("Checked 500"), "{ran}");
}
