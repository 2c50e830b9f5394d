//! The `wavesmith` command. All printing and all writing of files happens in this binary.

mod check;
mod convert;
mod exec;
mod extract;
mod failure;
mod finalize;
mod info;
mod input;
mod mc;
mod output;
mod report;
mod run;
mod sarif;
mod staging;

use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Assemble, disassemble, compile, run and check AMD GPU kernels on any CPU.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 success; 1 the input is wrong, the kernel faulted or a result differs; \
                           2 the command line is wrong; 3 a step or time limit ended the run.";

#[derive(Subcommand)]
enum Command {
    /// Assemble a source into a code object
    As(convert::Assemble),
    /// Write a code object as source that assembles again, or BRIG as HSAIL
    Dis(convert::Disassemble),
    /// Compile HSAIL or BRIG into a code object
    Finalize(finalize::Finalize),
    /// Show a code object's target, kernels, arguments and resources
    Info(info::Info),
    /// Write out the code objects inside a host binary, an archive or an offload bundle
    Extract(extract::Extract),
    /// Run a kernel on the CPU
    Run(Box<run::Run>),
    /// Find missing waits, hazards and overdrawn resources without running
    Check(check::Check),
    /// Run an unmodified HIP or HSA program on the emulated GPU
    Exec(exec::Exec),
    /// Stand in for llvm-mc, with its flags and its output
    #[command(disable_help_flag = true)]
    Mc {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        words: Vec<String>,
    },
}

fn main() -> ExitCode {
    let invoked_as = std::env::args_os().next().unwrap_or_default();
    let is_stand_in =
        Path::new(&invoked_as).file_name().is_some_and(|name| name.to_string_lossy().starts_with("llvm-mc"));
    let command = match is_stand_in {
        true => Command::Mc { words: std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect() },
        false => Cli::parse().command,
    };
    let outcome = match command {
        Command::As(command) => command.execute(),
        Command::Dis(command) => command.execute(),
        Command::Finalize(command) => command.execute(),
        Command::Info(command) => command.execute(),
        Command::Extract(command) => command.execute(),
        Command::Run(command) => command.execute(),
        Command::Check(command) => command.execute(),
        Command::Exec(command) => command.execute(),
        Command::Mc { words } => mc::execute(&words),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
