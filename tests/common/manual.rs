//! Runs the `console` blocks of a page, and compares what they print.

use super::{Ran, in_repository};

/// In the expected text, `...` stands for anything.
fn matches(expected: &str, found: &str) -> bool {
    let pattern: Vec<String> = expected.trim().split("...").map(|part| regex::escape(part.trim())).collect();
    regex::Regex::new(&format!("(?s)^{}$", pattern.join(".*"))).unwrap().is_match(found.trim())
}

/// Each `$ command` is given to `run`. One that is shown without output must succeed.
pub fn follow(page: &str, mut run: impl FnMut(&str) -> Ran) {
    let text = std::fs::read_to_string(in_repository(page)).unwrap();
    let blocks: Vec<&str> = text.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(!blocks.is_empty(), "{page} shows no commands");
    for step in blocks.iter().flat_map(|block| block.split("\n$ ").skip(1)) {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        let ran = run(command);
        let same = matches(&expected.replace('\\', "/"), &ran.out.replace('\\', "/"));
        assert!(if expected.trim().is_empty() { ran.code == Some(0) } else { same }, "{page}: {ran}");
    }
}
