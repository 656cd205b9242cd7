//! What a contrast comes to, in one sentence.

use std::fmt;

use crate::analysis::stats::scoring::{Conclusion, Difference, Measure};
use crate::wording::{counted, figure, p_value, told_apart};

impl fmt::Display for Conclusion {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&match self {
            Self::Scores(test, shared_tasks) => about_scores(test, *shared_tasks),
            Self::Behaviour(differing) => about_behaviour(differing),
        })
    }
}

fn about_scores(test: &Difference, shared_tasks: Option<usize>) -> String {
    let on = shared_tasks.map_or("on different tasks".into(), |tasks| format!("on {}", counted(tasks, "shared task")));
    let Some(p) = test.p_value.map(p_value) else {
        return format!("There is no detectable difference in score {on}: it takes at least two to tell.");
    };
    let interval = |sign: f64| match test.interval.map(|ends| ends.map(|end| sign * end)) {
        Some([one, other]) => format!("95% interval {}", told_apart([one.min(other), one.max(other)], 3).join(" to ")),
        None => "the same on every task".into(),
    };
    let difference = test.difference;
    let (size, sign) = (difference.abs(), difference.signum());
    let [better, worse] = if sign > 0.0 { ["B", "A"] } else { ["A", "B"] };
    if test.is_detectable() {
        format!("{better} scores {size:.3} higher than {worse} {on} ({}, {p}).", interval(sign))
    } else {
        format!("There is no detectable difference in score {on} (B less A: {difference:+.3}, {}, {p}).", interval(1.0))
    }
}

fn about_behaviour(differing: &[Measure]) -> String {
    let [Measure { column, a, b, .. }, others @ ..] = differing else {
        return "There is no detectable difference in behaviour.".into();
    };
    let others = match others.len() {
        0 => String::new(),
        count => format!(", and also in {}", counted(count, "other column")),
    };
    format!("They differ most in {column}, which is {} in A and {} in B{others}.", figure(*a), figure(*b))
}
