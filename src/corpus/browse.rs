//! Gathers what a page shows of each session that it lists.

use std::sync::Arc;

use itertools::Itertools;
use polars::prelude::{IdxCa, IdxSize, IntoLazy};

use super::Selected;
use super::prepared::Prepared;
use crate::analysis::findings::outline::Outline;
use crate::analysis::frame::{FrameExt, columns};
use crate::analysis::stats::audit::Audit;
use crate::analysis::stats::browse::Browse;
use crate::analysis::stats::scoring::Attempts;
use crate::analysis::{Filter, SessionKey, Verdicts, findings};
use crate::error::Result;
use crate::ingest::load::KeptEvents;

impl Selected<'_> {
    pub(super) fn browse(
        &self,
        prepared: &Prepared,
        audit: &Audit,
        filter: &Filter,
        verdicts: &Verdicts,
    ) -> Result<Browse> {
        let events = prepared.events()?;
        let mut browse = Browse::new(audit, &prepared.population, filter, verdicts, events.scan()?)?;
        if browse.sessions.is_empty() {
            return Ok(browse);
        }
        browse.add_findings(findings::all(&prepared.families(&self.selection)?, events.scan()?)?);
        let listed = browse.sessions.iter().map(|session| (session.key.clone(), session.parent_id.clone()));
        let outlines = outlines(events, listed.collect())?;
        browse.sessions.iter_mut().zip(outlines).for_each(|(session, outline)| session.outline = outline);
        Ok(browse)
    }
}

/// Gives the attempts that a page has room for their steps.
pub(super) fn add_outlines(attempts: &mut Attempts, events: &KeptEvents) -> Result<()> {
    let rows = attempts.on_a_page();
    let listed = attempts.frame.take(&IdxCa::from_vec("".into(), rows.iter().map(|row| *row as IdxSize).collect()))?;
    let keys: Vec<SessionKey> = listed.lazy().select(columns(SessionKey::COLUMNS)).records()?;
    for (row, outline) in rows.into_iter().zip(outlines(events, keys.into_iter().map(|key| (key, None)).collect())?) {
        Arc::make_mut(&mut attempts.list[row]).outline = Some(outline.into());
    }
    Ok(())
}

/// `sessions` has each one's key and its parent.
fn outlines(events: &KeptEvents, sessions: Vec<(SessionKey, Option<String>)>) -> Result<Vec<Outline>> {
    let each_alone = sessions.iter().map(|(key, _)| vec![key.clone()]).collect_vec();
    let mut outlines = vec![Outline::default(); sessions.len()];
    events.for_each_light_group(
        &each_alone,
        |_| false,
        |index, events| {
            let (key, parent_id) = &sessions[index];
            outlines[index] = Outline::new(&key.session_id, parent_id.clone(), events);
            Ok(())
        },
    )?;
    Ok(outlines)
}
