//! A session, whole: with its verdict and the evidence, or blind for rating, or beside another.

use foldhash::HashSet;
use itertools::Itertools;
use minijinja::{Value, context};

use super::{Page, sessions};
use crate::analysis::filter::explain::{RuleVerdict, rule_verdicts};
use crate::analysis::filter::judgements::{self, Judgement};
use crate::analysis::findings::timeline::Entry;
use crate::analysis::frame::{is, rows};
use crate::analysis::stats::browse::Figure;
use crate::analysis::{Unit, Verdicts};
use crate::corpus::Family;
use crate::error::{Error, Result};
use crate::report::documents::explain::{self, observed, verdict_word};
use crate::report::html::audit::rows::{title, written};
use crate::report::html::timeline::transcript;
use crate::report::{Document, short_path};
use crate::view::queue;
use crate::view::state::own_text;
use crate::view::workbench::pattern_of_words;
use crate::wording::{counted, preview};

/// The first two give no verdict away, unless a rule is about them.
const FACTS: [&str; 9] =
    ["source", "model", "run", "outcome", "score", "tool_calls", "cost_usd", "duration_ms", "start_time"];
const MOST_OTHER_ATTEMPTS: usize = 12;

pub fn draw(page: &Page) -> Result<String> {
    let row = chosen_row(page, "id")?;
    let verdicts = verdicts_on(page, row)?;
    let mut judged_said = Document::default();
    explain::judgements(&mut judged_said, &judgements_on(page, row));
    let listed = sessions::choose(page).map(|chosen| chosen.rows).unwrap_or_default();
    let place = listed.iter().position(|other| *other == row);
    let neighbour = |offset: isize| {
        let other = listed.get(place?.checked_add_signed(offset)?)?;
        Some(page.state.link_changing("session", &[("id", &page.judged.address(*other)), ("mark", "")]))
    };
    let content = context! {
        previous => neighbour(-1),
        next => neighbour(1),
        list => page.state.link_changing("sessions", &[("id", ""), ("mark", ""), ("full", ""), ("reasoning", "")]),
        rules => verdicts.iter().map(|verdict| rule_line(page, verdict)).collect::<Value>(),
        judgements => judged_said,
        attempts => other_attempts(page, row)?,
        rating => rating_of(page, row)?,
        session => describe(page, row, Some(&verdicts))?,
        ..text_choices(page, "session")
    };
    page.render("session.html", &page.title_of(row), content)
}

pub fn draw_next_to_rate(page: &Page) -> Result<String> {
    let (ratings, skipped) = (page.ratings()?, page.state.number("skipped"));
    // Only a rating that is saved gives its session's verdict away.
    let last = chosen_row(page, "last").ok().and_then(|row| Some((row, ratings.get(&row)?.is_good?)));
    let last = last.map(|(row, is_good)| {
        context! { is_good, title => page.title_of(row), href => page.link_to_session(row), dropped_by => page.judged.dropped_by(row) }
    });
    let drawn = queue::draw(&page.judged, &ratings, skipped, chosen_row(page, "not").ok());
    let address = drawn.map(|row| page.judged.address(row)).unwrap_or_default();
    let content = context! {
        is_queue => true,
        last,
        rated => counted(ratings.values().filter(|rating| rating.is_good.is_some()).count(), "rating"),
        skip => page.state.link("rate", &[("skipped", &(skipped + 1).to_string()), ("not", &address)]),
        session => drawn.map(|row| describe(page, row, None)).transpose()?,
        rating => drawn.map(|row| rating_of(page, row)).transpose()?,
        ..text_choices(page, "rate")
    };
    page.render("session.html", "Rate", content)
}

pub fn draw_side_by_side(page: &Page) -> Result<String> {
    let side = |key: &str| {
        let row = chosen_row(page, key)?;
        describe(page, row, Some(&verdicts_on(page, row)?))
    };
    page.render("compare.html", "Side by side", context! { sides => [side("a")?, side("b")?] })
}

fn chosen_row(page: &Page, key: &str) -> Result<usize> {
    page.judged.row_of(page.state.get(key).ok_or_else(|| Error::usage("the address names no session"))?)
}

fn verdicts_on(page: &Page, row: usize) -> Result<Vec<RuleVerdict>> {
    let (judged, loaded) = (&page.judged, page.workbench.loaded()?);
    let population = judged.population.narrowed_to(&judged.key(row)?)?;
    let (members, events) = (population.all_member_keys()?, loaded.events()?);
    let own = Verdicts {
        rules: judged.verdicts.rules.clone(),
        judged: judged.frame().slice(row as i64, 1),
        thinning_keys: Default::default(),
    };
    rule_verdicts(&loaded.tables, &population, &own, &judged.filter, events.scan_of(&members)?, |members| {
        events.cite(members)
    })
}

fn judgements_on(page: &Page, row: usize) -> Vec<Judgement> {
    rows(page.judged.frame().slice(row as i64, 1)).flat_map(|row| judgements::in_row(&row)).collect()
}

