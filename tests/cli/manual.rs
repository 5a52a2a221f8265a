//! The commands that the docs show, each page on a fresh copy of the demo.

use crate::common::{Sandbox, in_repository, manual};

#[test]
fn the_pages_show_what_really_happens() {
    let pages = [
        "README.md",
        "docs/setup.md",
        "docs/bases.md",
        "docs/crashes.md",
        "docs/store.md",
        "docs/settings.md",
        "docs/diff.md",
        "docs/triage.md",
        "docs/commands.md",
    ];
    for page in pages {
        let demo = Sandbox::demo();
        manual::follow(page, |command| {
            let command = command.strip_prefix("postlink ").unwrap();
            let (arguments, file) = command.split_once(" > ").unwrap_or((command, "output"));
            let ran = demo.run(&arguments.replace('"', "'"));
            demo.write(file, &ran.out);
            ran
        });
    }
}

#[test]
fn every_flag_is_in_the_reference() {
    let (sandbox, reference) = (Sandbox::new(), std::fs::read_to_string(in_repository("docs/commands.md")).unwrap());
    let flag = regex::Regex::new("(?m)^ +(?:-., )?(--[a-z-]+)").unwrap();
    let documented = regex::Regex::new("`(--[a-z-]+)").unwrap();
    let documented: Vec<String> = documented.captures_iter(&reference).map(|found| found[1].to_owned()).collect();
    let commands = "run,check,bases,rebase,archive,resolve,diff,serve,store list,store verify,store prune,store compact,store label,store copy,store export,gdb,source-link,init";
    for command in commands.split(',') {
        let help = sandbox.run(&format!("{command} --help")).exits(0).out;
        let flags: Vec<String> = flag.captures_iter(&help).map(|found| found[1].to_owned()).collect();
        assert!(!flags.is_empty(), "no flag was found in the help of {command}");
        for flag in flags {
            assert!(documented.contains(&flag), "docs/commands.md lacks {command} {flag}");
        }
    }
}

#[test]
fn every_rule_is_explained() {
    let sandbox = Sandbox::new();
    for row in sandbox.run("explain").exits(0).out.lines() {
        let words: Vec<&str> = row.split_whitespace().collect();
        assert!(sandbox.run(&format!("explain {}", words[1])).says(words[0]).out.lines().count() > 4, "{row}");
    }
    sandbox.run("explain opt-rev").exits(2).says("the nearest is `opt-ref`");
    sandbox.run("completions powershell").exits(0).says("Register-ArgumentCompleter");
}
