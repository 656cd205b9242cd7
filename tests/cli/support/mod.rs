//! A scratch folder to run the binary in, and builders for captures.

pub mod archive;
pub mod claude_code;
pub mod codex;
pub mod formats;
pub mod model_server;
pub mod packing;
pub mod polly;
pub mod runs;
pub mod swarm;
pub mod tables;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub struct Sandbox(tempfile::TempDir);

pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Run {
    /// Asserts the exit code, and that standard error has each of `words`.
    #[track_caller]
    pub fn says(&self, code: i32, words: &[&str]) -> &Self {
        assert_eq!(self.code, code, "stderr: {}", self.err);
        assert_has(&self.err, words);
        self
    }
}

/// Line breaks do not matter, since tables wrap.
#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for word in words {
        assert!(flat.contains(word), "`{word}` is not in:\n{text}");
    }
}

pub fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("data-samples")
}

/// A sandbox whose folder `in` has the samples of the readers' conformance test.
pub fn with_samples_of(source: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("core/tests/samples").join(source), "in");
    sandbox
}

/// A folder under `tests`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
        self
    }

    /// Copies a folder into the sandbox.
    pub fn copy(&self, from: &Path, relative: &str) -> &Self {
        for (name, bytes) in files_under(from) {
            self.write(&format!("{relative}/{}", name.display()), bytes);
        }
        self
    }

    /// Copies the samples that the first release had to `samples`.
    pub fn copy_first_samples(&self) -> &Self {
        self.copy(&samples(), "samples");
        fs::remove_dir_all(self.path("samples/runs")).unwrap();
        self
    }

    pub fn write_json(&self, relative: &str, value: &Value) -> &Self {
        self.write(relative, serde_json::to_string_pretty(value).unwrap())
    }

    /// `text` with the sandbox's own path, which differs from run to run, left out.
    pub fn without_root(&self, text: &str) -> String {
        text.replace(self.0.path().canonicalize().unwrap().to_str().unwrap(), "")
    }

    pub fn lines(&self, relative: &str, records: &[Value]) -> &Self {
        self.write(relative, jsonl(records))
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn read_json(&self, relative: &str) -> Value {
        serde_json::from_str(&self.read(relative)).unwrap()
    }

    pub fn read_lines(&self, relative: &str) -> Value {
        self.read(relative).lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }

    /// Every file under a folder, with its bytes.
    pub fn tree(&self, relative: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        files_under(&self.path(relative))
    }

    /// The environment is cleared, so that no test can reach a real agent's folder. `@name` is a sample.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sessift"));
        for word in shlex::split(line).unwrap() {
            command.arg(word.strip_prefix('@').map_or(PathBuf::from(&word), |name| samples().join(name)));
        }
        command.env_clear().env("HOME", self.path("home")).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        finish(&mut self.command(line))
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.run(line).says(0, &[]).out.clone()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --format json"))).unwrap()
    }

    /// The named keys of each row that a command prints.
    #[track_caller]
    pub fn table(&self, line: &str, keys: &str) -> Value {
        pluck(&self.json(line), keys)
    }
}

fn files_under(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(root).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().strip_prefix(root).unwrap().to_owned(), fs::read(file.path()).unwrap())).collect()
}

pub fn finish(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(!err.contains("panicked"), "{err}");
    Run { code: output.status.code().unwrap_or(-1), out, err }
}

pub fn jsonl(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

/// The value at one key, or a list of those at several, of an object or of each object in a list. `a/b` is a path.
pub fn pluck(value: &Value, keys: &str) -> Value {
    let at = |key: &str| value.pointer(&format!("/{key}")).unwrap_or_else(|| panic!("no {key} in {value}")).clone();
    match value {
        Value::Array(rows) => rows.iter().map(|row| pluck(row, keys)).collect(),
        _ if keys.contains(' ') => keys.split(' ').map(at).collect(),
        _ => at(keys),
    }
}

/// `base` with the members of `extra` laid over it.
pub fn with(mut base: Value, extra: Value) -> Value {
    extra.as_object().unwrap().iter().for_each(|(key, value)| base[key] = value.clone());
    base
}

/// 2026-01-01T00:00:00Z.
pub const EPOCH_SECONDS: i64 = 1_767_225_600;

pub fn at(second: i64) -> String {
    chrono::DateTime::from_timestamp(EPOCH_SECONDS + second, 0).unwrap().format("%FT%T.000Z").to_string()
}

pub fn ledger(sandbox: &Sandbox, inputs: &str) -> Value {
    sandbox.json(&format!("audit {inputs}"))["ledger"].clone()
}

/// Asserts the keys that `expected` names, in an object or in each object of a list. `a/b` is a path.
#[track_caller]
pub fn assert_like(found: &Value, expected: Value) {
    fn narrowed(found: &Value, expected: &Value) -> Value {
        match (found, expected) {
            (Value::Array(rows), Value::Array(patterns)) if rows.len() == patterns.len() => {
                rows.iter().zip(patterns).map(|(row, pattern)| narrowed(row, pattern)).collect()
            }
            (Value::Object(_), Value::Object(pattern)) => {
                pattern.keys().map(|key| (key.clone(), pluck(found, key))).collect()
            }
            _ => found.clone(),
        }
    }
    assert_eq!(narrowed(found, &expected), expected);
}

/// An object of each row's `value`, under its `name`.
pub fn by_name(rows: &Value, name: &str, value: &str) -> Value {
    let text = |name: Value| name.as_str().map_or_else(|| name.to_string(), Into::into);
    items(rows).iter().map(|row| (text(pluck(row, name)), pluck(row, value))).collect()
}

/// The rows of a query over `in`, which must be the same from its archive.
#[track_caller]
pub fn rows_both_ways(sandbox: &Sandbox, sql: &str) -> Value {
    sandbox.ok("export in --out archive");
    let [captures, archive] = ["in", "archive"].map(|input| sandbox.json(&format!("query \"{sql}\" {input}")));
    assert_eq!(captures, archive, "captures and their archive differ");
    captures
}

/// The `sessions` table of `in`, which must be the same from its archive.
#[track_caller]
pub fn sessions_both_ways(sandbox: &Sandbox) -> Value {
    rows_both_ways(sandbox, "SELECT * FROM sessions ORDER BY source, session_id")
}

/// The text of each message in the chat dataset of `in`.
pub fn chat_texts(sandbox: &Sandbox) -> Value {
    sandbox.ok("dataset in --profile all --to chat --out cases --force");
    items(&sandbox.read_lines("cases/chat.jsonl")).iter().map(|row| pluck(&row["messages"], "content")).collect()
}
