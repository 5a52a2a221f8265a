//! The `cargo postlink` command.

fn main() -> std::process::ExitCode {
    postlink::cargo_main()
}
