//! A rule that is on, built in or the user's own. Cascades, what-ifs, datasets and portable SQL all read it.

use itertools::Itertools;
use polars::prelude::*;

use super::built_in::{BuiltInRule, EXCLUDE_OVERLAP, MAX_TOKENS, Setting, Test, rule_names};
use super::thinning::Thinning;
use crate::analysis::columns::added::{self, ESTIMATED_TOKENS, OVERLAP};
use crate::analysis::columns::definitions::counting_columns;
use crate::analysis::columns::roll_up::{MEMBERS, column_types, column_types_in};
use crate::analysis::expression::{Expression, Type, syntax};
use crate::analysis::frame::narrowed;
use crate::analysis::frame::{Row, any};
use crate::analysis::providers;
use crate::analysis::providers::measures::Measure;
use crate::error::{Error, ErrorCode, Result};
use crate::guard::guarded;
use crate::wording::preview;

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub name: String,
    /// SQL over the columns of `sessions`. True passes; null means that the source cannot tell.
    pub condition: String,
    /// The columns whose values are the observation.
    pub observes: Vec<String>,
    pub threshold: Option<i64>,
    /// What a session that fails it is like, as in "20 with no worker spawn".
    pub shortfall: String,
    pub is_built_in: bool,
    /// Its column is worked out among those that pass the rules before it.
    pub thinning: Option<Thinning>,
    /// The order in which it keeps those, as keys of `--sort`.
    pub prefer: Vec<String>,
}

impl Rule {
    pub fn built_in(rule: &BuiltInRule, setting: Setting, seed: u64, prefer: &[String]) -> Self {
        let thinning = match (rule.test, setting) {
            (Test::IsNoDuplicate, _) => Some(Thinning::Duplicates),
            (Test::IsNoNearDuplicate, _) => Some(Thinning::NearDuplicates),
            (Test::IsWithinCap, Setting::Threshold(most)) => Some(Thinning::PerTask { most, seed }),
            _ => None,
        };
        let (test, threshold) = match (rule.test, setting) {
            (Test::IsWithinCap, Setting::Threshold(most)) => ("IS NULL".into(), Some(most.into())),
            (_, Setting::Threshold(least)) => (format!(">= {least}"), Some(least.into())),
            (Test::AtLeastThreshold | Test::AtLeastOne, _) => (">= 1".into(), Some(1)),
            (Test::IsNull | Test::IsNoDuplicate | Test::IsNoNearDuplicate | Test::IsWithinCap, _) => {
                ("IS NULL".into(), None)
            }
            (Test::IsZero, _) => ("= 0".into(), Some(0)),
        };
        Self {
            name: rule.name.into(),
            condition: format!("{} {test}", rule.column),
            observes: vec![rule.column.into()],
            threshold,
            shortfall: rule.shortfall.into(),
            is_built_in: true,
            thinning,
            prefer: if matches!(rule.test, Test::IsNoNearDuplicate | Test::IsWithinCap) {
                prefer.into()
            } else {
                Vec::new()
            },
        }
    }

    pub fn excluding_overlap() -> Self {
        Self {
            name: EXCLUDE_OVERLAP.into(),
            condition: format!("{OVERLAP} IS NULL"),
            observes: vec![OVERLAP.into()],
            threshold: None,
            shortfall: "in the benchmark".into(),
            is_built_in: true,
            thinning: None,
            prefer: Vec::new(),
        }
    }

    pub fn max_tokens(most: u64) -> Self {
        Self {
            name: MAX_TOKENS.into(),
            condition: format!("{ESTIMATED_TOKENS} <= {}", most.min(i64::MAX as u64)),
            observes: vec![ESTIMATED_TOKENS.into()],
            shortfall: "too long".into(),
            threshold: None,
            is_built_in: true,
            thinning: None,
            prefer: Vec::new(),
        }
    }

    pub fn is_about(&self, column: &str) -> bool {
        self.observes.iter().any(|observed| observed == column)
    }

    /// A user's rule. Everything that can be checked without the data is checked here.
    pub fn custom(name: &str, condition: &str) -> Result<Self> {
        if rule_names().chain([EXCLUDE_OVERLAP]).any(|built_in| built_in == name) {
            return Err(Error::usage(format!("`{name}` is the name of a built-in rule"))
                .with_hint("write a condition such as `reviews > 0`, under another name"));
        }
        let observes = match Expression::names_in(condition) {
            Ok(names) if names.iter().any(|name| added::depends_on_data(name) || name == OVERLAP) => {
                names.into_iter().collect()
            }
            names => parse(name, condition, &types_without_data(&names.unwrap_or_default()))?.columns(),
        };
        Ok(Self {
            name: name.into(),
            condition: condition.into(),
            observes,
            threshold: None,
            shortfall: "fails your rule".into(),
            is_built_in: false,
            thinning: None,
            prefer: Vec::new(),
        })
    }

    /// The columns of a row that it looks at.
    pub fn observed_in(&self, row: &Row) -> Row {
        self.observes.iter().filter_map(|column| Some((column.clone(), row.get(column)?.clone()))).collect()
    }

    /// The condition for the events behind the observation, if it is a count of events.
    pub fn evidence(&self, infer_reviews: bool) -> Result<Option<Expr>> {
        let counts_inferred = infer_reviews && self.is_about("reviews");
        let is_observed = |name: &str| self.is_about(name) || counts_inferred && name == "inferred_reviews";
        let observed = counting_columns().filter(|(column, _)| is_observed(column.name));
        let conditions: Vec<Expr> = observed.map(|(_, counted)| counted.condition()).try_collect()?;
        Ok((!conditions.is_empty()).then(|| any(conditions)))
    }

