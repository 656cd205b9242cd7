//! `sessift show`.

use sessift::{Error, ErrorKind, Format, Needs, Result};

use super::options::{Inputs, one_of};
use super::output::{DOCUMENTS, Output};

/// Show every prompt, reply, call and result of a session and its workers; or their mail, or one record
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sessift show fix-login
  sessift show fix-login --full --format html > session.html
  sessift show fix-login --mail
  sessift show fix-login --seq 12
  sessift show fix-login --artifact sha256:9f86d0 > output.txt")]
pub struct Args {
    /// An id, a unique prefix of one, or a name
    session: String,
    /// Clip no text. JSON is never clipped
    #[arg(long, conflicts_with_all = ["mail", "seq", "artifact"])]
    full: bool,
    /// Show the mail between the family's sessions
    #[arg(long, conflicts_with_all = ["seq", "artifact"])]
    mail: bool,
    /// Print this record of the named session whole, as JSON
    #[arg(long, value_name = "N", conflicts_with = "artifact")]
    seq: Option<i64>,
    /// Write the verified bytes of this Polly artifact: its id, or a unique prefix
    #[arg(long, value_name = "ID")]
    artifact: Option<String>,
    /// Include the model's private reasoning
    #[arg(long)]
    reasoning: bool,
    #[arg(long, default_value = "table", value_parser = one_of(DOCUMENTS))]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    if args.artifact.is_some() && out.is_terminal {
        return Err(Error::new(ErrorKind::Usage, "an artifact's bytes are not written to a terminal")
            .with_hint("redirect them to a file, or pipe them to a pager"));
    }
    let corpus = args.inputs.read(Needs::family(&args.session))?;
    let family = corpus.family(&args.session)?;
    match (args.artifact, args.seq) {
        (Some(artifact), _) => family.write_artifact(&artifact, out),
        (_, Some(seq)) => out.report(&family.record(seq, args.reasoning)?, Format::Json),
        _ if args.mail => out.report(&family.mail()?, args.format),
        _ => {
            let mut timeline = family.timeline(args.reasoning)?;
            timeline.is_full = args.full;
            out.report(&timeline, args.format)
        }
    }
}
