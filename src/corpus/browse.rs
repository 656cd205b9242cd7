//! Gathers what the audit's page shows of each session that it lists.

use itertools::Itertools;

use super::Selected;
use super::prepared::Prepared;
use crate::analysis::stats::browse::Browse;
use crate::analysis::{Filter, Verdicts, findings};
use crate::error::Result;

impl Selected<'_> {
    pub(super) fn browse(&self, prepared: &Prepared, filter: &Filter, verdicts: &Verdicts) -> Result<Browse> {
        let events = prepared.events()?;
        let mut browse = Browse::new(&prepared.population, filter, verdicts, events.scan()?)?;
        if browse.sessions.is_empty() {
            return Ok(browse);
        }
        browse.add_findings(findings::all(&prepared.families(&self.selection)?, events.scan()?)?);
        let each_alone = browse.sessions.iter().map(|session| vec![session.key.clone()]).collect_vec();
        events.for_each_light_group(
            &each_alone,
            |_| false,
            |index, events| {
                browse.sessions[index].add_timeline(events);
                Ok(())
            },
        )?;
        Ok(browse)
    }
}
