//! The command line. Each command has a file that parses, calls the public library, and prints.

#![allow(clippy::field_reassign_with_default, reason = "outside the library, its options can be built in no other way")]

mod audit;
mod capture;
mod columns;
mod compare;
mod console;
mod contrast;
mod dataset;
mod explain;
mod export;
mod filter;
mod flag_errors;
mod forget;
mod inspect;
mod judge;
mod man;
mod misplaced;
mod options;
mod output;
mod profile;
mod progress;
mod query;
mod search;
mod sessions;
mod show;
mod sql;
mod stats;
mod sweep;
mod tasks;
mod ties;
mod verify;
mod view;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use sessift::{Error, ErrorKind, Result};

use console::{MessageFormat, Settings};
use output::Output;

/// Columnar analytics over many AI-agent sessions: audit a filter, explain each verdict, feed an eval.
///
/// Reads the transcripts of coding agents such as Claude Code and Codex, the runs of benchmarks such as Harbor and
/// Inspect, chat data sets, traces, and its own Parquet archives. `--source` lists every format.
/// Nothing leaves the machine, except that `judge --endpoint URL` sends transcripts to that server.
#[derive(Parser)]
#[command(
    name = "sessift",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  sessift view captures/                     Read them, and tune a filter, in a browser
  sessift audit captures/                    Where did the filter's sessions go?
  sessift explain ses_4aa1 captures/         Why was this one dropped?
  sessift stats jobs/ --by run               How did each run score?
  sessift export captures/ --out archive/    Keep them as Parquet
  sessift inspect --source codex --latest 1  What went wrong in the last session?

Exit codes: 0 done, 1 failed, 2 usage, 3 a gate (--fail-under, --fail-on, --strict, --max-cost) was not met."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print only results and errors: no progress, notes or warnings
    #[arg(long, short, global = true, help_heading = "Options")]
    quiet: bool,
    /// Do not mask credentials in results, messages and datasets; HTML always masks them
    #[arg(long, global = true, help_heading = "Options")]
    no_redact: bool,
    /// Print errors, warnings and notes as text, or as one JSON object a line
    #[arg(long, global = true, help_heading = "Options", hide_short_help = true)]
    #[arg(value_name = "FORMAT", value_enum, default_value_t)]
    message_format: MessageFormat,
}

#[derive(Subcommand)]
enum Command {
    View(view::Args),
    Audit(audit::Args),
    Filter(filter::Args),
    Sessions(sessions::Args),
    Explain(explain::Args),
    Sweep(sweep::Args),
    Compare(compare::Args),
    Stats(stats::Args),
    Contrast(contrast::Args),
    Tasks(tasks::Args),
    Search(search::Args),
    Columns(columns::Args),
    Profiles(profile::Args),
    Query(query::Args),
    Inspect(inspect::Args),
    Show(show::Args),
    Judge(judge::Args),
    Capture(capture::Args),
    Export(export::Args),
    Verify(verify::Args),
    Forget(forget::Args),
    Dataset(dataset::Args),
    Sql(sql::Args),
    Ties(ties::Args),
    /// Print a shell's completion script
    #[command(after_help = "Examples:\n  source <(sessift completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    Man(man::Args),
}

/// How a command that did its work ended.
enum Status {
    Done,
    /// It has already said why.
    Failed,
    GateNotMet,
}

/// Runs the `sessift` command with this process's arguments.
pub fn run() -> ExitCode {
    let (mut program, words) = (Cli::command(), Vec::from_iter(std::env::args_os().skip(1)));
    let parsed = program.try_get_matches_from_mut(std::env::args_os());
    let parsed = parsed.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (Cli { command, quiet, no_redact, message_format }, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return refuse(error, misplaced::before_command(&program, &words)),
    };
    sessift::silence_caught_panics();
    // Whatever is printed is masked, and the patterns for that can be compiled while the inputs are opened.
    rayon::spawn(|| drop(sessift::masked("")));
    let mut out = Output::new(!no_redact);
    console::set_up(Settings { format: message_format, is_quiet: quiet, shows_credentials: no_redact });
    if !quiet && message_format == MessageFormat::Text {
        progress::start();
    }
    let ending = dispatch(command, &mut out);
    progress::finish();
    match ending.and_then(|status| Ok(out.flush().map(|()| status)?)) {
        Ok(Status::Done) => ExitCode::SUCCESS,
        Ok(Status::Failed) => ExitCode::FAILURE,
        Ok(Status::GateNotMet) => ExitCode::from(3),
        Err(error) => {
            fail(&misplaced::before_argument(&program, &matches, &words).into_iter().fold(error, Error::with_hint))
        }
    }
}

/// Reports a command line that cannot be parsed, or prints the help that it asks for.
fn refuse(error: clap::Error, hint: Option<String>) -> ExitCode {
    let is_json = flag_errors::are_wanted_as_json();
    if !error.use_stderr() || !is_json && hint.is_none() {
        error.exit();
    }
    let format = if is_json { MessageFormat::Json } else { MessageFormat::Text };
    console::set_up(Settings { format, ..Settings::default() });
    fail(&hint.into_iter().fold(flag_errors::convert(error), Error::with_hint))
}

fn fail(error: &Error) -> ExitCode {
    if error.kind() == ErrorKind::Io(std::io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    console::error("error", error);
    ExitCode::from(if error.kind() == ErrorKind::Usage { 2 } else { 1 })
}

fn dispatch(command: Command, out: &mut Output) -> Result<Status> {
    match command {
        Command::Audit(args) => return audit::run(args, out),
        Command::Capture(args) => return capture::run(args, out),
        Command::Contrast(args) => return contrast::run(args, out),
        Command::Inspect(args) => return inspect::run(args, out),
        Command::Judge(args) => return judge::run(args, out),
        Command::Verify(args) => return verify::run(args, out),
        Command::View(args) => view::run(args, out),
        Command::Filter(args) => filter::run(args, out),
        Command::Sessions(args) => sessions::run(args, out),
        Command::Explain(args) => explain::run(args, out),
        Command::Sweep(args) => sweep::run(args, out),
        Command::Compare(args) => compare::run(args, out),
        Command::Stats(args) => stats::run(args, out),
        Command::Tasks(args) => tasks::run(args, out),
        Command::Search(args) => search::run(args, out),
        Command::Columns(args) => columns::run(args, out),
        Command::Profiles(args) => profile::run(args, out),
        Command::Query(args) => query::run(args, out),
        Command::Show(args) => show::run(args, out),
        Command::Export(args) => export::run(args, out),
        Command::Forget(args) => forget::run(args, out),
        Command::Dataset(args) => dataset::run(args, out),
        Command::Sql(args) => sql::run(args, out),
        Command::Ties(args) => ties::run(args, out),
        Command::Man(args) => man::run(args, Cli::command(), out),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sessift", &mut script);
            Ok(out.write_all(&script)?)
        }
    }
    .map(|()| Status::Done)
}
