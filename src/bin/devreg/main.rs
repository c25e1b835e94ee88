//! The `devreg` command.

mod backup;
mod cache;
mod doctor;
mod duplicates;
mod extract;
mod failure;
mod input;
mod inspect;
mod key_layout;
mod members;
mod merge;
mod output;
mod signals;
mod terminal;
mod verify;

use std::io::{BufWriter, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::failure::Failure;

/// Looks inside stored cubin registries, and looks after devreg's kernel cache.
///
/// A FILE is a registry blob, as TensorRT-LLM or devreg serializes it; inspect and verify also take a
/// bare image. "-" is standard input.
#[derive(Parser)]
#[command(
    name = "devreg",
    version,
    after_help = "Exit status: 0 if all is well, 1 for bad data or a failed read or write, 2 for bad usage."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Inspect(inspect::Inspect),
    Verify(verify::Verify),
    Merge(merge::Merge),
    Extract(extract::Extract),
    Cache(cache::Cache),
    /// Show which driver, GPUs, NVRTC and cache devreg finds, and what to do about any that it does not
    Doctor,
}

fn main() -> ExitCode {
    signals::ignore_file_size_signal();
    let out = &mut BufWriter::new(std::io::stdout().lock());
    let outcome = match Arguments::parse().command {
        Command::Inspect(inspect) => inspect.run(out),
        Command::Verify(verify) => verify.run(out),
        Command::Merge(merge) => merge.run(out),
        Command::Extract(extract) => extract.run(out),
        Command::Cache(cache) => cache.run(out),
        Command::Doctor => doctor::run(out),
    };
    let flushed = out.flush().map_err(Failure::from);
    let (status, message) = match outcome.and(flushed) {
        Ok(()) | Err(Failure::ClosedPipe) => return ExitCode::SUCCESS,
        Err(Failure::Data(message)) => (1, message),
        Err(Failure::Usage(message)) => (2, message),
    };
    terminal::tell(message);
    ExitCode::from(status)
}
