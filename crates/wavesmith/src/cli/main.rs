//! The `wavesmith` command. All printing and all writing of files happens in this binary.

mod check;
mod convert;
mod debug;
mod engine;
mod exec;
mod extract;
mod failure;
mod finalize;
mod info;
mod input;
mod interrupt;
mod mc;
mod output;
mod profile;
mod report;
mod run;
mod sarif;
mod staging;
mod trace;
mod waves;

use std::path::Path;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use wavesmith_isa::Processor;

/// Assemble, disassemble, compile, run and check AMD GPU kernels on any CPU.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  wavesmith as kernel.s --mcpu gfx942 -o kernel.hsaco
  wavesmith check kernel.hsaco
  wavesmith run kernel.hsaco --grid 4 --block 256 --arg in:x.npy --arg out:y.npy:f32:1024
  wavesmith exec --check -- ./hip_tests

Exit status:
  0  success
  1  the input is wrong, the kernel faulted, a result differs or a check found a defect
  2  the command line is wrong
  3  a step or time limit ended the run";

const COMPLETION_EXAMPLES: &str = "\
Examples:
  wavesmith completions bash > ~/.local/share/bash-completion/completions/wavesmith
  wavesmith completions zsh > ~/.zfunc/_wavesmith
  wavesmith completions fish > ~/.config/fish/completions/wavesmith.fish";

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
    /// Step through a kernel, and look at its lanes, LDS and memory
    Debug(Box<debug::Debug>),
    /// Find missing waits, hazards and overdrawn resources without running
    Check(check::Check),
    /// Run an unmodified HIP or HSA program on the emulated GPU
    Exec(exec::Exec),
    /// Stand in for llvm-mc, with its flags and its output
    #[command(disable_help_flag = true, override_help = mc::USAGE)]
    Mc {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        words: Vec<String>,
    },
    /// Print a script that completes this command in a shell
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions { shell: Shell },
}

fn completions(shell: Shell) -> failure::Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offer_targets(Cli::command()), "wavesmith", &mut script);
    output::print(&script)
}

/// `--mcpu` takes more than these, so only the shell hears of them.
fn offer_targets(command: clap::Command) -> clap::Command {
    let names = || PossibleValuesParser::new(Processor::all().map(Processor::name));
    command.mut_subcommands(|command| {
        command.mut_args(|flag| if flag.get_id() == "mcpu" { flag.value_parser(names()) } else { flag })
    })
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
        Command::Debug(command) => command.execute(),
        Command::Check(command) => command.execute(),
        Command::Exec(command) => command.execute(),
        Command::Mc { words } => mc::execute(&words),
        Command::Completions { shell } => completions(shell),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_help_has_examples_that_parse() {
        let cli = Cli::command();
        for command in cli.get_subcommands().chain([&cli]) {
            let help = command.clone().render_long_help().to_string().replace("\\\n", "");
            let (_, examples) = help.split_once("Example").unwrap_or_else(|| panic!("no examples in\n{help}"));
            let examples = examples.split(['\n', '&', '>', '|']).filter(|it| it.trim().starts_with("wavesmith "));
            assert_ne!(examples.clone().count(), 0, "{help}");
            for example in examples {
                Cli::try_parse_from(example.split_whitespace()).unwrap_or_else(|why| panic!("{example}: {why}"));
            }
        }
    }
}
