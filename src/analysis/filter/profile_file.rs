//! The text of a profile, and how it changes the filter that it extends.

use toml::{Table, Value};

use super::built_in::{BUILT_IN_RULES, BuiltInRule, EXCLUDE_OVERLAP, Setting, rule_names};
use super::settings::Filter;
use crate::error::{Error, Result};

/// A profile file, before it is laid over the profile that it extends.
pub struct ProfileFile(Table);

impl ProfileFile {
    pub fn parse(text: &str) -> Result<Self> {
        text.parse().map(Self).map_err(|error| {
            Error::usage(format!("{error}").trim_end())
                .with_hint("`sessift profiles full-cycle` prints a file to start from")
        })
    }

    pub fn extends(&self) -> Result<Option<&str>> {
        self.text("extends", "a profile's name or file in quotes")
    }

    pub fn overlap_file(&self) -> Result<Option<&str>> {
        self.text(EXCLUDE_OVERLAP, "a file's name in quotes")
    }

    fn text(&self, key: &str, expected: &str) -> Result<Option<&str>> {
        self.0.get(key).map(|value| value.as_str().ok_or_else(|| wrong_type(key, value, expected))).transpose()
    }

    pub fn lay_over(&self, mut filter: Filter) -> Result<Filter> {
        for (key, value) in &self.0 {
            filter = match (key.as_str(), BUILT_IN_RULES.iter().find(|rule| rule.name == key)) {
                (_, Some(rule)) => filter.set(key, setting(rule, value)?)?,
                ("rules", _) => with_each(filter, key, value, Filter::rule)?,
                ("counts", _) => with_each(filter, key, value, Filter::count)?,
                ("measures", _) => with_each(filter, key, value, Filter::measure)?,
                ("prefer", _) => filter.prefer(columns_in(key, value)?),
                ("seed", _) => filter
                    .seed(value.as_integer().ok_or_else(|| wrong_type(key, value, "a whole number"))?.cast_unsigned()),
                ("extends" | "description" | EXCLUDE_OVERLAP, _) => filter,
                _ => {
                    let others =
                        [EXCLUDE_OVERLAP, "prefer", "seed", "extends", "description", "rules", "counts", "measures"];
                    return Err(Error::unknown("key", key, rule_names().chain(others)));
                }
            };
        }
        Ok(filter)
    }
}

fn setting(rule: &BuiltInRule, value: &Value) -> Result<Setting> {
    if rule.has_threshold() {
        let least = value.as_integer().and_then(|least| least.try_into().ok());
        least.map(Setting::Threshold).ok_or_else(|| wrong_type(rule.name, value, "a whole number, 0 or more"))
    } else if let Some(share) = value.as_float().or(value.as_integer().map(|it| it as f64)).filter(|_| rule.has_share())
    {
        Ok(Setting::Share(share))
    } else {
        let is_on = value.as_bool();
        is_on.map(Setting::Switch).ok_or_else(|| wrong_type(rule.name, value, "true or false, without quotes"))
    }
}

/// A list of columns, or one text with commas between them.
fn columns_in<'a>(key: &str, value: &'a Value) -> Result<Vec<&'a str>> {
    let in_list = || value.as_array()?.iter().map(Value::as_str).collect();
    let columns = value.as_str().map(|text| text.split(',').collect()).or_else(in_list);
    columns
        .ok_or_else(|| wrong_type(key, value, "a list of columns in quotes, such as [\"-score\", \"assistant_turns\"]"))
}

/// Adds each named condition of the table `key`.
fn with_each(
    filter: Filter,
    key: &str,
    table: &Value,
    add: fn(Filter, &str, &str) -> Result<Filter>,
) -> Result<Filter> {
    let expected = format!("a [{key}] table with lines such as name = \"condition\"");
    let table = table.as_table().ok_or_else(|| wrong_type(key, table, &expected))?;
    table.iter().try_fold(filter, |filter, (name, condition)| {
        let condition = condition.as_str().ok_or_else(|| {
            wrong_type(&format!("{key}.{name}"), condition, "a SQL condition in quotes")
                .with_hint(format!("settings such as minEvents go above the [{key}] line"))
        })?;
        add(filter, name, condition)
    })
}

fn wrong_type(key: &str, found: &Value, expected: &str) -> Error {
    Error::usage(format!("`{key}` is {found}, but must be {expected}"))
}