/// Without `verdicts` it gives away nothing of what the filter says.
fn describe(page: &Page, row: usize, verdicts: Option<&[RuleVerdict]>) -> Result<Value> {
    let (judged, state) = (&page.judged, &page.state);
    let family = Family::of(&page.workbench.corpus, page.workbench.loaded()?, judged.key(row)?)?;
    let family = if judged.population.unit == Unit::Session { family.below_named() } else { family };
    let mut timeline = family.timeline(state.get("reasoning").is_some())?;
    timeline.is_full = state.get("full").is_some();

    let marked = verdicts.into_iter().flatten().filter(|verdict| is_marked(page, verdict)).map(|verdict| {
        let events: HashSet<_> = verdict.evidence.iter().map(|it| (it.session_id.as_str(), it.seq)).collect();
        (preview(&verdict.rule, 40), events)
    });
    let judgements = verdicts.map(|_| judgements_on(page, row)).unwrap_or_default();
    let quoted = judgements.iter().map(|judgement| {
        let events = judgement.quotes.iter().map(|quote| (quote.source.session_id.as_str(), quote.source.seq));
        (format!("quoted for {}", judgement.column), events.collect())
    });
    let found = sessions::searched_words(page).map(pattern_of_words).transpose()?.map(|pattern| {
        let has_them = |text: &String| pattern.is_match(text);
        let found = timeline.entries.iter().filter(|it| has_them(&it.text) || it.output.as_ref().is_some_and(has_them));
        ("found".to_owned(), found.map(|entry| (entry.session_id.as_str(), entry.event)).collect::<HashSet<_>>())
    });
    let lacks_words = found.as_ref().is_some_and(|(_, events)| events.is_empty());
    let marked = marked.chain(quoted).chain(found).collect_vec();
    let marks = |entry: &Entry| {
        let citing = marked.iter().filter(|(_, events)| events.contains(&(entry.session_id.as_str(), entry.event)));
        citing.map(|(rule, _)| rule.clone()).collect()
    };
    let names = &FACTS[..if verdicts.is_some() { FACTS.len() } else { 2 }];
    let cells = rows(judged.take(&[row], names.iter().copied())?).next().unwrap_or_default();
    let facts = names.iter().filter(|name| !cells[**name].is_null()).map(|name| {
        let figure = Figure { column: (*name).into(), is_numeric: false };
        vec![title(&figure), written(&figure, &cells[*name])]
    });
    Ok(context! {
        title => page.title_of(row),
        id => judged.text("session_id", row),
        file => judged.text("file", row).map(short_path),
        address => own_text(&judged.address(row)),
        href => page.link_to_session(row),
        has_verdict => verdicts.is_some(),
        dropped_by => verdicts.and(judged.dropped_by(row)),
        lacks_words,
        facts => facts.collect::<Value>(),
        timeline => transcript(&timeline, marks),
    })
}

/// The evidence of the rule that the address names, or else of those that it fails.
fn is_marked(page: &Page, verdict: &RuleVerdict) -> bool {
    page.state.get("mark").map_or(!verdict.passed, |rule| rule == verdict.rule)
}

fn rule_line(page: &Page, verdict: &RuleVerdict) -> Value {
    let has_evidence = !verdict.evidence.is_empty();
    context! {
        rule => (verdict.rule != verdict.condition).then_some(&verdict.rule),
        verdict => verdict_word((!verdict.not_recorded).then_some(verdict.passed)),
        passed => verdict.passed,
        condition => verdict.condition,
        observed => preview(&observed(&verdict.observed), 300),
        events => has_evidence.then(|| counted(verdict.evidence.len(), "event")),
        mark => (!is_marked(page, verdict)).then(|| page.state.link_changing("session", &[("mark", &verdict.rule)])),
    }
}

fn rating_of(page: &Page, row: usize) -> Result<Value> {
    let rating = page.ratings()?.remove(&row);
    Ok(context! {
        is_good => rating.as_ref().and_then(|rating| rating.is_good),
        note => own_text(rating.as_ref().map_or("", |rating| &rating.note)),
    })
}

fn other_attempts(page: &Page, row: usize) -> Result<Vec<Value>> {
    let judged = &page.judged;
    let Some(task) = judged.text("task", row) else { return Ok(Vec::new()) };
    let others = judged.rows_where(is("task", task))?.into_iter().filter(|other| *other != row);
    let links = others.take(MOST_OTHER_ATTEMPTS).zip(1..).map(|(other, number)| {
        let label = ["run", "outcome"].into_iter().filter_map(|name| judged.text(name, other)).join(", ");
        let href = page.state.link("compare", &[("a", &judged.address(row)), ("b", &judged.address(other))]);
        context! { text => format!("{number}. {}", preview(&label, 60)), href }
    });
    Ok(links.collect())
}

fn text_choices(page: &Page, name: &str) -> Value {
    let link = |key: &str| page.state.get(key).is_none().then(|| page.state.link_changing(name, &[(key, "1")]));
    context! { full => link("full"), reasoning => link("reasoning") }
}
