//! A dataset's card: what it is, how it was chosen, and what it no longer shows.

use itertools::Itertools;

use super::quality;
use crate::choice::Choice;
use crate::dataset::output::about::About;
use crate::dataset::output::checks::RowChecks;
use crate::dataset::output::ledger::Pairing;
use crate::dataset::writer::people_in_words;
use crate::masking::OWN_KIND;
use crate::masking::PeopleSeen;
use crate::report::{Document, Table};
use crate::wording::{counted, grouped};

pub fn document(about: &About) -> Document {
    let noun = about.unit.noun();
    let mut card = Document::new(format!(
        "{} from {}, written for {} by sessift {}.",
        counted(about.cases, "case"),
        counted(about.session_ids.len(), noun),
        about.to,
        about.version,
    ));
    card.text(match about.pairing {
        Some(pairing) => format!("Each is a better and a worse attempt at one task. {}", pairing_in_words(pairing)),
        None => format!("Each is {}.", about.case_shape.description().to_lowercase()),
    });
    card.code(about.usage);
    for (heading, title, counts) in
        [("Sources", "Source", &about.cases_by_source), ("Splits", "Split", &about.cases_by_split)]
    {
        card.section(
            heading,
            Table::new([title, ">Cases"], counts.iter().map(|(name, cases)| [name.clone(), grouped(*cases)])),
        );
    }
    if about.choice.split.is_some() {
        let together = about
            .choice
            .split_by
            .as_ref()
            .map_or("a task's attempts".into(), |column| format!("equal values of `{column}`"));
        card.text(format!("No split divides a family, duplicates or {together}."));
    }
    filter(&mut card, about);
    checks(&mut card, &about.checks);
    lengths(&mut card, about);
    privacy(&mut card, about);
    card.heading("To make it again");
    card.code(&about.command);
    if about.redaction.own_patterns > 0 {
        card.text("Add the `--redact` patterns, which are not shown here.");
    }
    if about.has_own_names {
        card.text("Add the names of `--name` and `--keep-name`, which are not shown here.");
    }
    card.text("`manifest.json` has these figures, the session ids and each file's digest.");
    card.noting(&about.incomplete)
}

pub fn pairing_in_words(pairing: Pairing) -> String {
    let across = match pairing.pairs_across_models {
        0 => String::new(),
        pairs => format!("In {}, the two attempts are of different models. ", counted(pairs, "pair")),
    };
    let without =
        format!("{across}{} of {} gave no pair.", grouped(pairing.tasks_without_pair), counted(pairing.tasks, "task"));
    match pairing.tasks_without_shared_prompt {
        0 => without,
        some => format!(
            "{without} In {} of those the attempts open differently; --borrow-prompt pairs them.",
            grouped(some)
        ),
    }
}

fn filter(card: &mut Document, about: &About) {
    card.heading("The filter and its cascade");
    card.text(format!("{} of {} passed.", grouped(about.passed), counted(about.sessions, about.unit.noun())));
    if !about.cascade.is_empty() {
        let rows = about
            .cascade
            .iter()
            .map(|step| [step.rule.clone(), grouped(step.entered), grouped(step.dropped), grouped(step.remaining)]);
        card.table(Table::new(["Rule", ">Entered", ">Dropped", ">Remaining"], rows));
    }
    card.code(about.profile.trim_end());
    for left in &about.left_out {
        card.item(format!("Also left out: {} {}.", counted(left.count, left.unit), left.meaning), Vec::new());
    }
    card.text("`excluded.jsonl` lists all that was left out, with the reason.");
    if !quality::what_is_lost(card, &about.representation, about.sessions, about.passed) {
        card.heading(quality::WHAT_IS_LOST);
        card.text("The filter leaves every task a session, and hits no model, source or project clearly harder than the rest.");
    }
}

