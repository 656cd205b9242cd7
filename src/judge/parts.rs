//! Fits a transcript into a model's window. Tool outputs lose their middles first, and only then is it split.

use std::borrow::Cow;

use itertools::Itertools;

use super::joining::Join;
use super::transcript::{Step, Transcript};
use crate::analysis::findings::steps::Role;
use crate::digest::sha256;
use crate::wording::{clipped, preview};

/// No output is cut to fewer characters than this.
const SHORTEST_OUTPUT: usize = 600;

pub struct Parts {
    /// What marks the fence and each step. It is a digest of the text, which therefore cannot hold it.
    pub mark: String,
    /// The text of each part, and the number of its first step.
    pub texts: Vec<(String, usize)>,
    /// The share of the transcript's text that they have.
    pub seen: f64,
    /// The transcript did not fit into one.
    pub is_split: bool,
}

impl Parts {
    /// No part has more than `room` bytes. Where only the first or the last part counts, there is no other.
    pub fn new(transcript: &Transcript, room: usize, join: Join) -> Self {
        let steps = &transcript.steps;
        let all_text = steps.iter().flat_map(|step| [&step.caption, &step.text]).join("\n");
        let mark = hex::encode(&sha256(&all_text).as_ref()[..5]);
        let render = |step: &Step, text: &str| format!("## {mark} {}\n{text}\n", step.caption);
        let rendered = |most: usize| steps.iter().map(move |step| render(step, &shortened(step, most)));
        let fits = |most: usize| rendered(most).map(|text| text.len()).sum::<usize>() <= room;

        let longest = steps.iter().map(|step| step.text.len()).max().unwrap_or(0).max(SHORTEST_OUTPUT);
        let most = if fits(longest) { longest } else { highest_that(fits, SHORTEST_OUTPUT, longest) };
        let length = |most: usize| steps.iter().map(|step| shortened(step, most).len()).sum::<usize>() as f64;
        let seen = if most == longest { 1.0 } else { (length(most) / length(longest) * 1e3).floor() / 1e3 };
        if fits(most) {
            return Self { texts: vec![(rendered(most).collect(), 0)], mark, seen, is_split: false };
        }
        let task = task_of(steps).map(|task| {
            // A character can take four bytes.
            let mut tries = [5, 20].into_iter().map(|share| clipped(&task, room / share));
            let task = tries.find(|text| text.len() <= room / 3).unwrap_or_default();
            format!("## {mark} the task, repeated from the start\n{task}\n")
        });
        let heading =
            |number: usize| format!("## {mark} {}, continued\n", preview(&transcript.steps[number].caption, 40));
        let (task, steps) = (task.unwrap_or_default(), rendered(most).collect_vec());
        let whole: usize = steps.iter().map(String::len).sum();
        let texts = match join {
            Join::First => split(steps.into_iter(), &task, heading, room).into_iter().take(1).collect(),
            Join::Last => vec![ending(&steps, &task, room)],
            _ => return Self { texts: split(steps.into_iter(), &task, heading, room), mark, seen, is_split: true },
        };
        let share = texts.iter().map(|(text, _)| text.len()).sum::<usize>() as f64 / whole as f64;
        Self { texts, mark, seen: (seen * share * 1e3).floor() / 1e3, is_split: true }
    }
}

/// What the agent was asked before it began. A slash command that it did not answer, such as `/model`, is no task.
fn task_of(steps: &[Step]) -> Option<String> {
    let from_the_first_prompt = steps.iter().skip_while(|step| step.role != Role::Person);
    let opening = from_the_first_prompt.take_while(|step| !matches!(step.role, Role::Agent | Role::Call));
    let prompts = opening.filter(|step| step.role == Role::Person).map(|step| &step.text).collect_vec();
    let (last, earlier) = prompts.split_last()?;
    Some(earlier.iter().filter(|text| !text.starts_with('/')).chain([last]).join("\n"))
}

fn shortened(step: &Step, most: usize) -> Cow<'_, str> {
    if step.role == Role::Result { clipped(&step.text, most) } else { step.text.as_str().into() }
}

/// The highest number from `low` to `high` that fits, or `low` if none does.
fn highest_that(fits: impl Fn(usize) -> bool, mut low: usize, mut high: usize) -> usize {
    while high - low > low / 20 {
        let middle = low.midpoint(high);
        *(if fits(middle) { &mut low } else { &mut high }) = middle;
    }
    low
}

/// The task, and as many of the last steps as fit. A last step that is too long loses its start.
fn ending(steps: &[String], task: &str, room: usize) -> (String, usize) {
    let lengths = steps.iter().rev().scan(task.len(), |length, step| {
        *length += step.len();
        Some(*length)
    });
    let first = steps.len() - lengths.take_while(|length| *length <= room).count().max(1);
    let text = steps[first..].concat();
    (task.to_owned() + &text[text.ceil_char_boundary(text.len().saturating_sub(room - task.len()))..], first)
}

/// Each later part starts with the task. A step is only cut in two if no part could hold it.
fn split(
    steps: impl Iterator<Item = String>,
    task: &str,
    continued: impl Fn(usize) -> String,
    room: usize,
) -> Vec<(String, usize)> {
    let (mut parts, mut part) = (Vec::new(), (String::new(), 0));
    for (number, step) in steps.enumerate() {
        let mut rest = step.as_str();
        while part.0.len() + rest.len() > room {
            let mut next = task.to_owned();
            if task.len() + rest.len() > room {
                let (head, tail) = rest.split_at(rest.floor_char_boundary(room - part.0.len()));
                part.0 += head;
                next.extend((!head.is_empty()).then(|| continued(number)));
                rest = tail;
            }
            parts.push(std::mem::replace(&mut part, (next, number)));
        }
        part.0 += rest;
    }
    parts.push(part);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splitting_loses_nothing_and_every_part_fits() {
        let mut dice = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let steps = (0..dice.usize(1..20)).map(|_| "é".repeat(dice.usize(1..150))).collect_vec();
            let parts = split(steps.iter().cloned(), "task", |_| "+".into(), 100);
            assert!(parts.iter().all(|(text, _)| text.len() <= 100));
            assert!(parts.iter().skip(1).all(|(text, _)| text.starts_with("task")));
            assert_eq!(
                parts.iter().map(|(text, _)| text.replace("task", "").replace('+', "")).join(""),
                steps.concat()
            );
        }
    }
}
