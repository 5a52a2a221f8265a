//! What exception codes and signals mean, and what a line says of one.

use serde::Serialize;

use super::labels::Label;
use super::parts::Parts;
use super::pattern;
use crate::model::address::Va;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Access {
    Read,
    Write,
    Execute,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Exception {
    /// `0xc0000005`, a signal's name, or a sanitizer's.
    pub code: String,
    pub name: Option<String>,
    pub meaning: Option<&'static str>,
    pub access: Option<Access>,
    /// What was read or written.
    pub data_address: Option<Va>,
    /// A fast-fail code's name, an assertion's text, or a thrown type.
    pub detail: Option<String>,
}

pub(super) const STATUS_ACCESS_VIOLATION: u32 = 0xc000_0005;
const DELPHI_EXCEPTION: u64 = 0x0eed_fade;

const BAD_POINTER: &str = "the code used memory that it may not, as through a null, freed or overwritten pointer";
const BAD_INSTRUCTION: &str = "the processor met an instruction that it lacks, a deliberate trap, or data";

/// Code, name and meaning.
const WINDOWS: [(u32, &str, &str); 20] = [
    (0x4000_0015, "fatal application exit", "the program ended itself, usually through abort()"),
    (0x8000_0001, "guard page violation", "the code touched a guard page, as just beyond a stack"),
    (0x8000_0002, "misaligned data", "the code used an address that is not aligned for its instruction"),
    (0x8000_0003, "breakpoint", "the code ran a breakpoint instruction, usually a failed assertion"),
    (STATUS_ACCESS_VIOLATION, "access violation", BAD_POINTER),
    (0xc000_0006, "in-page error", "a page could not be read from its disk or network share"),
    (0xc000_0008, "invalid handle", "a handle was used after it was closed, or was never valid"),
    (0xc000_000d, "invalid parameter", "a system or runtime function rejected its arguments"),
    (0xc000_001d, "illegal instruction", BAD_INSTRUCTION),
    (0xc000_008e, "floating-point division by zero", "a division by zero, with that exception unmasked"),
    (0xc000_0090, "invalid floating-point operation", "an operation had no result, with that exception unmasked"),
    (0xc000_0094, "integer division by zero", "an integer was divided by zero"),
    (0xc000_0095, "integer overflow", "a division's result did not fit, as with INT_MIN / -1"),
    (
        0xc000_0096,
        "privileged instruction",
        "the code ran an instruction reserved to the kernel, often by jumping into data",
    ),
    (0xc000_00fd, "stack overflow", "the stack ran out, through endless recursion or large local variables"),
    (0xc000_0374, "heap corruption", "the heap found earlier damage; the cause lies before this place"),
    (0xc000_0409, "fail fast", "the program stopped itself: abort(), a Rust panic, or an overrun stack buffer"),
    (0xc000_0417, "invalid C runtime parameter", "a C runtime function rejected its arguments"),
    (0xc000_041d, "exception in a callback", "an exception escaped from a window procedure or another callback"),
    (0xe06d_7363, "C++ exception", "a C++ exception was not caught; the throw is among the callers"),
];

/// Signal, name and meaning.
const SIGNALS: [(&str, &str, &str); 6] = [
    ("SIGTRAP", "breakpoint", "the code ran a breakpoint instruction, usually a failed assertion"),
    ("SIGSEGV", "segmentation fault", BAD_POINTER),
    ("SIGABRT", "abort", "the program ended itself, as after a failed assertion"),
    ("SIGBUS", "bus error", "the code used a misaligned address, or a mapped file that has shrunk"),
    ("SIGFPE", "arithmetic error", "usually an integer was divided by zero"),
    ("SIGILL", "illegal instruction", BAD_INSTRUCTION),
];

/// What a sanitizer calls its finding, and what that means.
const FINDINGS: [(&str, &str); 7] = [
    ("heap-use-after-free", "the code used memory that had been freed"),
    ("heap-buffer-overflow", "the code went outside a block on the heap"),
    ("stack-buffer-overflow", "the code went outside a local variable"),
    ("global-buffer-overflow", "the code went outside a global variable"),
    ("stack-use-after-return", "the code used a local variable of a function that had returned"),
    ("double-free", "a block was freed twice"),
    ("data race", "two threads used the same memory at once, and one of them wrote"),
];

/// How texts spell an exception, without spaces and marks.
const WINDOWS_NAMES: [(&str, u32); 11] = [
    ("accessviolation", STATUS_ACCESS_VIOLATION),
    ("pagefault", STATUS_ACCESS_VIOLATION),
    ("exceptionstackoverflow", 0xc000_00fd),
    ("statusstackoverflow", 0xc000_00fd),
    ("exceptionbreakpoint", 0x8000_0003),
    ("statusbreakpoint", 0x8000_0003),
    ("exceptionillegalinstruction", 0xc000_001d),
    ("intdividebyzero", 0xc000_0094),
    ("integerdividebyzero", 0xc000_0094),
    ("statusheapcorruption", 0xc000_0374),
    ("statusstackbufferoverrun", 0xc000_0409),
];
const SIGNAL_NAMES: [(&str, &str); 12] = [
    ("segv", "SIGSEGV"),
    ("segfault", "SIGSEGV"),
    ("segmentationfault", "SIGSEGV"),
    ("segmentationviolation", "SIGSEGV"),
    ("signal11", "SIGSEGV"),
    ("sigabrt", "SIGABRT"),
    ("sanitizerabrt", "SIGABRT"),
    ("sigbus", "SIGBUS"),
    ("sigfpe", "SIGFPE"),
    ("sigill", "SIGILL"),
    ("sigtrap", "SIGTRAP"),
    ("trapint3", "SIGTRAP"),
];

impl Exception {
    fn new(code: String, known: Option<(&str, &'static str)>) -> Self {
        let (name, meaning) = known.unzip();
        Self { code, name: name.map(str::to_owned), meaning, access: None, data_address: None, detail: None }
    }

    pub fn windows(code: u32) -> Self {
        Self::new(format!("{code:#010x}"), WINDOWS.iter().find(|known| known.0 == code).map(|known| (known.1, known.2)))
    }

    /// For a reason that starts with a signal's name, such as `SIGSEGV / SEGV_MAPERR`.
    pub fn signal(reason: &str) -> Self {
        let known = SIGNALS.iter().find(|known| reason.starts_with(known.0));
        Self::new(reason.to_owned(), known.map(|known| (known.1, known.2)))
    }

    /// What does not depend on the kind of report: the code, the signal without its reason, or a sanitizer's finding.
    pub fn kind(&self) -> &str {
        match &self.name {
            Some(finding) if self.code.ends_with("Sanitizer") => finding,
            _ => self.code.split([' ', '/']).next().unwrap_or_default(),
        }
    }

    /// Whether a failed assertion or an uncaught exception ends a program in this way.
    pub fn may_be_deliberate(&self) -> bool {
        ["0x40000015", "0x80000003", "0xc0000409", "SIGABRT", "SIGTRAP"].contains(&self.kind())
    }

    pub fn is_stack_overflow(&self) -> bool {
        ["0xc00000fd", "stack-overflow"].contains(&self.kind())
    }

    fn finding(text: &str) -> Option<Self> {
        let found = pattern!(r"(\w+Sanitizer): (?:attempting )?(data race|detected memory leaks|[a-z]+(?:-[a-z]+)+)")
            .captures(text)?;
        let meaning = FINDINGS.iter().find(|known| known.0 == &found[2]).map(|known| known.1);
        Some(Self { name: Some(found[2].to_owned()), meaning, ..Self::new(found[1].to_owned(), None) })
    }

    /// Whether a number is far likelier an exception code than an offset in a module.
    pub(super) fn is_code(number: u64) -> bool {
        // The ranges are NTSTATUS's informational codes, and its warnings and errors.
        matches!(number, 0x4000_0000..0x4002_0000 | 0x8000_0000..=0xffff_ffff | DELPHI_EXCEPTION)
    }

    /// Whether a number is far likelier an exception code than an absolute address.
    pub(super) fn is_usual_code(number: u64) -> bool {
        const CPP_EXCEPTION: u64 = 0xe06d_7363;
        const CLR_EXCEPTION: u64 = 0xe043_4352;
        matches!(number, 0x4000_0015 | 0x8000_0001..=0x8000_0004 | 0xc000_0001..0xc000_1000)
            || [CPP_EXCEPTION, CLR_EXCEPTION, DELPHI_EXCEPTION].contains(&number)
    }
}

/// The name in `winnt.h`, such as `FAST_FAIL_FATAL_APP_EXIT`.
pub(crate) fn fast_fail_name(code: u32) -> Option<String> {
    let reason = minidump::CrashReason::WindowsStackBufferOverrun(code.into()).to_string();
    reason.find("FAST_FAIL_").map(|start| reason[start..].to_owned())
}

/// A failed assertion from its first word on, or the type that the C++ library says was not caught.
fn last_words(line: &str) -> Option<String> {
    const LONGEST: usize = 400;
    let thrown = pattern!(r"terminate called after throwing an instance of '(.+)'");
    let assertion = pattern!(r"(?i)\b((?:assertion (?:failed|failure)|check failed): *\S.*|assertion [`'‘].+ failed)");
    let found = thrown.captures(line).or_else(|| assertion.captures(line))?;
    Some(found[1].trim_end().chars().take(LONGEST).collect())
}

/// What one line says of an exception.
#[derive(Clone, Debug)]
pub(super) struct Mention {
    pub exception: Option<Exception>,
    /// The code is in the line, and not only a name that mostly stands for it.
    pub has_code: bool,
    pub access: Option<Access>,
    pub data_address: Option<Va>,
    /// The program stopped itself, and so took its own stack.
    pub is_deliberate: bool,
    /// Why it did.
    pub detail: Option<String>,
    /// Two mentions of one wording are about two crashes.
    pub wording: u64,
}

impl Mention {
    /// `letters` are the line's letters and digits, in lower case.
    pub fn in_line(text: &str, letters: &str, parts: &Parts<'_>, wording: u64) -> Option<Self> {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| letters.contains(phrase));
        let mut codes =
            parts.numbers.iter().filter(|found| found.label != Label::Register).map(|found| found.number.hex);
        let code = codes
            .find(|&number| Exception::is_usual_code(number))
            .filter(|_| says(&["exception", "code", "ausnahme", "violation"]));
        let named = WINDOWS_NAMES.iter().find(|(name, _)| letters.contains(name)).map(|&(_, code)| code);
        let signal = SIGNAL_NAMES.iter().find(|(name, _)| letters.contains(name));
        let exception = (code.map(|code| code as u32).or(named).map(Exception::windows))
            .or(signal.map(|(_, signal)| Exception::signal(signal)))
            .or_else(|| if says(&["sanitizer"]) { Exception::finding(text) } else { None });

        let in_finding = parts.labelled(Label::At).filter(|_| says(&["readofsize", "writeofsize"]));
        let data = parts
            .labelled(Label::Data)
            .or(in_finding)
            .filter(|number| number.has_prefix() || number.is_wide() || number.hex == 0);
        let is_about_access = exception.is_some() || data.is_some() || says(&["ofsize", "memoryaccess"]);
        let letters = letters.replace("thread", "");
        let access = [("execut", Access::Execute), ("writ", Access::Write), ("read", Access::Read)]
            .into_iter()
            .find(|(word, _)| is_about_access && letters.contains(word));
        let is_deliberate =
            says(&["assertion", "assertfail", "panicked", "checkfailed", "terminatecalled", "outofmemory"]);
        (exception.is_some() || access.is_some() || is_deliberate).then(|| Self {
            exception,
            has_code: code.is_some(),
            access: access.map(|(_, access)| access),
            data_address: data.map(|number| Va(number.hex)),
            is_deliberate,
            detail: if is_deliberate { last_words(text) } else { None },
            wording,
        })
    }

    pub fn names_exception(&self) -> bool {
        self.exception.is_some()
    }

    /// A sanitizer's finding counts too, since it comes with the address of the data as a signal does.
    pub fn names_signal(&self) -> bool {
        self.exception.as_ref().is_some_and(|exception| !exception.code.starts_with("0x"))
    }
}

/// All that the mentions say, the nearest to the fault first. `stated` is what the fault's own message says.
pub(super) fn combined(stated: Option<Exception>, mentions: &[&Mention]) -> Option<Exception> {
    let with_code = mentions.iter().filter(|mention| mention.has_code);
    let mut exception = stated.or_else(|| with_code.chain(mentions).find_map(|mention| mention.exception.clone()))?;
    exception.access = mentions.iter().find_map(|mention| mention.access);
    exception.data_address = mentions.iter().find_map(|mention| mention.data_address);
    Some(exception)
}
