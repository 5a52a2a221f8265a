//! The `postlink` command.

fn main() -> std::process::ExitCode {
    postlink::main()
}
