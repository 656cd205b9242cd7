//! The active filter as SQL for DuckDB and Spark, from the same definitions that polars runs.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::portable_checks::Checks;
use super::portable_sessions::SessionViews;
use super::portable_verdicts::{CASCADE, VerdictViews};
use super::reconcile::Differences;
use super::scan::{Archive, scan, view};
use crate::analysis::columns::column::{RollUp, SessionColumn};
use crate::analysis::columns::definitions::{REVIEWS_WITH_INFERRED, SESSION_COLUMNS, column_names};
use crate::analysis::columns::outcome::outcome_sql;
use crate::analysis::columns::roll_up::HAS_DURATION;
use crate::analysis::columns::session_type::session_type_sql;
// Callers meet it here, with the script that it is for.
pub use crate::analysis::expression::Dialect;
use crate::analysis::expression::{SESSION_NUMBER, SqlWriter};
use crate::analysis::providers::counts::Count;
use crate::analysis::providers::measures::Measure;
use crate::analysis::{Rule, Unit};
use crate::error::Result;
use crate::model::{ColumnType, Source};

pub struct Script<'a> {
    pub dialect: Dialect,
    /// With none, the script expects the two `archived_*` views to exist.
    pub archives: Vec<Archive<'a>>,
    /// Absent if the archives could not be read. The script then checks them as it runs.
    pub differences: Option<Differences>,
    /// The profile was chosen without a look at the sessions.
    pub assumes_profile: bool,
    /// The archive format that this release writes.
    pub format_version: u64,
    pub sources: Vec<&'static Source>,
    pub rules: &'a [Rule],
    pub counts: &'a [Count],
    pub measures: &'a [Measure],
    pub unit: Unit,
    pub infer_reviews: bool,
    pub only_sources: &'a [String],
}

/// The columns that do not follow from the others.
pub(super) fn base_columns() -> impl Iterator<Item = &'static SessionColumn> {
    SESSION_COLUMNS.iter().filter(|column| column.family != RollUp::Recomputed)
}

fn summed(name: &str) -> String {
    format!("CAST(sum(CASE WHEN housekeeping THEN 0 * {name} ELSE {name} END) AS BIGINT)")
}

/// What `roll_up::family_count` is to polars.
fn family_count(name: &str) -> String {
    format!("nullif({}, max(CASE WHEN {name} IS NULL AND NOT housekeeping THEN 0 END))", summed(name))
}

/// A column's value for a family.
fn rolled_up(column: &SessionColumn) -> String {
    let name = column.name;
    let value = match column.family {
        RollUp::Shared | RollUp::Recomputed => return name.into(),
        RollUp::FamilyId => "family_id".into(),
        RollUp::Least => format!("min(CASE WHEN NOT housekeeping THEN {name} END)"),
        RollUp::Greatest => format!("max(CASE WHEN NOT housekeeping THEN {name} END)"),
        RollUp::StoredIn(other) => format!("max(CASE WHEN place = 1 THEN {other} END)"),
        RollUp::All => format!("bool_and({name})"),
        RollUp::Sum if column.kind() == ColumnType::Float => format!("sum(CASE WHEN NOT housekeeping THEN {name} END)"),
        RollUp::SumUnless(gaps) => format!(
            "CASE WHEN count(CASE WHEN NOT housekeeping AND {gaps} > 0 THEN 1 END) = 0 \
             THEN sum(CASE WHEN NOT housekeeping THEN {name} END) END"
        ),
        RollUp::Sum if column.is_summed_count() => family_count(name),
        RollUp::Sum => summed(name),
        RollUp::Head => format!("max(CASE WHEN place = 1 THEN {name} END)"),
        RollUp::FirstKnown => format!("min_by({name}, CASE WHEN {name} IS NOT NULL THEN place END)"),
    };
    format!("{value} AS {name}")
}

