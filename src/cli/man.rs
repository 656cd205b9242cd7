//! `sessift man`.

use std::path::PathBuf;

use clap::Command;
use sessift::{Error, ErrorKind, Result};

use super::output::Output;

/// Print the manual page, or write one for every command
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sessift man audit | man -l -
  sessift man --out ~/.local/share/man/man1")]
pub struct Args {
    /// The command whose page to print [default: the overview]
    #[arg(value_name = "COMMAND", conflicts_with = "out")]
    topic: Option<String>,
    /// Write every page into this folder
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, program: Command, out: &mut Output) -> Result<()> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    if let Some(folder) = args.out {
        let written = std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(program, &folder));
        return written.map_err(|error| {
            Error::new(ErrorKind::Io(error.kind()), format!("cannot write to {}: {error}", folder.display()))
                .with_source(error)
        });
    }
    let page = match &args.topic {
        None => &program,
        Some(name) => program.find_subcommand(name).ok_or_else(|| {
            Error::new(ErrorKind::Usage, format!("unknown command `{name}`")).with_hint("`sessift --help` lists them")
        })?,
    };
    Ok(clap_mangen::Man::new(page.clone()).render(out)?)
}
