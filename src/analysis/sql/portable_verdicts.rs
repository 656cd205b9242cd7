//! The views of a portable script that judge `sessions`.

use itertools::Itertools;

use crate::analysis::columns::added;
use crate::analysis::expression::{Dialect, Expression, SqlWriter};
use crate::analysis::filter::thinning::Thinning;
use crate::analysis::frame::VERSION;
use crate::analysis::providers::counts::Count;
use crate::analysis::providers::measures::Measure;
use crate::analysis::{Rule, Unit};
use crate::choice::Choice;
use crate::error::{Error, Result};

pub struct VerdictViews<'a> {
    pub dialect: Dialect,
    pub rules: &'a [Rule],
    pub counts: &'a [Count],
    pub measures: &'a [Measure],
    pub unit: Unit,
}

fn all_of(columns: impl IntoIterator<Item = String>) -> String {
    columns.into_iter().map(|column| format!("coalesce({column}, false)")).chain(["true".into()]).join(" AND ")
}

/// The column of one rule's verdict. That of a rule that thins differs when an earlier rule is `off`.
fn verdict(index: usize, off: Option<usize>) -> String {
    off.map_or(format!("rule_{index}"), |off| format!("rule_{index}_without_{off}"))
}

impl VerdictViews<'_> {
    /// True for those that pass the first `rules`, if one of them is `off`.
    fn passes(&self, rules: usize, off: Option<usize>) -> String {
        let on = (0..rules).filter(|index| Some(*index) != off);
        all_of(on.map(|index| verdict(index, off.filter(|off| *off < index && self.rules[index].thinning.is_some()))))
    }

    /// Numbers those that `entered` within each group, and passes the first few.
    fn thinned(&self, rule: &Rule, thinning: Thinning, entered: &str) -> Result<String> {
        let (last_key, most) = match thinning {
            Thinning::Duplicates => ("source, session_id".to_owned(), 1),
            Thinning::NearDuplicates => {
                let error = Error::usage(format!("{} cannot find near duplicates", self.dialect.name()));
                return Err(rule.blamed_for(error.with_hint("leave this rule out, or let sessift apply it")));
            }
            Thinning::PerTask { most, seed } => {
                let key = format!("'{seed}:' || source || ':' || session_id");
                (self.dialect.pick(format!("sha256({key})"), format!("sha2({key}, 256)")), most)
            }
        };
        let preferred = rule.prefer.iter().enumerate().map(|(place, key)| {
            format!("prefer_{place}{} NULLS LAST", if key.starts_with('-') { " DESC" } else { "" })
        });
        let (group, order) = (thinning.group_column(), preferred.chain([last_key]).join(", "));
        Ok(format!(
            "(NOT ({entered}) OR {group} IS NULL OR row_number() OVER (PARTITION BY {entered}, {group} ORDER BY {order}) <= {most})"
        ))
    }

    /// The value that one key of `--prefer` sorts by.
    fn preferred(&self, key: &str, writer: &mut SqlWriter) -> Result<String> {
        let name = key.trim_start_matches('-');
        let as_rule = Rule::custom(&format!("--prefer {key}"), &format!("{name} IS NULL"))?;
        as_rule.expression(self.unit == Unit::Family, self.measures)?;
        self.refuse_undefined_count(&as_rule)?;
        if name == VERSION { writer.write(&Expression::version_order()) } else { Ok(self.dialect.identifier(name)) }
    }

    fn refuse_undefined_count(&self, rule: &Rule) -> Result<()> {
        let is_undefined =
            |name: &&String| added::is_count(name) && self.counts.iter().all(|count| count.column != **name);
        rule.observes.iter().find(is_undefined).map_or(Ok(()), |name| {
            Err(rule
                .blamed_for(Error::usage(format!("there is no column `{name}`")).with_hint("define it with --count")))
        })
    }

    pub fn session_verdicts(&self) -> Result<String> {
        let mut writer = SqlWriter::new(self.dialect, "source, session_id");
        let mut columns = String::new();
        if self.rules.iter().any(|rule| rule.thinning.is_some()) {
            columns += ", task, conversation_hash";
        }
        for (place, key) in self.rules.last().iter().flat_map(|rule| &rule.prefer).enumerate() {
            columns += &format!(", {} AS prefer_{place}", self.preferred(key, &mut writer)?);
        }
        for (index, rule) in self.rules.iter().enumerate().filter(|(_, rule)| rule.thinning.is_none()) {
            self.refuse_undefined_count(rule)?;
            let expression = rule.expression(self.unit == Unit::Family, self.measures)?;
            let condition = writer.write(&expression).map_err(|error| rule.blamed_for(error))?;
            columns += &format!(",\n    {condition} AS rule_{index}");
        }
        let mut judged =
            format!("SELECT source, session_id, session_type{columns}\n  FROM {}", writer.source("sessions"));
        for (index, rule) in self.rules.iter().enumerate() {
            let Some(thinning) = rule.thinning else { continue };
            let cases = [None].into_iter().chain((0..index).map(Some));
            let column = |off| {
                Ok(format!("{} AS {}", self.thinned(rule, thinning, &self.passes(index, off))?, verdict(index, off)))
            };
            let thinned = cases.map(column).collect::<Result<Vec<_>>>()?;
            judged = format!("SELECT *,\n    {}\n  FROM ({judged}) t{index}", thinned.join(",\n    "));
        }
        let first_failed = self.rules.iter().enumerate().map(|(index, rule)| {
            format!("WHEN NOT coalesce(rule_{index}, false) THEN {} ", self.dialect.string(&rule.name))
        });
        Ok(format!(
            "SELECT *,\n  {} AS passed,\n  CASE {}WHEN false THEN '' END AS dropped_by\nFROM (\n  {judged}\n) r",
            self.passes(self.rules.len(), None),
            first_failed.format(""),
        ))
    }

    pub fn verdicts(&self) -> String {
        let row = |step: usize, name: &str, verdict: &str, entered: &str, others: &str| {
            format!(
                "SELECT source, session_id, {step} AS step, {} AS rule, coalesce({verdict}, false) AS passed, {verdict} IS NULL AS not_recorded,\n  \
                 {entered} AS entered,\n  {others} AS passed_others\nFROM session_verdicts",
                self.dialect.string(name)
            )
        };
        let rows = self.rules.iter().enumerate().map(|(index, rule)| {
            let (entered, others) = (self.passes(index, None), self.passes(self.rules.len(), Some(index)));
            row(index + 1, &rule.name, &verdict(index, None), &entered, &others)
        });
        if self.rules.is_empty() {
            row(0, "", "true", "true", "true") + " WHERE false"
        } else {
            rows.format("\nUNION ALL\n").to_string()
        }
    }
}

pub const CASCADE: &str = "\
SELECT step, rule,
  count(CASE WHEN entered THEN 1 END) AS entered,
  count(CASE WHEN entered AND NOT passed THEN 1 END) AS dropped,
  count(CASE WHEN entered AND passed THEN 1 END) AS remaining,
  count(CASE WHEN NOT passed THEN 1 END) AS fails_alone,
  count(CASE WHEN passed_others THEN 1 END) AS passed_without,
  count(CASE WHEN entered AND not_recorded THEN 1 END) AS not_recorded
FROM verdicts GROUP BY step, rule";
