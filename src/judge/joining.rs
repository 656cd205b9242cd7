//! Makes one answer of those for a long session's parts. What suits "did it cheat?" is wrong for "did it never test?".

use itertools::Itertools;
use serde::Deserialize;

use super::question::Kind;
use super::reply::{Finding, NoAnswer};
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Join {
    /// The answer of the parts that the model says settle it, or else the one that all parts give.
    Settled,
    Any,
    All,
    First,
    Last,
    /// The commonest. Of equals, the earliest.
    Most,
    Min,
    Max,
    Mean,
}

type Outcome = Result<Finding, NoAnswer>;

impl Join {
    pub fn check_fits(self, kind: &Kind) -> Result<()> {
        let wanted = match (self, kind) {
            (Self::Any | Self::All, Kind::Number(_) | Kind::Label(_)) => "yes or no",
            (Self::Min | Self::Max | Self::Mean, Kind::YesOrNo | Kind::Label(_)) => "a number",
            _ => return Ok(()),
        };
        Err(Error::usage(format!("this `join` is for an answer that is {wanted}")))
    }

    /// The joined finding, and the number of the part whose reason and quotes it has.
    ///
    /// A part without an answer leaves the whole without one, unless the others decide it whatever that part says.
    pub fn join(self, parts: &[Outcome]) -> Result<(usize, Finding), NoAnswer> {
        let answered = || parts.iter().enumerate().filter_map(|(place, part)| Some((place, part.clone().ok()?)));
        let every_part =
            || parts.iter().cloned().enumerate().map(|(place, part)| Ok((place, part?))).collect::<Result<Vec<_>, _>>();
        let only = |place: usize| Ok((place, parts.get(place).cloned().unwrap_or(Err(NoAnswer::NoTranscript))?));
        let agreed = |findings: Vec<(usize, Finding)>| match findings
            .iter()
            .map(|(_, it)| it.answer.as_f64().ok_or(&it.answer))
            .all_equal()
        {
            true => findings.last().cloned().ok_or(NoAnswer::NoTranscript),
            false => Err(NoAnswer::PartsDisagree),
        };
        let number = |(_, finding): &(usize, Finding)| finding.answer.as_f64().unwrap_or_default();
        let by_number = |a: &(usize, Finding), b: &(usize, Finding)| number(a).total_cmp(&number(b));
        match self {
            // Only that part is asked about.
            Self::First | Self::Last => only(0),
            _ if parts.len() < 2 => only(0),
            Self::Any | Self::All => match answered().find(|(_, finding)| finding.answer == (self == Self::Any)) {
                Some(decisive) => Ok(decisive),
                None => agreed(every_part()?),
            },
            Self::Settled => match answered().filter(|(_, finding)| finding.settles).collect_vec() {
                none if none.is_empty() => agreed(every_part()?),
                settling => agreed(settling),
            },
            Self::Most => {
                let findings = every_part()?;
                let votes = findings.iter().counts_by(|(_, finding)| &finding.answer);
                only(
                    findings
                        .iter()
                        .rev()
                        .max_by_key(|(_, finding)| votes[&finding.answer])
                        .map_or(0, |(place, _)| *place),
                )
            }
            Self::Min => only(every_part()?.into_iter().position_min_by(by_number).unwrap_or(0)),
            Self::Max => only(every_part()?.into_iter().position_max_by(by_number).unwrap_or(0)),
            Self::Mean => {
                let findings = every_part()?;
                let mean = findings.iter().map(number).sum::<f64>() / findings.len() as f64;
                let distance = |it: &(usize, Finding)| (number(it) - mean).abs();
                let (place, nearest) =
                    only(findings.iter().position_min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0))?;
                Ok((place, Finding { answer: mean.into(), ..nearest }))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Null is a part without an answer, and a list holds an answer that settles.
    fn joined(join: Join, answers: Value) -> Value {
        let part = |answer: &Value| match answer {
            Value::Null => Err(NoAnswer::CutOff),
            _ => Ok(Finding {
                answer: answer.get(0).unwrap_or(answer).clone(),
                settles: answer.is_array(),
                reason: String::new(),
                quotes: Vec::new(),
            }),
        };
        let parts = answers.as_array().unwrap().iter().map(part).collect_vec();
        join.join(&parts).map_or(Value::Null, |(_, finding)| finding.answer)
    }

    #[test]
    fn a_missing_part_is_never_a_no() {
        for (join, answers, expected) in [
            (Join::Any, json!([false, null, true]), json!(true)),
            (Join::Any, json!([false, null]), Value::Null),
            (Join::All, json!([true, null, false]), json!(false)),
            (Join::All, json!([true, true]), json!(true)),
            (Join::Settled, json!([true, [false], null]), json!(false)),
            (Join::Settled, json!([true, false]), Value::Null),
            (Join::Settled, json!([[true], [false]]), Value::Null),
            (Join::Settled, json!([false, null]), Value::Null),
            (Join::Most, json!(["a", "b", "b", "c"]), json!("b")),
            (Join::Most, json!(["a", "b"]), json!("a")),
            (Join::Min, json!([3, 1, 2]), json!(1)),
            (Join::Max, json!([3, null]), Value::Null),
            (Join::Mean, json!([1, 2]), json!(1.5)),
        ] {
            assert_eq!(joined(join, answers.clone()), expected, "{join:?} of {answers}");
        }
    }
}
