//! Arguments, progress and exit codes. This is the only place that prints.

mod bases;
mod cargo;
mod console;
mod context;
mod diff;
mod error;
mod explain;
mod feed;
mod fetching;
mod gdb;
mod init;
mod inputs;
mod list;
mod page;
mod quoting;
mod request;
mod resolve;
#[cfg(feature = "serve")]
mod serve;
mod signals;
mod source;
mod step;
mod store;
mod store_compact;
mod store_copy;
mod store_label;
mod symbols;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::model::error::Result;
use console::Console;
use context::{Context, Global};
use error::CommandError;

/// The step after the linker: checks link settings, rebases DLLs, archives symbols and resolves crashes
#[derive(Parser)]
#[command(
    name = "postlink",
    version,
    after_help = "Exit codes: 0 all is well, 1 the answer is no, 2 the job could not be done."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// The whole step: rebase (with --rebase), check, archive
    Run(step::Run),
    /// Check link settings and base collisions; writes nothing
    Check(step::Check),
    /// Draw the address space, and propose bases
    Bases(bases::Bases),
    /// Move DLLs to their planned bases, in place
    Rebase(step::Rebase),
    /// Put one symbol database per build into the store
    Archive(step::Archive),
    /// Turn an address, a crash report or a minidump into function, file and line
    Resolve(resolve::Resolve),
    /// Show what changed between two releases, folders, packages or binaries
    Diff(diff::Diff),
    /// Serve the store: a page, an API, and symbols for debuggers
    #[cfg(feature = "serve")]
    Serve(serve::Serve),
    /// Look after the symbol store
    #[command(subcommand)]
    Store(store::Store),
    /// Print gdb commands that load shared libraries' symbols at the right addresses
    Gdb(gdb::Gdb),
    /// Write the file for the linker's /SOURCELINK, by which debuggers fetch the source
    SourceLink(source::SourceLink),
    /// Write the settings and the build hook for the project in this folder
    Init(init::Init),
    /// Say why a rule exists, and how to meet it
    Explain(explain::Explain),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn dispatch(Arguments { command, global }: Arguments, console: &Console) -> Result<()> {
    let context = || Context::new(&global, console, global.settings_here()?);
    match command {
        Command::Run(command) => command.run(&context()?),
        Command::Check(command) => command.run(&context()?),
        Command::Bases(command) => command.run(&context()?),
        Command::Rebase(command) => command.run(&context()?),
        Command::Archive(command) => command.run(&context()?),
        Command::Resolve(command) => command.run(&context()?),
        #[cfg(feature = "serve")]
        Command::Serve(command) => {
            let mut settings = global.settings_here()?;
            settings.lifetime = crate::storage::Lifetime::Server;
            command.run(&Context::new(&global, console, settings)?)
        }
        Command::Diff(command) => command.run(&context()?),
        Command::Store(command) => command.run(&context()?),
        Command::Gdb(command) => command.run(&context()?),
        Command::SourceLink(command) => command.run(&context()?),
        Command::Init(command) => command.run(console),
        Command::Explain(command) => command.run(console),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "postlink", &mut script);
            console.raw(&script);
            Ok(())
        }
    }
}

/// Runs a command, and turns all that it reported into the exit code.
fn execute(global: &Global, command: impl FnOnce(&Console) -> Result<()>) -> ExitCode {
    let console = Console::new(global);
    signals::install();
    let run = || {
        if let Some(jobs) = global.jobs {
            rayon::ThreadPoolBuilder::new()
                .num_threads(jobs.into())
                .build_global()
                .map_err(CommandError::CannotStartThreads)?;
        }
        command(&console)
    };
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)) {
        Ok(Ok(())) => {}
        Ok(Err(error)) => console.error(error),
        Err(_) => console.error(format_args!(
            "a fault in postlink stopped the command; please report it with the inputs ({})",
            signals::last_panic()
        )),
    }
    console.exit_code()
}

/// Runs the `postlink` command with the process's arguments.
pub fn main() -> ExitCode {
    // This is how the `cargo-postlink` program hands over.
    if std::env::args_os().nth(1).is_some_and(|first| first == "cargo") {
        return cargo::main(std::env::args_os().skip(2).collect());
    }
    match quoting::mend(std::env::args_os().collect(), Arguments::command).and_then(Arguments::try_parse_from) {
        Ok(arguments) => execute(&arguments.global.clone(), |console| dispatch(arguments, console)),
        Err(error) => console::exit_with_usage(&error),
    }
}

/// Runs the `cargo postlink` command with the process's arguments.
pub fn cargo_main() -> ExitCode {
    cargo::main(std::env::args_os().skip(1).collect())
}

#[cfg(test)]
#[test]
fn the_arguments_are_consistent() {
    Arguments::command().debug_assert();
}