impl Script<'_> {
    /// Statements that create the views `sessions`, `events`, `session_verdicts`, `verdicts` and `filter_cascade`.
    pub fn render(&self) -> Result<String> {
        let mut statements = scan(self.dialect, &self.archives);
        let selected = self.selected();
        let checks = Checks {
            dialect: self.dialect,
            sources: &self.sources,
            format_version: self.format_version,
            archives: self.archives.len(),
            selected: &selected,
            assumes_profile: self.assumes_profile,
            needs_newer_columns: self.needed_columns()?.iter().any(|name| is_newer_than_version_1(name)),
        };
        let refusals = checks.refusals().filter(|_| self.differences.is_none());
        statements.extend(refusals.iter().map(|query| view("refusals", query)));
        let none = Differences::default();
        let sessions = SessionViews {
            dialect: self.dialect,
            differences: self.differences.as_ref().unwrap_or(&none),
            selected: &selected,
            check: refusals.map(|_| checks.raise()),
        };
        statements.extend(sessions.all().iter().map(|(name, query)| view(name, query)));
        statements.extend((!self.archives.is_empty()).then(|| view("problems", PROBLEMS)));
        let verdicts = VerdictViews {
            dialect: self.dialect,
            rules: self.rules,
            counts: self.counts,
            measures: self.measures,
            unit: self.unit,
        };
        let views = [
            ("sessions", self.units()?),
            ("session_verdicts", verdicts.session_verdicts()?),
            ("verdicts", verdicts.verdicts()),
            ("filter_cascade", CASCADE.to_owned()),
        ];
        let header =
            "-- Generated by sessift. `session_verdicts` has one row per session, and `filter_cascade` one per rule.\n";
        let needs = "-- Expects the views `archived_sessions` and `archived_events`, each with an `archive` column.\n";
        statements.extend(views.map(|(name, query)| view(name, &query)));
        let needs = if self.archives.is_empty() { needs } else { "" };
        Ok(format!("{header}{needs}\n{};\n\nSELECT * FROM filter_cascade ORDER BY step;\n", statements.join(";\n\n")))
    }

    /// The columns of `sessions` that the verdicts rest on, beside those that every release has stored.
    pub fn needed_columns(&self) -> Result<BTreeSet<String>> {
        let mut needed: Vec<&str> = self.rules.iter().flat_map(|rule| &rule.observes).map(String::as_str).collect();
        needed.extend(self.rules.iter().filter_map(|rule| Some(rule.thinning?.group_column())));
        needed.extend(self.rules.iter().flat_map(|rule| &rule.prefer).map(|key| key.trim_start_matches('-')));
        needed.extend(self.measures.iter().flat_map(|measure| measure.witnesses() as Vec<&str>));
        for count in self.counts {
            needed.extend(count.witnesses()?);
        }
        for column in SESSION_COLUMNS.iter().filter(|column| needed.contains(&column.name)).collect_vec() {
            match (column.name, column.family) {
                ("task_attempts" | "task_success_rate", _) => needed.extend(["task", "success", "unscored_as_zero"]),
                ("outcome", _) => needed.extend(["task", "score", "success", "verifier_ran", "ending", "submitted"]),
                (_, RollUp::StoredIn(other)) if self.unit == Unit::Family => needed.push(other),
                _ => {}
            }
        }
        Ok(needed.into_iter().map(String::from).collect())
    }

    /// The stored sessions of the sources that were asked for, to stand after `FROM`.
    fn selected(&self) -> String {
        match self.only_sources.iter().map(|name| self.dialect.string(name)).join(", ") {
            all if all.is_empty() => "archived_sessions s".into(),
            sources => format!("(SELECT * FROM archived_sessions WHERE source IN ({sources})) s"),
        }
    }

    /// `merged_sessions`, with a column for each count.
    fn with_counts(&self) -> Result<String> {
        if self.counts.is_empty() {
            return Ok("merged_sessions".into());
        }
        // A call, its result and its later end share an id, and so count once.
        let key = "CASE WHEN event_type = 'TOOL' AND call_id IS NOT NULL THEN 'call ' || call_id \
                   ELSE CAST(archive AS STRING) || ' ' || CAST(seq AS STRING) END";
        let (mut counted, mut values) = (Vec::new(), Vec::new());
        for count in self.counts {
            let condition = SqlWriter::new(self.dialect, "seq").write(&count.expression()?);
            let (name, condition) = (&count.column, condition.map_err(|error| error.during(&count.column))?);
            let can_tell = count.witnesses()?.iter().map(|name| format!("{name} IS NOT NULL")).join(" AND ");
            counted.push(format!("count(DISTINCT CASE WHEN {condition} THEN {key} END) AS {name}"));
            values.push(format!("CASE WHEN c.{name} > 0 OR {can_tell} THEN coalesce(c.{name}, 0) END AS {name}"));
        }
        Ok(format!(
            "(\n  SELECT m.*, {}\n  FROM merged_sessions m LEFT JOIN (\n    SELECT source, session_id,\n      {}\n    \
             FROM events GROUP BY source, session_id\n  ) c ON m.source = c.source AND m.session_id = c.session_id\n) counted",
            values.join(", "),
            counted.join(",\n      "),
        ))
    }

    /// `sessions`, with a column for each measure.
    fn with_measures(&self, sessions: String) -> Result<String> {
        let with_one = |sessions: String, measure: &Measure| {
            let mut writer = SqlWriter::new(self.dialect, "seq");
            let value = writer.write(&measure.aggregate()?.expression).map_err(|error| measure.blamed_for(error))?;
            let events =
                writer.source(&format!("(SELECT *, source || ':' || session_id AS {SESSION_NUMBER} FROM events) e"));
            let can_tell = measure.witnesses().iter().map(|name| format!("m.{name} IS NOT NULL")).join(" AND ");
            Ok(format!(
                "(\n  SELECT m.*, CASE WHEN {can_tell} THEN v.measured END AS {}\n  FROM (SELECT * FROM {sessions}) m LEFT JOIN (\n    \
                 SELECT source, session_id, max({value}) AS measured FROM {events} GROUP BY source, session_id\n  \
                 ) v ON m.source = v.source AND m.session_id = v.session_id\n) measured",
                measure.column
            ))
        };
        self.measures.iter().try_fold(sessions, with_one)
    }

    /// The figures of a task, within the runs that the rules choose.
    fn task_figures(&self) -> Result<String> {
        let mut task = String::from("task");
        let mut chosen = Vec::new();
        for rule in self.rules.iter().flat_map(|rule| rule.choices_of_runs()) {
            let condition = SqlWriter::new(self.dialect, "").write(&rule.expression(false, &[])?);
            chosen.push(condition.map_err(|error| rule.blamed_for(error))?);
        }
        if !chosen.is_empty() {
            task += &format!(", coalesce({}, false)", chosen.join(" AND "));
        }
        Ok(TASK_FIGURES.replace("PARTITION BY task", &format!("PARTITION BY {task}")))
    }

    fn units(&self) -> Result<String> {
        let counts = || self.counts.iter().map(|count| count.column.clone());
        let inferred = base_columns().map(|column| match column.name {
            "reviews" if self.infer_reviews => format!("{REVIEWS_WITH_INFERRED} AS reviews"),
            name => name.into(),
        });
        let measures = || self.measures.iter().map(|measure| measure.column.clone());
        let sessions = self.with_measures(self.with_counts()?)?;
        let mut from = format!("SELECT {} FROM {sessions}", inferred.chain(counts()).chain(measures()).format(", "));
        if self.unit == Unit::Family {
            let columns =
                base_columns().map(rolled_up).chain(counts().map(|name| format!("{} AS {name}", family_count(&name))));
            let columns =
                columns.chain(measures().map(|name| format!("max(CASE WHEN place = 1 THEN {name} END) AS {name}")));
            let place =
                "row_number() OVER (PARTITION BY source, family_id ORDER BY session_id <> family_id, session_id)";
            from = format!(
                "SELECT\n  {},\n  count(*) AS members\nFROM (SELECT *, {place} AS place FROM ({from}) s) m GROUP BY source, family_id",
                columns.format(",\n  ")
            );
        }
        let duration = match self.dialect {
            Dialect::Duckdb => "(epoch_us(end_time) - epoch_us(start_time)) // 1000",
            Dialect::Spark => "(unix_micros(end_time) - unix_micros(start_time)) DIV 1000",
        };
        Ok(format!(
            "SELECT *,\n  CASE WHEN {HAS_DURATION} THEN {duration} END AS duration_ms,\n  {} AS session_type,\n  {} AS outcome,\n  {}\nFROM ({from}) u",
            session_type_sql(),
            outcome_sql(),
            self.task_figures()?
        ))
    }
}

const TASK_FIGURES: &str = "\
CASE WHEN task IS NOT NULL THEN count(*) OVER (PARTITION BY task) END AS task_attempts,
  CASE WHEN task IS NOT NULL THEN CAST(count(CASE WHEN success THEN 1 END) OVER (PARTITION BY task) AS DOUBLE)
    / nullif(count(CASE WHEN success IS NOT NULL OR unscored_as_zero THEN 1 END) OVER (PARTITION BY task), 0)
  END AS task_success_rate";

const PROBLEMS: &str = "\
SELECT p.* FROM archived_problems p
LEFT JOIN session_copies s ON p.source = s.source AND p.session_id = s.session_id
WHERE p.session_id IS NULL OR s.session_id IS NOT NULL";

/// True for a built-in column of `sessions` that an archive of format version 1 does not store.
fn is_newer_than_version_1(name: &str) -> bool {
    column_names().skip_while(|column| *column != "failed_commands").any(|column| column == name)
}
