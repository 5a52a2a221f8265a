//! libFuzzer's entry point. FUZZ_TARGET chooses the reader.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set"));

/// postlink turns the panics of other crates' parsers into errors, so only its own end the run here.
/// One that is not caught ends it in any case.
fn stop_at_our_panics() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if !file.contains("/registry/") && !file.starts_with("/rustc/") {
            abort(panic);
        }
    }));
}

libfuzzer_sys::fuzz_target!(init: stop_at_our_panics(), |bytes: &[u8]| postlink::fuzz::feed(&TARGET, bytes));
