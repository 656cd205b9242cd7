//! OpenAI's batch files: the requests going out, and the answers coming back in any order.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::reply::{NoAnswer, Reply};
use super::request::Request;
use super::store::Store;
use crate::error::{AtPath, Error, ErrorCode, Result};
use crate::private;
use crate::source::{exact_text, read_whole};

/// What OpenAI takes in one file.
const MOST_REQUESTS: usize = 50_000;
const MOST_BYTES: usize = 200_000_000;
const LINE_START: &str = r#"{"custom_id":""#;

/// Writes `requests.jsonl`, and then `requests-2.jsonl` and so on if one file cannot hold all.
pub struct BatchWriter {
    pub files: Vec<PathBuf>,
    file: BufWriter<File>,
    /// The requests and the bytes in that file.
    filled: [usize; 2],
}

impl BatchWriter {
    pub fn new(path: &Path) -> Result<Self> {
        // The later files of an earlier batch would be sent again with this one.
        for later in (2..).map(|number| numbered(path, number)).take_while(|later| later.exists()) {
            remove_earlier(&later)?;
        }
        Ok(Self { file: create(path)?, files: vec![path.into()], filled: [0; 2] })
    }

    pub fn write(&mut self, Request { id, body, .. }: &Request) -> Result<()> {
        let line = format!(r#"{LINE_START}{id}","method":"POST","url":"/v1/chat/completions","body":{body}}}"#) + "\n";
        if self.filled[0] == MOST_REQUESTS || self.filled[1] + line.len() > MOST_BYTES {
            self.finish()?;
            let next = numbered(&self.files[0], self.files.len() + 1);
            (self.file, self.filled) = (create(&next)?, [0; 2]);
            self.files.push(next);
        }
        self.filled = [self.filled[0] + 1, self.filled[1] + line.len()];
        self.file.write_all(line.as_bytes()).at("write", &self.files[0])
    }

    pub fn finish(&mut self) -> Result<()> {
        self.file.flush().at("write", &self.files[0])
    }
}

fn numbered(path: &Path, number: usize) -> PathBuf {
    let ending = path.extension().map(|ending| format!(".{}", ending.display())).unwrap_or_default();
    path.with_file_name(format!("{}-{number}{ending}", path.file_stem().unwrap_or_default().display()))
}

fn create(path: &Path) -> Result<BufWriter<File>> {
    if path.exists() {
        remove_earlier(path)?;
    }
    private::create_file(path).map(BufWriter::new)
}

/// Only a file of requests is removed, or an empty one.
fn remove_earlier(path: &Path) -> Result<()> {
    let mut file = BufReader::new(File::open(path).at("read", path)?);
    let start = String::from_utf8_lossy(file.fill_buf().at("read", path)?).into_owned();
    let is_of_requests = start.is_empty() || start.starts_with(LINE_START) && start.contains(r#"","method":"POST""#);
    if !is_of_requests || !path.is_file() {
        return Err(Error::input(format!("{} is there, and is no file of requests", path.display()))
            .with_code(ErrorCode::OutputExists)
            .with_hint("give --write-requests another name"));
    }
    std::fs::remove_file(path).at("remove", path)
}

/// Adds the replies and the failures of a batch's output. Returns their ids, and the numbers of the lines that are neither.
pub fn read(path: &Path, store: &Store) -> Result<(Vec<String>, Vec<usize>)> {
    let text = read_whole(path, 8 << 30, "split it").and_then(exact_text).at("read", path)?;
    let (mut ids, mut bad_lines) = (Vec::new(), Vec::new());
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let line: Value = serde_json::from_str(line).unwrap_or_default();
        let (response, error) = (&line["response"], &line["error"]);
        let Some(id) = line["custom_id"].as_str().filter(|_| !response.is_null() || !error.is_null()) else {
            bad_lines.push(number);
            continue;
        };
        let status = response["status_code"].as_u64().and_then(|status| u16::try_from(status).ok());
        let is_success = error.is_null() && status.is_none_or(|status| status == 200);
        match Reply::of_completion(id, &response["body"]).filter(|_| is_success) {
            Some(reply) => store.add(reply)?,
            None => {
                let body = if error.is_null() { &response["body"] } else { error };
                store.add_failure(id, NoAnswer::of_failure(status.unwrap_or(500), &body.to_string()));
            }
        }
        ids.push(id.into());
    }
    if ids.is_empty() && !bad_lines.is_empty() {
        return Err(Error::input(format!("{} has no line with a `custom_id` and a `response`", path.display()))
            .with_hint("give --read-answers the batch's output, and not its requests"));
    }
    Ok((ids, bad_lines))
}
