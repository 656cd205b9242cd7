//! Where a judge's yes or no disagrees with the ratings.

use itertools::Itertools;
use minijinja::{Value, context};

use super::Page;
use crate::analysis::columns::tables::names_in;
use crate::analysis::filter::judgements::judged_columns;
use crate::error::Result;

/// The rows that have both an answer and a rating, each with whether its answer is yes exactly when it is good.
pub fn compared(page: &Page, column: &str) -> Result<Vec<(usize, bool)>> {
    let answers = page.judged.frame().column(column)?.bool()?;
    let ratings = page.ratings()?.into_iter();
    Ok(ratings.filter_map(|(row, rated)| Some((row, answers.get(row)? == rated.is_good?))).collect())
}

/// A question may ask for what is good or for what is bad, so both readings are counted.
pub fn against_ratings(page: &Page) -> Result<Vec<Value>> {
    let frame = page.judged.frame();
    let is_yes_or_no = |name: &&str| frame.column(name).is_ok_and(|answers| answers.dtype().is_bool());
    let line = |column: &str| {
        let both = compared(page, column)?;
        let disagreeing = |yes: &str| {
            let count = both.iter().filter(|(_, is_yes_if_good)| *is_yes_if_good != (yes == "good")).count();
            page.count(count as u64, &[("disagree", column), ("yes", yes)])
        };
        Ok(context! { column, rated => both.len(), if_bad => disagreeing("bad"), if_good => disagreeing("good") })
    };
    judged_columns(names_in(frame)).filter(is_yes_or_no).map(line).try_collect()
}
