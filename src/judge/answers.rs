//! A session's answer to a question, and the JSONL file of those, which `--labels` reads.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};

use super::options::JudgeOptions;
use super::question::Question;
use super::reply::NoAnswer;
use super::request::Request;
use super::store::Store;
use super::transcript::Transcript;
use crate::analysis::filter::judgements::{Quote, RUBRIC, SUFFIXES};
use crate::analysis::{Row, SessionKey};
use crate::error::{AtPath, Error, ErrorCode, Result};
use crate::files::{folder_of, replace_file};
use crate::masking::credentials;
use crate::source::exact_text;

pub struct Answer {
    pub value: Result<Value, NoAnswer>,
    reason: String,
    model: String,
    pub quotes: Vec<Quote>,
    /// The quotes that are not in the transcript.
    pub quotes_dropped: usize,
    pub seen: f64,
    pub parts: usize,
}

impl Answer {
    pub fn new(transcript: &Transcript, question: &Question, store: &Store, options: &JudgeOptions) -> Result<Self> {
        let (requests, seen) = Request::all_for(transcript, question, options)?;
        let replies = requests.iter().map(|request| store.reply_to(request, question)).collect_vec();
        let findings = replies.iter().zip(&requests).map(|(reply, request)| reply.clone()?.finding(request, question));
        let model = replies.iter().flatten().find_map(|reply| reply.model.clone()).unwrap_or(options.model.clone());
        let (value, reason, quotes) = match question.join.join(&findings.collect_vec()) {
            Ok((part, it)) => {
                let quotes = it.quotes.iter().map(|quote| transcript.find(quote, requests[part].first_step));
                (Ok(it.answer), it.reason, quotes.collect_vec())
            }
            Err(why) => (Err(why.clone()), why.to_string(), Vec::new()),
        };
        let quotes_dropped = quotes.iter().filter(|quote| quote.is_none()).count();
        let quotes = quotes.into_iter().flatten().collect();
        Ok(Self { value, reason, model, quotes, quotes_dropped, seen, parts: requests.len() })
    }

    /// The values of a question's column, and then of those with each of [`SUFFIXES`].
    fn cells(&self, question: &Question) -> [Value; SUFFIXES.len() + 1] {
        [
            self.value.clone().unwrap_or_default(),
            json!(self.reason),
            json!(self.value.as_ref().err().map(<&str>::from)),
            json!(self.model),
            json!(question.version),
            json!(self.quotes),
            json!(self.quotes_dropped),
            json!(self.seen),
            json!(self.parts),
        ]
    }
}

/// The rows, by source and id. Those of other sessions, and the columns of other questions, stay as they are.
pub struct AnswerFile(BTreeMap<[String; 2], Row>);

impl AnswerFile {
    pub fn read(path: &Path) -> Result<Self> {
        folder_of(path).read_dir().at("write to", folder_of(path))?;
        let text = if path.exists() {
            exact_text(std::fs::read(path).at("read", path)?).at("read", path)?
        } else {
            String::new()
        };
        let keyed = |line: &str| {
            let row: Row = serde_json::from_str(line).ok()?;
            let key = [row.get("source")?.as_str()?.into(), row.get("session_id")?.as_str()?.into()];
            row.keys().any(|name| name.ends_with(RUBRIC)).then_some((key, row))
        };
        text.lines().filter(|line| !line.trim().is_empty()).map(keyed).collect::<Option<_>>().map(Self).ok_or_else(
            || {
                Error::input(format!("{} is there, and does not hold a judge's answers", path.display()))
                    .with_code(ErrorCode::OutputExists)
                    .with_hint("give --out another name")
            },
        )
    }

    pub fn has_answer(&self, session: &SessionKey, question: &Question) -> bool {
        let key = [session.source.clone(), credentials::mask(&session.session_id).into()];
        self.0.get(&key).and_then(|row| row.get(&question.name)).is_some_and(|answer| !answer.is_null())
    }

    /// Takes the place of any earlier answer, even if it is none: that one was to another question or session.
    pub fn set(&mut self, session: &SessionKey, question: &Question, answer: &Answer) {
        let (source, id) = (&session.source, credentials::mask(&session.session_id));
        let new = || Row::from_iter([("session_id".into(), json!(id)), ("source".into(), json!(source))]);
        let row = self.0.entry([source.clone(), id.to_string()]).or_insert_with(new);
        let names = [""].into_iter().chain(SUFFIXES).map(|suffix| format!("{}{suffix}", question.name));
        row.extend(names.zip(answer.cells(question)));
    }

    /// The rows that have an answer to another version of a question.
    pub fn outdated(&self, question: &Question) -> usize {
        let name = format!("{}{RUBRIC}", question.name);
        self.0.values().filter(|row| row.get(&name).is_some_and(|version| *version != question.version)).count()
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let lines: Vec<String> =
            self.0.values().map(|row| serde_json::to_string(row).map(|line| line + "\n")).try_collect()?;
        replace_file(path, lines.concat().as_bytes())
    }
}
