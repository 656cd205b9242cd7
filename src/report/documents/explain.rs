//! One verdict as a document.

use itertools::Itertools;
use serde_json::Value;

use crate::analysis::filter::built_in::REQUIRE_VALID;
use crate::analysis::filter::explain::{Explanation, RuleVerdict};
use crate::analysis::filter::judgements::{Judgement, Quote};
use crate::analysis::filter::thinning::{DISPLACED_BY, DUPLICATE_OF, NEAR_DUPLICATE_OF};
use crate::report::rows::cell;
use crate::report::{Document, Table, places, short_path};
use crate::wording::{counted, grouped, preview};

const MOST_PLACES: usize = 12;
const MOST_ITEMS: usize = 50;

pub fn observed(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Object(columns) => {
            columns.iter().map(|(column, value)| format!("{column} = {}", observed(value))).join(", ")
        }
        other => cell(other),
    }
}

pub fn verdict_word(verdict: Option<bool>) -> &'static str {
    verdict.map_or("not recorded", |passed| if passed { "pass" } else { "FAIL" })
}

pub fn document(explanation: &Explanation) -> Document {
    let name = explanation.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let verdict = match explanation.failed_rules.split_first() {
        None => "passes".into(),
        Some((first, [])) => format!("is dropped by {first}"),
        Some((first, others)) => format!("is dropped by {first}, and also fails {}", others.join(" and ")),
    };
    let mut document =
        Document::new(format!("The {} {}{name} {verdict}.", explanation.unit.noun(), explanation.session_id));
    let rules = explanation.rules.iter().map(|rule| {
        [
            rule.rule.clone(),
            rule.condition.clone(),
            observed(&rule.observed),
            verdict_word((!rule.not_recorded).then_some(rule.passed)).into(),
        ]
    });
    document.section("Rules", Table::new(["Rule", "Needs", "Observed", "Verdict"], rules));
    if let Some(inferred) = explanation.inferred_reviews {
        document.text(format!(
            "Reviews include {} inferred from the type or task of a finished worker.",
            grouped(inferred)
        ));
    }

    document.heading("Evidence");
    let events: u64 = explanation.origins.iter().map(|span| span.events).sum();
    let spans = explanation.origins.iter().take(MOST_PLACES).map(|span| {
        let lines = [span.first_line, span.last_line].into_iter().flatten().dedup().join("-");
        format!("{}{}{lines}", short_path(&span.file), if lines.is_empty() { "" } else { ":" })
    });
    document.item(
        format!(
            "Read {} of {} from {}",
            counted(events, "event"),
            explanation.source,
            counted(explanation.origins.len(), "file")
        ),
        spans.collect(),
    );
    for rule in &explanation.rules {
        let mut places = places(rule.evidence.iter().map(|evidence| &evidence.locator), MOST_PLACES);
        places.truncate(MOST_PLACES);
        document.item(format!("{}: {}", rule.rule, finding(rule, explanation)), places);
    }

    judgements(&mut document, &explanation.judgements);

    document.heading("Type and profiles");
    document.item(format!("Its type is {}: {}.", explanation.session_type, explanation.type_reason), Vec::new());
    explanation
        .test_reason
        .iter()
        .for_each(|reason| document.item(format!("It looks like test residue: {reason}."), Vec::new()));
    for (passed, verb) in [(true, "Kept"), (false, "Dropped")] {
        let names = explanation
            .profiles
            .iter()
            .filter(|profile| profile.passed == passed)
            .map(|profile| profile.profile)
            .join(", ");
        if !names.is_empty() {
            document.item(format!("{verb} by the profiles: {names}."), Vec::new());
        }
    }

    if explanation.members.len() > 1 {
        let members = explanation.members.iter().take(MOST_ITEMS).map(|member| {
            let kind = if member.housekeeping { "housekeeping" } else { &member.session_type };
            [
                member.session_id.clone(),
                kind.into(),
                grouped(member.events),
                member.linked_by.clone().unwrap_or_default(),
            ]
        });
        let title = format!("Family {}: {}", explanation.family_id, counted(explanation.members.len(), "session"));
        document.section(title, Table::new(["#Session", "Type", ">Events", "Linked by"], members));
    }
    if !explanation.problems.is_empty() {
        document.heading(counted(explanation.problems.len(), "problem"));
    }
    for problem in explanation.problems.iter().take(MOST_ITEMS) {
        document.item(&problem.message, places([&problem.locator], 1));
    }
    if explanation.members.len().max(explanation.problems.len()) > MOST_ITEMS {
        document.text(format!("Lists are cut at {MOST_ITEMS}; `--format json` has them whole."));
    }
    document
}

pub fn judgements(document: &mut Document, judgements: &[Judgement]) {
    if !judgements.is_empty() {
        document.heading("What a judge said");
    }
    for Judgement { column, answer, reason, model, seen, quotes } in judgements {
        let seen = seen
            .filter(|seen| *seen < 1.0 && !answer.is_null())
            .map(|seen| format!(", which saw {:.0}% of it", (seen * 100.0).floor()));
        let [model, reason] = [model, reason].map(|text| text.as_deref().unwrap_or_default());
        let quoted = |quote: &Quote| {
            [vec![format!("“{}”", preview(&quote.text, 300))], places([&quote.source.locator], 1)].concat()
        };
        let text = format!(
            "{column} is {}, by {model}{}: {}",
            observed(answer),
            seen.unwrap_or_default(),
            preview(reason, 1000)
        );
        document.item(text, quotes.iter().flat_map(quoted).collect());
    }
}

fn finding(rule: &RuleVerdict, explanation: &Explanation) -> String {
    match &rule.observed {
        _ if rule.not_recorded => {
            format!("{} cannot record this, or did not here, so the rule cannot pass", explanation.source)
        }
        _ if !rule.evidence.is_empty() => "counted at".into(),
        Value::String(kept) if rule.condition.starts_with(DUPLICATE_OF) => {
            format!("{kept} has the same conversation, and stays")
        }
        Value::String(kept) if rule.condition.starts_with(NEAR_DUPLICATE_OF) => {
            format!("{kept} is nearly the same, and stays")
        }
        Value::String(kept) if rule.condition.starts_with(DISPLACED_BY) => format!("its task's places went to {kept}"),
        Value::Number(lines) if rule.rule == REQUIRE_VALID && !rule.passed => {
            format!("{lines} of its lines hold only white space")
        }
        Value::Number(_) => "none found in what was read".into(),
        Value::Null => "nothing marks it".into(),
        other => format!("observed {}", observed(other)),
    }
}
