//! Chooses the frame of a crash that a person should open first: the first that is neither the
//! system's, the runtime's, nor on the user's skip list.

use super::{Answer, Role, SourceFrame};
use crate::model::system::{is_runtime_function, is_system_module};
use crate::patterns::FunctionPatterns;

/// The answers of each report, or of each address that was simply asked about.
pub(crate) fn by_report(answers: &[Answer]) -> impl Iterator<Item = &[Answer]> {
    answers.chunk_by(|_, next| !next.starts_report())
}

fn is_helper(frame: &SourceFrame, skip: &FunctionPatterns) -> bool {
    is_runtime_function(&frame.function, frame.file.as_deref()) || skip.matches(without_parameters(&frame.function))
}

/// A map has `f(int)` where a PDB has `f`.
pub(super) fn without_parameters(function: &str) -> &str {
    let mut depth = 0;
    let signature = function.strip_suffix(" const").unwrap_or(function);
    for (at, c) in signature.char_indices().rev() {
        depth += i32::from(c == ')') - i32::from(c == '(');
        if depth == 0 {
            let name = &signature[..at];
            return if c == '(' && !name.is_empty() && !name.ends_with("operator") { name } else { function };
        }
    }
    function
}

/// The place of the answer in `stack`, and that of the function in the answer's frames.
fn own_frame(stack: &[Answer], skip: &FunctionPatterns) -> Option<(usize, usize)> {
    let own = || stack.iter().enumerate().filter(|(_, answer)| answer.is_own);
    let first_unskipped = own().find_map(|(at, answer)| match &answer.frames[..] {
        // Nothing shows that it is a helper, so its caller must not take the blame.
        [] => Some((at, 0)),
        frames => Some((at, frames.iter().position(|frame| !is_helper(frame, skip))?)),
    });
    first_unskipped.or_else(|| own().next().map(|(at, _)| (at, 0)))
}

/// The stack runs out in whichever function it happens to. The one to open is in the cycle, and
/// the first by name is the same in every report.
fn in_cycle(stack: &[Answer], skip: &FunctionPatterns) -> Option<(usize, usize)> {
    let cycle = super::recursion::cycles(stack).into_iter().max_by_key(|cycle| cycle.frames * cycle.times)?;
    let mut functions = Vec::new();
    for (at, answer) in
        stack.iter().enumerate().skip(cycle.start).take(cycle.frames).filter(|(_, answer)| answer.is_own)
    {
        let frames = answer.frames.iter().enumerate().filter(|(_, frame)| !is_helper(frame, skip));
        functions.extend(frames.map(|(depth, frame)| (&frame.function, at, depth)));
    }
    functions.into_iter().min().map(|(_, at, depth)| (at, depth))
}

/// A handler of SIGABRT or of `terminate` runs on top of the code that gave up, and may take the report there.
fn below_handler(stack: &[Answer], skip: &FunctionPatterns) -> Option<(usize, usize)> {
    let calls_handlers =
        |frame: &SourceFrame| ["raise", "abort", "terminate"].contains(&without_parameters(&frame.function));
    let start = stack.iter().position(|answer| !answer.is_guess() && answer.frames.iter().any(calls_handlers))?;
    let (at, depth) = own_frame(&stack[start..], skip)?;
    Some((start + at, depth))
}

/// In a hang, which has no fault, the first thread that runs the user's code is blamed.
fn choose(report: &[Answer], skip: &FunctionPatterns) -> (usize, usize) {
    let first_stack = &report[..report.iter().take_while(|answer| answer.stack == 0).count()];
    let searched = if report[0].role == Role::Fault { first_stack } else { report };
    let by_exception = match &report[0].exception {
        Some(exception) if exception.is_stack_overflow() => in_cycle(first_stack, skip),
        Some(exception) if exception.may_be_deliberate() => below_handler(first_stack, skip),
        _ => None,
    };
    let outside_system =
        || first_stack.iter().position(|answer| answer.module.as_deref().is_some_and(|name| !is_system_module(name)));
    by_exception.or_else(|| own_frame(searched, skip)).unwrap_or_else(|| (outside_system().unwrap_or(0), 0))
}

/// Marks one frame of each report.
pub(super) fn mark(answers: &mut [Answer], skip: &FunctionPatterns) {
    for report in answers.chunk_by_mut(|_, next| !next.starts_report()).filter(|report| report[0].role != Role::Address)
    {
        let (at, depth) = choose(report, skip);
        (report[at].blamed, report[at].blamed_depth) = (true, depth);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::crash::Exception;

    fn blamed(stack: &str, code: u32, skip: &[&str]) -> String {
        let mut answers = Answer::sample_stack(stack);
        answers[0].exception = Some(Exception::windows(code));
        let skip: Vec<String> = skip.iter().map(ToString::to_string).collect();
        mark(&mut answers, &FunctionPatterns::new(&skip).unwrap());
        let blamed: Vec<&Answer> = answers.iter().filter(|answer| answer.blamed).collect();
        assert_eq!(blamed.len(), 1);
        blamed[0].blamed_frame().map_or(blamed[0].module.clone().unwrap(), |frame| frame.function.clone())
    }

    #[test]
    fn the_first_frame_of_the_users_own_is_blamed() {
        for (stack, skip, expected) in [
            ("own!f own!g", &[][..], "f"),
            ("kernelbase! vendor! own!f own!g", &[], "f"),
            ("own!abort own!_invalid_parameter own!f", &[], "f"),
            ("own!std::vector<int>::at/f own!g", &[], "f"),
            ("own!Check::Fail(int) own!my_alloc/f own!g", &["check::*", "my_alloc"], "f"),
            ("ntdll! own! own!g", &[], "own"),
            ("ntdll! vendor! kernel32!", &[], "vendor"),
            ("ntdll! kernel32!", &[], "ntdll"),
            ("ntdll! own!abort", &[], "abort"),
        ] {
            assert_eq!(blamed(stack, 0xc000_0005, skip), expected, "{stack}");
        }
    }

    #[test]
    fn an_abort_is_not_blamed_on_its_handler_and_a_fault_there_is() {
        let stack = "own!on_abort ucrtbase!raise ucrtbase!_wassert own!scale own!main";
        assert_eq!([0x4000_0015, 0xc000_0005].map(|code| blamed(stack, code, &[])), ["scale", "on_abort"]);
    }

    #[test]
    fn an_overflow_is_blamed_on_one_function_of_its_cycle() {
        for top in ["own!leaf own!term ", "", "own!term "] {
            let stack = format!("{top}{}own!main", "own!list own!term ".repeat(9));
            assert_eq!(blamed(&stack, 0xc000_00fd, &[]), "list");
        }
    }

    #[test]
    fn parameters_are_no_part_of_a_name() {
        for (function, name) in
            [("f(void (*)(int))", "f"), ("A::g(int) const", "A::g"), ("A::operator()", "A::operator()"), ("f", "f")]
        {
            assert_eq!(without_parameters(function), name);
        }
    }
}