    /// Its checked condition, for engines that read an archive themselves.
    pub fn expression(&self, is_for_families: bool, measures: &[Measure]) -> Result<Expression> {
        let mut types = types_without_data(&self.observes);
        types.extend(measures.iter().map(|measure| (measure.column.as_str(), Type::from(measure.kind))));
        self.observes
            .iter()
            .try_for_each(|name| refuse_unportable(name, measures).map_err(|it| self.blamed_for(it)))?;
        self.expression_over(&types, is_for_families)
    }

    /// The parts of its condition that only choose among runs, such as `run = 'baseline'`.
    pub fn choices_of_runs(&self) -> Vec<Self> {
        let is_of_run = |name: &String| ["run", "model", "agent", "agent_version"].contains(&name.as_str());
        if !self.observes.iter().any(is_of_run) {
            return Vec::new();
        }
        let chooses = |part: &Self| {
            let looks_at_one_row =
                || parse(&part.name, &part.condition, &column_types()).is_ok_and(|it| !it.has_window());
            !part.observes.is_empty() && part.observes.iter().all(is_of_run) && looks_at_one_row()
        };
        let parts = syntax::with_deep_stack(|| {
            Ok(syntax::conjuncts(&mut syntax::expression(&self.condition)?)
                .iter()
                .map(ToString::to_string)
                .collect_vec())
        });
        let parts = if chooses(self) { vec![self.condition.clone()] } else { parts.unwrap_or_default() };
        parts.iter().filter_map(|part| Self::custom(part, part).ok()).filter(chooses).collect()
    }

    /// Only a family has `members`.
    fn expression_over(&self, columns: &[(&str, Type)], is_for_families: bool) -> Result<Expression> {
        if self.is_about(MEMBERS) && !is_for_families {
            let error = Error::usage(format!("only a family has `{MEMBERS}`")).with_hint("add --unit family");
            return Err(self.blamed_for(error));
        }
        parse(&self.name, &self.condition, columns)
    }

    /// The verdict on each unit of a rule that does not thin.
    pub fn evaluate(&self, units: &DataFrame) -> Result<Column> {
        let is_absent = |name: &&String| units.column(name).is_err();
        if let Some(error) = self.observes.iter().filter(is_absent).find_map(|name| absent(name, units)) {
            return Err(self.blamed_for(error));
        }
        let types = column_types_in(units)?;
        let verdict = [self.expression_over(&types, units.column(MEMBERS).is_ok())?.to_polars().alias("verdict")];
        let judged = guarded(|| Ok(narrowed(units, &verdict)?.with_columns(verdict).collect()?));
        let first_line =
            |error: Error| Error::usage(error.to_string().lines().next().unwrap_or_default()).with_source(error);
        Ok(judged.map_err(|error| self.blamed_for(first_line(error)))?.column("verdict")?.clone())
    }

    pub fn blamed_for(&self, error: Error) -> Error {
        in_rule(&self.name, error)
    }
}

/// Fails for a column that an engine cannot work out from an archive.
fn refuse_unportable(name: &str, measures: &[Measure]) -> Result<()> {
    if !added::is_added(name) || added::is_count(name) || measures.iter().any(|measure| measure.column == name) {
        return Ok(());
    }
    Err(match name.starts_with(added::MEASURE) {
        true => Error::usage(format!("there is no column `{name}`")).with_hint("define it with --measure"),
        false => Error::usage(format!("`{name}` depends on data that is not read here"))
            .with_hint("leave this rule out, or let sessift apply it"),
    })
}

/// The built-in columns, and those among `names` that are counts or that a built-in provider makes.
fn types_without_data<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<(&'a str, Type)> {
    let mut types: Vec<(&str, Type)> = column_types();
    let provided = providers::built_in_columns();
    let kind_of = |name: &str| match provided.iter().find(|column| column.name == name) {
        Some(column) => Some(column.kind.into()),
        None => added::is_count(name).then_some(Type::Integer),
    };
    types.extend(names.into_iter().filter_map(|name| Some((name.as_str(), kind_of(name)?))));
    types
}

/// Says how a count or a label comes about, for one that is not there.
fn absent(name: &str, units: &DataFrame) -> Option<Error> {
    let (prefix, how) = [
        (added::COUNT, "--count \"NAME=SQL\""),
        (added::MEASURE, "--measure \"NAME=SQL\""),
        (added::LABEL, "--labels FILE"),
    ]
    .into_iter()
    .find(|(prefix, _)| name.starts_with(prefix))?;
    let others = added::names_in(units).filter(|other| other.starts_with(prefix)).join(", ");
    let hint = if others.is_empty() { format!("it would come from {how}") } else { format!("{how} gave {others}") };
    Some(Error::usage(format!("there is no column `{name}`")).with_hint(hint))
}

fn parse(name: &str, condition: &str, columns: &[(&str, Type)]) -> Result<Expression> {
    Expression::condition(condition, columns).map_err(|error| {
        let general = "a rule is a SQL condition over the sessions columns, such as `violations = 0`";
        in_rule(name, if error.hint().is_some() { error } else { error.with_hint(general) })
    })
}

fn in_rule(name: &str, error: Error) -> Error {
    error.with_code(ErrorCode::InvalidRule).during(format_args!("in the rule `{}`", preview(name, 200)))
}
