//! A judge's price, or its answers, as a document.

use itertools::Itertools;

use crate::judge::summary::{Answered, Done, JudgeReport, Pending};
use crate::report::{Document, Table};
use crate::wording::{counted, dollars, grouped, listed, percent, preview, shell_word};

const MOST_ANSWERS: usize = 12;

pub fn document(report: &JudgeReport) -> Document {
    let JudgeReport { pending, done, model, .. } = report;
    let sessions = counted(report.sessions, report.unit.noun());
    let mut document = Document::new(match done {
        Done { out: Some(out), .. } => format!("Wrote {model}'s answers about {sessions} to {}.", out.display()),
        Done { requests_written: Some(written), request_files: Some(files), .. } => {
            let files = listed(&files.iter().map(|file| file.display()).collect_vec(), 5);
            format!("Wrote {} about {sessions} to {files}. Nothing was sent.", counted(*written, "request"))
        }
        _ => format!("{sessions} would take {} to {model}. Nothing was sent.", counted(pending.requests, "request")),
    });
    let cached = format!("{} had a reply already.", counted(pending.cached, "request"));
    match done.replies {
        Some(replies) => {
            let spent = done.spent_usd.map(|spent| format!(", for {} at list prices", dollars(spent)));
            document.text(format!("{} came in{}. {cached}", counted(replies, "reply"), spent.unwrap_or_default()));
        }
        None => document.text(format!("{} {cached}", price(pending, model))),
    }
    if let Some(most) = done.written_max_cost_usd.filter(|_| done.stopped_at_cap) {
        document.text(format!("Those that were written cost at most {}.", dollars(most)));
    }
    report.questions.iter().for_each(|question| answers(&mut document, question, report.sessions));
    if let Some((out, first)) = done.out.as_ref().zip(report.questions.first()) {
        let (out, column) = (shell_word(&out.to_string_lossy()), format!("label_{}", first.name));
        let text = "Judges are biased. Rate a sample in `sessift view`, and `stats --rate SQL --truth SQL` corrects a rate. To use the answers:";
        document.item(text, vec![format!("sessift stats INPUT --labels {out} --by {column}")]);
    }
    document
}

fn price(pending: &Pending, model: &str) -> String {
    let [input, output] = [pending.input_tokens, pending.max_output_tokens].map(grouped);
    let tokens = format!(
        "The {} to be asked: about {input} tokens in, and at most {output} out.",
        counted(pending.requests, "request")
    );
    match pending.cost_usd.zip(pending.max_cost_usd) {
        Some((likely, most)) => {
            format!("{tokens} At list prices that is about {}, and at most {}.", dollars(likely), dollars(most))
        }
        None => format!("{tokens} There is no price for {model}; `--prices FILE` can give one."),
    }
}

fn answers(document: &mut Document, question: &Answered, sessions: usize) {
    let row = |answer: String, count: usize| [answer, grouped(count), percent(count as u64, sessions as u64)];
    let commonest = question.answers.iter().sorted_by_key(|(_, count)| std::cmp::Reverse(**count)).collect_vec();
    let (named, others) = commonest.split_at(commonest.len().min(MOST_ANSWERS));
    let others = (!others.is_empty()).then(|| row("(others)".into(), others.iter().map(|(_, count)| **count).sum()));
    let nulls = question.nulls.iter().map(|(cause, count)| row(format!("null: {cause}"), *count));
    let rows = named.iter().map(|(answer, count)| row(preview(answer, 60), **count)).chain(others).chain(nulls);
    document.section(format!("label_{}", question.name), Table::new(["Answer", ">Count", ">Share"], rows));
    question
        .examples
        .iter()
        .for_each(|(cause, reason)| document.item(format!("{cause}, such as: {reason}"), Vec::new()));
    let Answered { quotes, quotes_dropped, shortened, split, .. } = *question;
    document.text(format!(
        "Quotes: {} found in the transcripts, {} not found and dropped. To fit the window, {} lost the middles of tool outputs, and {} split.",
        grouped(quotes),
        grouped(quotes_dropped),
        grouped(shortened),
        if split == 1 { "1 was".into() } else { format!("{} were", grouped(split)) },
    ));
}
