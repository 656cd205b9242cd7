//! Splits what each attempt spent among the models that served its requests, for `--by model`.

use foldhash::HashMap;
use itertools::{Itertools, izip};
use polars::prelude::*;

use super::attempts::Attempts;
use super::spend::Spend;
use crate::analysis::behaviour::{Dollars, Share};
use crate::analysis::columns::tables::can_record;
use crate::analysis::frame::columns;
use crate::analysis::{Note, Tables, Unit};
use crate::error::Result;
use crate::model::Fact;
use crate::model::model_name::is_same_model;

/// For each attempt, the shares of its sessions. A model that is the attempt's own has the attempt's name for it.
pub fn shares_by_attempt(attempts: &Attempts, tables: &Tables) -> Result<Vec<Vec<Share>>> {
    let is_family = attempts.unit == Unit::Family;
    // These are the sessions whose tokens and cost an attempt has as its own.
    let sessions = tables.sessions.clone().lazy().filter(col("housekeeping").and(lit(is_family)).not());
    let is_folded = can_record(&tables.sources, Fact::Attempts).or(lit(is_family));
    let spent = ["model", "input_tokens", "output_tokens", "priced_cost_usd", "unpriced_requests", "usage_by_model"];
    let head = when(is_folded).then(col("family_id")).otherwise(col("session_id")).alias("head");
    let sessions =
        sessions.select([columns(["source", "session_id"]), columns(spent), vec![head]].concat()).collect()?;

    let places: HashMap<(&str, &str), usize> =
        attempts.list.iter().map(|attempt| (&*attempt.source, &*attempt.session_id)).zip(0..).collect();
    let own_models = attempts.frame.column("model")?.str()?.iter().collect_vec();
    let [sources, ids, heads, models, splits] =
        ["source", "session_id", "head", "model", "usage_by_model"].map(|name| sessions.column(name)?.str());
    let keys = izip!(sources?.iter().flatten(), ids?.iter().flatten(), heads?.iter().flatten());
    let mut by_attempt = vec![Vec::new(); attempts.list.len()];
    for ((source, id, head), model, split, whole) in izip!(keys, models?.iter(), splits?.iter(), wholes(&sessions)?) {
        // A worker whose head the selection lacks is an attempt of its own.
        let Some(place) = places.get(&(source, head)).or_else(|| places.get(&(source, id))) else { continue };
        let mut shares = match split {
            Some(split) => serde_json::from_str(split)?,
            None => vec![Share { model: model.map(Into::into), ..whole }],
        };
        for share in shares.iter_mut().filter(|share| is_same_model(share.model.as_deref(), own_models[*place])) {
            share.model = own_models[*place].map(Into::into);
        }
        by_attempt[*place].extend(shares);
    }
    Ok(by_attempt)
}

/// What a reader must know where some attempt used more than its own model.
pub fn notes_on_models(attempts: &Attempts, shares: &[Vec<Share>]) -> Result<Vec<Note>> {
    let own_models = attempts.frame.column("model")?.str()?.iter();
    let uses_another = |(own, shares): &(Option<&str>, &Vec<Share>)| {
        shares.iter().any(|share| share.model.as_deref() != *own && !Spend::from(share).is_empty())
    };
    let with = |test: fn(&Share) -> bool| shares.iter().filter(|shares| shares.iter().any(test)).count();
    let (mut notes, unit) = (Vec::new(), attempts.unit);
    if let mixed @ 1.. = own_models.zip(shares).filter(uses_another).count() {
        notes.push(Note::SeveralModels(mixed, unit));
    }
    if let apportioned @ 1.. = with(|share| share.is_apportioned) {
        notes.push(Note::ApportionedCost(apportioned, unit));
    }
    if let undivided @ 1.. = with(|share| share.is_in_undivided_total) {
        notes.push(Note::UndividedCost(undivided, unit));
    }
    Ok(notes)
}

/// All that each session spent, as a share that names no model.
fn wholes(sessions: &DataFrame) -> Result<impl Iterator<Item = Share>> {
    let [input, output, unpriced] =
        ["input_tokens", "output_tokens", "unpriced_requests"].map(|name| sessions.column(name)?.i64());
    let rows =
        izip!(input?.iter(), output?.iter(), unpriced?.iter(), sessions.column("priced_cost_usd")?.f64()?.iter());
    Ok(rows.map(|(input_tokens, output_tokens, unpriced, priced)| Share {
        input_tokens,
        output_tokens,
        priced_cost_usd: priced.map(Dollars::from),
        unpriced_requests: unpriced.unwrap_or(0),
        ..Share::default()
    }))
}
