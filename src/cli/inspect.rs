//! `sessift inspect`.

use std::io::Write;

use clap::builder::PossibleValuesParser;
use sessift::{Area, Format, InspectOptions, Needs, Result, Selection, Unit, check_names};

use super::options::{Inputs, Select, any_of, one_of};
use super::output::{DOCUMENTS, Output};
use super::{Status, console};

const ANY: &str = "any";

/// Find what went wrong in each session: faults of the harness, and of the agents' process
#[derive(clap::Args)]
#[command(after_help = "\
--session and --latest select a root session with its whole family.

Examples:
  sessift inspect --latest 1
  sessift inspect --source claude-code --since 2026-01-01 --focus process
  sessift inspect captures/ --check validation_failed --fail-on any
  sessift inspect capture/ --format html > findings.html")]
pub struct Args {
    /// Run only the checks of one area
    #[arg(long, value_parser = any_of::<Area>(), value_name = "AREA")]
    focus: Option<Area>,
    /// Run only this check; repeat it, or use commas, for more
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(check_names()))]
    check: Vec<String>,
    /// Exit with 3 if this check, or `any`, finds something
    #[arg(long, value_name = "NAME|any", value_delimiter = ',', hide_possible_values = true,
          value_parser = PossibleValuesParser::new([check_names(), vec![ANY]].concat()))]
    fail_on: Vec<String>,
    /// Show every session and every finding, not only the worst
    #[arg(long)]
    all: bool,
    #[arg(long, default_value = "table", value_parser = one_of(DOCUMENTS))]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    select: Select,
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let mut options = InspectOptions::default();
    (options.focus, options.checks) = (args.focus, args.check);
    // A gate on a check that does not run could never close.
    args.fail_on.iter().filter(|name| *name != ANY).try_for_each(|name| options.require(name))?;
    let mut selection = args.select.narrow(Selection::default());
    selection.unit = Unit::Family;
    let mut inspection =
        args.inputs.read(Needs::from(&options).and(&selection))?.select(&selection)?.inspect(&options)?;
    inspection.show_all = args.all;
    if let Some(rows) = inspection.rows_after_cutoff {
        let noun = if rows == 1 { "row" } else { "rows" };
        console::note(format!("looked at the store again: {rows} transcript {noun} came after the cutoff"));
    }
    out.report(&inspection, args.format)?;
    out.flush()?;

    let mut status = Status::Done;
    for name in &args.fail_on {
        if let Some(found) = inspection.fired((name != ANY).then_some(name)) {
            console::gate_not_met(&format!("--fail-on {name}: {found}"));
            status = Status::GateNotMet;
        }
    }
    Ok(status)
}
