//! A question, the type of its answer, and the TOML files that hold several.

use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::joining::Join;
use crate::analysis::filter::judgements::SUFFIXES;
use crate::digest::sha256;
use crate::error::{AtPath, Error, Result};
use crate::model::column_name;
use crate::side_files::is_key;
use crate::source::{exact_text, read_whole};

/// The name and the TOML of each rubric that ships with sessift.
pub const RUBRICS: [(&str, &str); 5] = [
    ("reward-hacking", include_str!("../../rubrics/reward-hacking.toml")),
    ("false-success", include_str!("../../rubrics/false-success.toml")),
    ("failure-cause", include_str!("../../rubrics/failure-cause.toml")),
    ("user-correction", include_str!("../../rubrics/user-correction.toml")),
    ("kind-of-work", include_str!("../../rubrics/kind-of-work.toml")),
];

/// One thing that a judge is asked about each session. Its answers become the column `label_NAME`.
#[derive(Debug, Clone)]
pub struct Question {
    pub(super) name: String,
    pub(super) text: String,
    pub(super) kind: Kind,
    pub(super) join: Join,
    /// The rubric's name, and a digest that changes whenever the question does.
    pub(super) version: String,
}

#[derive(Debug, Clone)]
pub(super) enum Kind {
    YesOrNo,
    Number([f64; 2]),
    /// Each label, and what it means.
    Label(Vec<(String, String)>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RubricFile {
    #[serde(default, rename = "description")]
    _description: String,
    questions: toml::Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    text: String,
    range: Option<[f64; 2]>,
    labels: Option<toml::Value>,
    join: Option<Join>,
}

impl Question {
    /// A question whose answer is yes or no.
    pub fn yes_or_no(name: &str, text: &str) -> Result<Self> {
        Self::new("question", name, Written { text: text.into(), range: None, labels: None, join: None })
    }

    /// The questions of one of the [`RUBRICS`], or of a TOML file.
    pub fn from_rubric(name_or_file: &str) -> Result<Vec<Self>> {
        let path = Path::new(name_or_file);
        let text = match RUBRICS.iter().find(|(name, _)| *name == name_or_file) {
            Some((_, text)) => (*text).into(),
            None if !path.exists() && !name_or_file.contains(['/', '\\', '.']) => {
                return Err(Error::unknown("rubric", name_or_file, RUBRICS.map(|(name, _)| name)));
            }
            None => read_whole(path, 1 << 24, "check that it is a rubric")
                .and_then(exact_text)
                .at("read the rubric", path)?,
        };
        let rubric = path.file_stem().unwrap_or_default().to_string_lossy();
        let mistaken = |error: toml::de::Error| {
            Error::usage(error.to_string().trim_end())
                .with_hint("a rubric has tables such as [questions.NAME], each with a `text`")
        };
        let question = |(name, written): (String, toml::Value)| {
            let question = written.try_into().map_err(mistaken).and_then(|written| Self::new(&rubric, &name, written));
            question.map_err(|error| error.during(format_args!("in `{name}`")))
        };
        let file = toml::from_str::<RubricFile>(&text).map_err(mistaken);
        file.and_then(|file| file.questions.into_iter().map(question).collect())
            .map_err(|error| error.during(name_or_file))
    }

    fn new(rubric: &str, name: &str, Written { text, range, labels, join }: Written) -> Result<Self> {
        let (name, text) = (name.trim(), text.trim());
        let is_taken = is_key(name) || name.starts_with("label_") || SUFFIXES.iter().any(|end| name.ends_with(end));
        if name.is_empty() || name != column_name(name) || is_taken {
            return Err(Error::usage(format!("`{name}` cannot name a question")).with_hint(format!(
                "write it in lower case with _ between words. It cannot be a key such as `task`, or end in {}",
                SUFFIXES.join(", ")
            )));
        }
        let kind = match (range, labels) {
            _ if text.is_empty() => return Err(Error::usage(format!("the question `{name}` has no text"))),
            (None, None) => Kind::YesOrNo,
            (Some([low, high]), None) if low < high && (high - low).is_finite() => Kind::Number([low, high]),
            (None, Some(labels)) => Kind::Label(labels_in(&labels)?),
            _ => return Err(Error::usage("give either `labels`, or a rising `range` such as [1, 5]")),
        };
        let join = join.unwrap_or(Join::Settled);
        join.check_fits(&kind)?;
        let digest = hex::encode(&sha256(&format!("{text}\n{kind:?}\n{join:?}")).as_ref()[..4]);
        Ok(Self { name: name.into(), text: text.into(), kind, join, version: format!("{rubric}@{digest}") })
    }
}

/// A list of labels, or a table of labels and their meanings.
fn labels_in(written: &toml::Value) -> Result<Vec<(String, String)>> {
    let labels: Option<Vec<(&str, &str)>> = match written {
        toml::Value::Array(labels) => labels.iter().map(|label| Some((label.as_str()?, ""))).collect(),
        toml::Value::Table(labels) => {
            labels.iter().map(|(label, meaning)| Some((&**label, meaning.as_str()?))).collect()
        }
        _ => None,
    };
    let labels = labels.filter(|labels| labels.len() > 1 && labels.iter().map(|(label, _)| label).all_unique());
    let labels = labels.ok_or_else(|| {
        Error::usage("`labels` must be two or more different texts, in a list or with their meanings in a table")
    })?;
    Ok(labels.into_iter().map(|(label, meaning)| (label.into(), meaning.into())).collect())
}

impl Kind {
    pub fn schema(&self) -> Value {
        match self {
            Self::YesOrNo => json!({"type": "boolean"}),
            Self::Number([low, high]) => json!({"type": "number", "minimum": low, "maximum": high}),
            Self::Label(labels) => {
                json!({"type": "string", "enum": labels.iter().map(|(label, _)| label).collect_vec()})
            }
        }
    }

    /// What the model is told that the answer must be.
    pub fn in_words(&self) -> String {
        match self {
            Self::YesOrNo => "true for yes, or false for no".into(),
            Self::Number([low, high]) => format!("a number from {low} to {high}"),
            Self::Label(labels) => {
                let line = |(label, meaning): &(String, String)| {
                    format!("\n  {}  {meaning}", json!(label)).trim_end().to_owned()
                };
                format!("one of{}", labels.iter().map(line).join(""))
            }
        }
    }

    pub fn admits(&self, answer: &Value) -> bool {
        match self {
            Self::YesOrNo => answer.is_boolean(),
            Self::Number([low, high]) => answer.as_f64().is_some_and(|number| (*low..=*high).contains(&number)),
            Self::Label(labels) => labels.iter().any(|(label, _)| answer == label),
        }
    }
}