/// What the checks found that a curator should act on, or know.
pub fn worth_knowing(checks: &RowChecks) -> Vec<String> {
    let of_turns = |count: u64| format!("{} of {}", grouped(count), counted(checks.turns, "turn"));
    let lines = [
        (
            checks.emptied,
            format!(
                "Left with no text, since their only text was reasoning: {}. --reasoning keeps it.",
                of_turns(checks.emptied)
            ),
        ),
        (
            checks.without_asked_reasoning,
            format!(
                "Without the <think> block that their prompt asks for: {}. --reasoning keeps it.",
                of_turns(checks.without_asked_reasoning)
            ),
        ),
        (checks.rebuilt, format!("Rebuilt in the form that the prompt asks for: {}.", of_turns(checks.rebuilt))),
        (checks.against_prompt, format!("Calls where the prompt asks for text: {}.", of_turns(checks.against_prompt))),
        (
            checks.repeated,
            format!("Given to the model as examples or history: {}. --mask-as marks them.", of_turns(checks.repeated)),
        ),
        (
            checks.one_sided_rows,
            format!(
                "With no request or no reply: {}. --to trl leaves those out.",
                counted(checks.one_sided_rows, "row")
            ),
        ),
        (checks.not_trained, format!("Marked as not to be trained on: {}.", counted(checks.not_trained, "turn"))),
        (checks.truncated_rows, format!("Cut short to fit: {}.", counted(checks.truncated_rows, "row"))),
        (
            checks.masks,
            format!(
                "In turns that are trained on: {}. --where 'credentials = 0' drops those sessions.",
                counted(checks.masks, "mask")
            ),
        ),
    ];
    lines.into_iter().filter(|(count, _)| *count > 0).map(|(_, line)| line).collect()
}

fn checks(card: &mut Document, checks: &RowChecks) {
    if checks.turns == 0 {
        return;
    }
    let rows = [
        ("Turns with private reasoning in their text", checks.with_reasoning),
        ("Turns whose only text was reasoning", checks.emptied),
        ("Turns in a form that their prompt forbids", checks.against_prompt),
        ("Turns that lost a call with no result", checks.missing_a_call),
        ("Empty results that the source does not have", checks.empty_results),
        ("Masks in turns that are trained on", checks.masks),
    ];
    let table = Table::new(["Check", ">Found"], rows.map(|(check, count)| [check.into(), grouped(count)]));
    card.section(format!("Checks of the {} that it teaches", counted(checks.turns, "turn")), table);
    worth_knowing(checks).into_iter().for_each(|line| card.item(line, Vec::new()));
}

fn lengths(card: &mut Document, about: &About) {
    let tokens = &about.estimated_tokens;
    let row = [tokens.least, tokens.median, tokens.p90, tokens.most, tokens.total].map(grouped);
    card.section("Lengths", Table::new([">Shortest", ">Median", ">90th percentile", ">Longest", ">All cases"], [row]));
    let limit = about.max_tokens.map(|most| format!(" No row has more than {}.", grouped(most)));
    let method = match about.tokens_are_counted {
        true => "counted by the tokenizer in its chat template",
        false => "estimated from bytes and not counted by a tokenizer",
    };
    card.text(format!("These are tokens, {method}.{}", limit.unwrap_or_default()));
}

fn privacy(card: &mut Document, about: &About) {
    let (redaction, mut points) = (&about.redaction, Vec::new());
    let kinds = redaction
        .by_kind
        .iter()
        .filter(|(kind, _)| **kind != OWN_KIND)
        .map(|(kind, count)| format!("{kind} {}", grouped(*count)));
    points.push(match redaction.masked {
        _ if !redaction.enabled => "Credentials are not masked.".into(),
        0 => "No credential was found to mask.".into(),
        masked => format!("Masked {}: {}.", counted(masked, "credential"), kinds.collect_vec().join(", ")),
    });
    if redaction.own_patterns > 0 {
        points.push(format!("Patterns given with `--redact` matched {}.", counted(redaction.own_matches, "time")));
    }
    points.push(match about.anonymized {
        _ if about.people == PeopleSeen::default() => {
            "No home folder, email address or public IP address was found.".into()
        }
        true => format!("Replaced with stand-ins: {}.", people_in_words(about.people)),
        false => format!("Not replaced: {}.", people_in_words(about.people)),
    });
    points.push(format!("Private reasoning is {}.", if about.reasoning { "included" } else { "left out" }));
    card.heading("What was masked");
    points.into_iter().for_each(|point| card.item(point, Vec::new()));
    card.text(
        "Masking goes by shape. It misses people's names in prose, source code, and secrets that look like words.",
    );
}
