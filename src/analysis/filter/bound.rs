//! A rule that only holds one column against a number, so that the number can be varied.

use std::sync::LazyLock;

use polars::prelude::*;
use regex::Regex;

#[derive(Debug, Clone, PartialEq)]
pub struct Bound {
    /// The condition up to its number, such as `coalesce(longest_loop, 0) < `.
    pub start: String,
    pub column: String,
    pub value: f64,
}

impl Bound {
    pub fn of(condition: &str) -> Option<Self> {
        static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
            // Unicode's own `\w` would take a millisecond to compile.
            let name = r"([A-Za-z_][[:word:][:^ascii:]]*)";
            let subject = format!(r"(?:(?i-u:coalesce)\(\s*{name}\s*,\s*-?[0-9.]+\s*\)|{name})");
            Regex::new(&format!(r"^\s*({subject}\s*[<>]=?\s*)(-?[0-9]*\.?[0-9]+)\s*$")).expect("valid")
        });
        let parts = SHAPE.captures(condition)?;
        let column = parts.get(2).or(parts.get(3))?.as_str().to_lowercase();
        Some(Self { start: parts[1].into(), column, value: parts[4].parse().ok()? })
    }

    /// The same condition with another number.
    pub fn at(&self, value: f64) -> String {
        format!("{}{value}", self.start)
    }

    /// Its column's values and whether they are whole numbers, if `units` has that column and it holds numbers.
    pub fn values_in(&self, units: &DataFrame) -> Option<(Float64Chunked, bool)> {
        let column = units.column(&self.column).ok().filter(|column| column.dtype().is_primitive_numeric())?;
        Some((column.cast(&DataType::Float64).ok()?.f64().ok()?.clone(), column.dtype().is_integer()))
    }
}

/// `value` with so many significant digits, and without the noise of binary fractions.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_comparison_with_a_number_is_a_bound() {
        let bound = Bound::of("coalesce(Longest_Loop, 0) < 4").unwrap();
        assert_eq!((bound.column.as_str(), bound.at(2.0)), ("longest_loop", "coalesce(Longest_Loop, 0) < 2".into()));
        assert_eq!(Bound::of("COALESCE(label_qualité, 0) > 1").unwrap().column, "label_qualité");
        assert_eq!(Bound::of("cost_usd>=.5").unwrap().value, 0.5);
        assert_eq!(["a <> 1", "a < 1 OR b < 2", "a < b", "a = 1"].map(Bound::of), [None, None, None, None]);
    }
}
