//! What a portable script must make sure of as it runs, where sessift could not read the archives itself.
//!
//! The checks decide nothing. Wherever the library might see other sessions than the stored ones, the engine stops.

use crate::analysis::columns::tables::can_record_sql;
use crate::analysis::expression::Dialect;
use crate::analysis::frame::quoted;
use crate::analysis::producers::PRODUCERS;
use crate::model::{Fact, Source};

const MERGE: &str = "merge them with sessift export, or name them to sessift sql as local folders";

pub struct Checks<'a> {
    pub dialect: Dialect,
    pub sources: &'a [&'static Source],
    /// The archive format that this release writes.
    pub format_version: u64,
    /// How many archives were named. With none, there may be any number.
    pub archives: usize,
    /// The stored sessions of the sources that are judged, as SQL.
    pub selected: &'a str,
    /// The profile is `full-cycle` only because none was named.
    pub assumes_profile: bool,
    /// The verdicts rest on columns that an archive of an earlier release lacks.
    pub needs_newer_columns: bool,
}

impl Checks<'_> {
    /// A query with a `reason` for each check that fails, or nothing if there is no check.
    pub fn refusals(&self) -> Option<String> {
        let (mut checks, selected) = (Vec::new(), self.selected);
        let is_of_run = can_record_sql(self.sources, Fact::Attempts);
        if self.assumes_profile {
            let swarms = PRODUCERS.iter().map(|producer| quoted(producer.source)).collect::<Vec<_>>().join(", ");
            let others = format!("(SELECT count(*) FROM {selected} WHERE source IN ({swarms})) = 0");
            checks.push(("the default profile of these sessions is all; give sessift sql a --profile".into(), others));
        }
        let too_old = "an archive is too old to be judged as it is stored; upgrade it with sessift export";
        if self.archives > 0 {
            // The library works out an earlier format's later columns and its runs again.
            let earlier =
                format!("NOT {}", self.manifest_has(&format!(r#""format_version":\s*{}\b"#, self.format_version)));
            let is_affected = if self.needs_newer_columns { "true" } else { &is_of_run };
            let affected = format!("SELECT archive FROM {selected} WHERE {is_affected}");
            checks.push((
                too_old.into(),
                format!("EXISTS (SELECT 1 FROM manifests WHERE {earlier} AND archive IN ({affected}))"),
            ));
        } else if self.needs_newer_columns {
            checks.push((too_old.into(), format!("EXISTS (SELECT 1 FROM {selected} WHERE unscored_as_zero IS NULL)")));
        }
        if self.archives != 1 {
            checks.push((
                format!("the archives share sessions, families, history, runs or swarms; {MERGE}"),
                self.are_related(),
            ));
        }
        if self.archives > 1 {
            let forgot =
                format!("EXISTS (SELECT 1 FROM manifests WHERE {})", self.manifest_has(r#""forgotten":\s*\[\s*""#));
            checks.push((format!("an archive has forgotten sessions that another may hold; {MERGE}"), forgot));
        }
        let select = |(reason, condition): (String, String)| {
            format!("SELECT {} AS reason WHERE {condition}", self.dialect.string(&format!("sessift: {reason}")))
        };
        checks.into_iter().map(select).reduce(|all, next| format!("{all}\nUNION ALL\n{next}"))
    }

    fn manifest_has(&self, pattern: &str) -> String {
        format!("{}(content, {})", self.dialect.pick("regexp_matches", "regexp_like"), self.dialect.string(pattern))
    }

    /// True if two archives have anything in common that could make one's sessions depend on the other's.
    fn are_related(&self) -> String {
        let [is_of_run, has_shared_ids] =
            [Fact::Attempts, Fact::SharedIds].map(|fact| can_record_sql(self.sources, fact));
        let ids = format!("session_id, family_id, parent_id, CASE WHEN {is_of_run} OR {has_shared_ids} THEN '' END");
        let each_id = self.dialect.pick(format!("unnest([{ids}])"), format!("explode(array({ids}))"));
        let links = format!(
            "SELECT archive, source, {each_id} AS link FROM {}\n    \
             UNION ALL SELECT archive, source, CAST(copy_key AS STRING) AS link FROM archived_events",
            self.selected
        );
        format!(
            "EXISTS (\n  SELECT 1 FROM (\n    {links}\n  ) links WHERE link IS NOT NULL \
             GROUP BY source, link HAVING min(archive) <> max(archive)\n)"
        )
    }

    /// A condition that raises the first `reason` of the view `refusals` as an error.
    pub fn raise(&self) -> String {
        let raise = self.dialect.pick("error", "raise_error");
        format!("(SELECT CASE WHEN min(reason) IS NULL THEN true ELSE {raise}(min(reason)) END FROM refusals)")
    }
}
