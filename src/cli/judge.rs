//! `sessift judge`.

use std::io::Write;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::ArgGroup;
use sessift::{Asking, Endpoint, Error, Format, JudgeOptions, Question, Result};

use super::options::{Scope, one_of};
use super::output::Output;
use super::{Status, console};

/// Ask a model about the sessions that pass, and write its answers as a file that --labels reads
#[derive(clap::Args)]
#[command(group = ArgGroup::new("asking").required(true).multiple(true).args(["endpoint", "write_requests", "read_answers", "dry_run"]))]
#[command(after_help = "\
Only with --endpoint does anything leave the machine: the transcripts, with credentials masked, go to that server.
Its key is SESSIFT_API_KEY, or OPENAI_API_KEY for OpenAI, OPENAI_BASE_URL and loopback.
Replies are kept in FILE.replies, so the same command goes on where it stopped, and nothing is paid for twice.

Examples:
  sessift judge jobs/ --rubric reward-hacking --model gpt-5-mini --out judged.jsonl --dry-run
  sessift judge jobs/ --where success --question 'gave_up=Did it give up?' --model qwen3 --out judged.jsonl \\
      --endpoint http://localhost:8080/v1 --context-tokens 32000
  sessift judge jobs/ --rubric mine.toml --model gpt-5-mini --out judged.jsonl --write-requests batch.jsonl")]
pub struct Args {
    /// A yes-or-no question, whose answers become label_NAME (repeatable)
    #[arg(long = "question", value_name = "NAME=TEXT")]
    questions: Vec<String>,
    /// A TOML file of questions, or reward-hacking, false-success, failure-cause, user-correction or kind-of-work (repeatable)
    #[arg(long = "rubric", value_name = "NAME-OR-FILE")]
    rubrics: Vec<String>,
    /// The model, as its server calls it
    #[arg(long, value_name = "NAME")]
    model: String,
    /// The JSONL file of answers. One that is there is brought up to date
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Send the transcripts to this OpenAI-compatible server, such as http://localhost:8080/v1
    #[arg(long, value_name = "URL", conflicts_with_all = ["write_requests", "read_answers"])]
    endpoint: Option<String>,
    /// Write the requests as an OpenAI batch file, and send nothing
    #[arg(long, value_name = "FILE", conflicts_with = "read_answers")]
    write_requests: Option<PathBuf>,
    /// Read the output of such a batch, with the same inputs and flags (repeatable)
    #[arg(long, value_name = "FILE")]
    read_answers: Vec<PathBuf>,
    /// Only give the requests, their tokens and their cost
    #[arg(long)]
    dry_run: bool,
    /// Spend at most this in this run, and exit with 3 if that leaves some unasked
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Ask about N of those that pass, at random
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// The model's window. A longer session is shortened, and then split [default: 128000]
    #[arg(long, value_name = "N")]
    context_tokens: Option<NonZeroU64>,
    /// The most tokens of a reply, with its reasoning [default: 4096, or a quarter of a smaller window]
    #[arg(long, value_name = "N")]
    answer_tokens: Option<NonZeroU64>,
    /// The requests in flight at one time [default: 4]
    #[arg(long, value_name = "N")]
    concurrency: Option<usize>,
    /// Ask again where a stored reply gave no answer
    #[arg(long)]
    retry_null: bool,
    /// Show the judge the agent's private reasoning too
    #[arg(long, help_heading = "Privacy")]
    reasoning: bool,
    /// Replace names, email addresses and public IP addresses with stand-ins
    #[arg(long, help_heading = "Privacy")]
    anonymize: bool,
    #[arg(long, default_value = "table", value_parser = one_of(&[Format::Table, Format::Json, Format::Markdown]))]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

impl Args {
    fn questions(&self) -> Result<Vec<Question>> {
        let mut questions = Vec::new();
        for rubric in &self.rubrics {
            questions.extend(Question::from_rubric(rubric)?);
        }
        for question in &self.questions {
            let has_no_name =
                || Error::usage(format!("--question `{question}` has no name")).with_hint("write NAME=TEXT");
            let (name, text) = question.split_once('=').ok_or_else(has_no_name)?;
            questions.push(Question::yes_or_no(name, text)?);
        }
        Ok(questions)
    }

    fn options(&self) -> Result<JudgeOptions> {
        let mut options = JudgeOptions::new(&self.model, self.questions()?, &self.out);
        options.asking = match (&self.endpoint, &self.write_requests) {
            _ if self.dry_run => Asking::DryRun,
            (Some(url), _) => Asking::Endpoint(Endpoint::new(url)?),
            (_, Some(path)) => Asking::WriteRequests(path.clone()),
            _ => Asking::ReadAnswers(self.read_answers.clone()),
        };
        options.sample = self.sample.map(NonZeroUsize::get);
        options.max_cost = self.max_cost;
        options.context_tokens = self.context_tokens.map_or(options.context_tokens, NonZeroU64::get);
        options.answer_tokens = self.answer_tokens.map(NonZeroU64::get);
        options.concurrency = self.concurrency.unwrap_or(options.concurrency);
        (options.retry_null, options.reasoning, options.anonymize) = (self.retry_null, self.reasoning, self.anonymize);
        options.check().map(|()| options)
    }
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let options = args.options()?;
    let (filter, corpus) = args.scope.open(&options)?;
    if let Asking::Endpoint(endpoint) = &options.asking {
        console::note(format!("sending transcripts to {}", endpoint.host()));
    }
    let report = corpus.select(&args.scope.selection())?.ask(&filter, &options)?;
    out.report(&report, args.format)?;
    out.flush()?;
    if report.done.stopped_at_cap {
        let first = if args.write_requests.is_some() { "after --read-answers for this batch, " } else { "" };
        console::gate_not_met(&format!(
            "--max-cost left some unasked; {first}the same command goes on, and may spend as much again"
        ));
        return Ok(Status::GateNotMet);
    }
    match report.failed_requests() {
        0 => Ok(Status::Done),
        failed => Err(Error::input(format!("{failed} of the answers are null because their requests failed"))
            .with_hint("the same command, or --write-requests, asks only for those again")),
    }
}
