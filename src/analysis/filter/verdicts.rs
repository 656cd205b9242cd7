//! One boolean column per rule, computed once. Every count and every verdict derives from those.

use itertools::Itertools;
use polars::prelude::*;
use polars_arrow::bitmap::{Bitmap, MutableBitmap};
use rayon::prelude::*;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::built_in::{MAX_TOKENS, rule_names};
use super::rule::Rule;
use super::survivors::Survivors;
use super::thinning::{Thinning, ThinningKeys};
use crate::analysis::Unit;
use crate::analysis::frame::{FrameExt, Row, by_row, columns, count, counts, every_row, narrowed, rows, true_rows};
use crate::error::{Error, ErrorCode, Result};
use crate::wording::{counted, grouped};

/// The one column of a row that is a list.
pub const FAILED_RULES: &str = "failed_rules";

/// What one rule did.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CascadeStep {
    /// The rule's name.
    pub rule: String,
    /// Sessions that passed every earlier rule.
    pub entered: u64,
    /// Of those, the ones that this rule dropped.
    pub dropped: u64,
    /// Of those, the ones that went on.
    pub remaining: u64,
    /// Sessions that fail this rule, ignoring the others.
    pub fails_alone: u64,
    /// Sessions that would pass if this rule were off.
    pub passed_without: u64,
    /// Of the dropped, those whose source cannot record what the rule asks for.
    pub not_recorded: u64,
    /// Where sessions have tasks, how many tasks still have a session after it.
    pub tasks_remaining: Option<u64>,
    /// In an audit against what is known to be good, the good ones among the dropped.
    pub good_dropped: Option<u64>,
    /// The bad ones.
    pub bad_dropped: Option<u64>,
}

/// The cascade of the sessions that share a value.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// The value that they share.
    pub group: Option<String>,
    /// How many there are.
    pub sessions: u64,
    /// How many of them pass.
    pub passed: u64,
    /// What each rule did to them.
    pub cascade: Vec<CascadeStep>,
}

/// A filter's verdict on each session.
pub struct Verdicts {
    pub(crate) rules: Vec<Rule>,
    /// The units, with a `rule_N` column for each rule, `passed` and `dropped_by`.
    pub(crate) judged: DataFrame,
    pub(crate) thinning_keys: ThinningKeys,
}

impl Verdicts {
    pub(crate) fn new(units: &DataFrame, rules: Vec<Rule>) -> Result<Self> {
        Self::judge(units, rules, true)
    }

    /// For a question that only counts. It has no `dropped_by`, and no column that says who took a session's place.
    pub(crate) fn without_reasons(units: &DataFrame, rules: Vec<Rule>) -> Result<Self> {
        Self::judge(units, rules, false)
    }

    fn judge(units: &DataFrame, rules: Vec<Rule>, has_reasons: bool) -> Result<Self> {
        let thinning_keys = ThinningKeys::draw(units, &rules)?;
        let mut verdicts = Self { rules, judged: units.clone(), thinning_keys };
        let (thinning, others): (Vec<_>, Vec<_>) =
            (0..verdicts.rules.len()).partition(|index| verdicts.rules[*index].thinning.is_some());
        verdicts.judged = verdicts.with_verdicts(&others, has_reasons)?;
        // Without an earlier rule, others would be left to choose among.
        let as_it_is = verdicts.passing_before_thinning(&[])?;
        let each_off = (0..verdicts.rules.len()).filter(|_| verdicts.thins());
        let candidates: Vec<_> = each_off.map(|off| verdicts.passing_before_thinning(&[off])).try_collect()?;
        let without = |(off, rows): (usize, &Bitmap)| {
            (thinning.contains(&off) || *rows != as_it_is).then(|| verdicts.left_of(rows, &[off]))
        };
        let mut what_ifs = Vec::new();
        let judged = rayon::in_place_scope(|scope| {
            scope.spawn(|_| what_ifs = candidates.par_iter().enumerate().map(without).collect());
            verdicts.with_verdicts(&thinning, has_reasons)
        });
        verdicts.judged = judged?;
        let passed = passing(&verdicts.judged, 0..verdicts.rules.len())?;
        let passed = BooleanChunked::from_bitmap("passed".into(), passed);
        for (off, passes) in what_ifs.into_iter().enumerate() {
            let passes = passes.unwrap_or_else(|| passed.clone());
            verdicts.judged.with_column(passes.with_name(Self::column_without(off).into()).into_column())?;
        }
        verdicts.judged.with_column(passed.into_column())?;
        if has_reasons {
            let names = verdicts.rules.iter().map(|rule| Some(rule.name.as_str())).chain([None]);
            let dropped_by = StringChunked::from_iter_options("dropped_by".into(), names).take(&verdicts.strata()?)?;
            verdicts.judged.with_column(dropped_by.into_column())?;
        }
        Ok(verdicts)
    }

    /// What has been judged, with the columns of some more rules.
    fn with_verdicts(&self, indexes: &[usize], has_reasons: bool) -> Result<DataFrame> {
        let mut judged = self.judged.clone();
        for index in indexes.iter().copied() {
            let verdict = match self.rules[index].thinning {
                Some(thinning) => self.thin(&mut judged, index, thinning, has_reasons)?,
                None => self.rules[index].evaluate(&judged)?,
            };
            judged.with_column(verdict.with_name(Self::column(index).into()))?;
        }
        Ok(judged)
    }

    /// The verdict of a rule that thins. As its reason, it adds the column that names who took each dropped unit's place.
    fn thin(&self, judged: &mut DataFrame, index: usize, thinning: Thinning, has_reasons: bool) -> Result<Column> {
        let (entered, mut survivors) = (passing(judged, 0..index)?, Survivors::new(&self.thinning_keys, &[thinning]));
        entered.true_idx_iter().for_each(|row| survivors.admit(row));
        let mut passes = MutableBitmap::from_len_set(entered.len());
        entered.true_idx_iter().for_each(|row| passes.set(row, survivors.is_left(row)));
        if has_reasons {
            let [ids] = by_row(judged, ["session_id"])?;
            let displacers = |row| survivors.displacing(row).into_iter().filter_map(|other| ids.text(other)).join(", ");
            let names = passes.iter().enumerate().map(|(row, passes)| (!passes).then(|| displacers(row)));
            let name = self.rules[index].observes.concat().into();
            judged.with_column(StringChunked::from_iter_options(name, names).into_column())?;
        }
        Ok(BooleanChunked::from_bitmap(PlSmallStr::EMPTY, passes.freeze()).into_column())
    }

    fn thins(&self) -> bool {
        self.rules.iter().any(|rule| rule.thinning.is_some())
    }

    /// Whether a condition is true of each row.
    fn meeting(&self, condition: Expr) -> Result<Bitmap> {
        let meets = [every_row().and(condition).alias("meets")];
        true_rows(narrowed(&self.judged, &meets)?.select(meets).collect()?.column("meets")?)
    }

    /// The rows that pass the rules that judge each on its own, but for those that are `off`.
    fn passing_before_thinning(&self, off: &[usize]) -> Result<Bitmap> {
        let on = self.rules.iter().positions(|rule| rule.thinning.is_none()).filter(|index| !off.contains(index));
        passing(&self.judged, on)
    }

    /// The numbers of the rows that the rules that thin would choose among, with some rules `off`.
    pub(crate) fn candidates(&self, off: &[usize]) -> Result<Vec<usize>> {
        Ok(self.passing_before_thinning(off)?.true_idx_iter().collect())
    }

    /// Who the rules that thin would leave of `rows`.
    pub(crate) fn survivors_of(&self, rows: &[usize], off: &[usize]) -> Survivors<'_> {
        let on = self.rules.iter().enumerate().filter(|(index, _)| !off.contains(index));
        let mut survivors =
            Survivors::new(&self.thinning_keys, &on.filter_map(|(_, rule)| rule.thinning).collect_vec());
        rows.iter().for_each(|row| survivors.admit(*row));
        survivors
    }

    /// Whether each would pass with some rules `off`, if it also had to be among the `further` rows.
    pub(crate) fn passes_what_if(&self, off: &[usize], further: &Bitmap) -> Result<BooleanChunked> {
        Ok(self.left_of(&(&self.passing_before_thinning(off)? & further), off))
    }

    /// Whether each would pass with one rule off.
    pub(crate) fn passing_without(&self, index: usize) -> Result<BooleanChunked> {
        let passes = match self.thins() {
            true => true_rows(self.judged.column(&Self::column_without(index))?)?,
            false => self.passing_before_thinning(&[index])?,
        };
        Ok(BooleanChunked::from_bitmap(PlSmallStr::EMPTY, passes))
    }

    /// For each row, the number of the rule that drops it, or the number of rules if it passes.
    pub(crate) fn strata(&self) -> Result<Vec<u32>> {
        let (mut strata, mut goes_on) = (vec![0; self.judged.height()], passing(&self.judged, 0..0)?);
        for index in 0..self.rules.len() {
            goes_on = &goes_on & &passing(&self.judged, index..=index)?;
            let words = goes_on.chunks::<u32>();
            let last = words.remainder();
            for (rows, bits) in strata.chunks_mut(32).zip(words.chain([last])) {
                (0..).zip(rows).for_each(|(place, stratum)| *stratum += bits >> place & 1);
            }
        }
        Ok(strata)
    }

    /// Which of the `candidates` the rules that thin would leave.
    fn left_of(&self, candidates: &Bitmap, off: &[usize]) -> BooleanChunked {
        if self.rules.iter().positions(|rule| rule.thinning.is_some()).all(|index| off.contains(&index)) {
            return BooleanChunked::from_bitmap(PlSmallStr::EMPTY, candidates.clone());
        }
        let mut survivors = self.survivors_of(&[], off);
        candidates.true_idx_iter().for_each(|row| survivors.admit(row));
        let mut is_left = MutableBitmap::from_len_zeroed(candidates.len());
        candidates.true_idx_iter().for_each(|row| is_left.set(row, survivors.is_left(row)));
        BooleanChunked::from_bitmap(PlSmallStr::EMPTY, is_left.freeze())
    }

    /// Whether each would pass, for each choice of rules to turn off and of a further condition.
    pub(crate) fn what_ifs(&self, what_ifs: &[(Vec<usize>, Expr)]) -> Result<Vec<BooleanChunked>> {
        // A grid has many cells and few different conditions, so each of those is worked out once.
        let (mut conditions, mut cells) = (Vec::new(), Vec::new());
        for (off, further) in what_ifs {
            let place = conditions.iter().position(|(known, _)| *known == further).unwrap_or(conditions.len());
            if place == conditions.len() {
                conditions.push((further, self.meeting(further.clone())?));
            }
            cells.push((off, place));
        }
        cells.into_par_iter().map(|(off, place)| self.passes_what_if(off, &conditions[place].1)).collect()
    }

    /// Each rule's verdict on one unit. None means that its source cannot tell.
    pub(crate) fn of_row(&self, judged: &DataFrame, row: usize) -> Result<Vec<Option<bool>>> {
        (0..self.rules.len()).map(|index| Ok(judged.column(&Self::column(index))?.bool()?.get(row))).collect()
    }

    /// How many sessions pass every rule.
    pub fn passed(&self) -> Result<u64> {
        Ok(self.judged.column("passed")?.bool()?.num_trues() as u64)
    }

    /// Fails if none passes.
    pub(crate) fn require_some(&self, unit: Unit) -> Result<()> {
        if self.passed()? > 0 {
            return Ok(());
        }
        let worst = self.cascade()?.into_iter().rev().max_by_key(|step| step.dropped);
        let hint = match &worst {
            Some(step) if step.rule == MAX_TOKENS => {
                "raise --max-tokens, or cut sessions with --truncate or --cases step"
            }
            _ => "`sessift sweep --target N` finds the smallest relaxation that passes N",
        };
        let worst = worst.map(|step| format!(": {} drops the most ({})", step.rule, grouped(step.dropped)));
        let judged = counted(self.judged.height(), unit.noun());
        Err(Error::input(format!("none of the {judged} passes{}", worst.unwrap_or_default()))
            .with_code(ErrorCode::NothingPasses)
            .with_hint(hint))
    }

    /// What each rule did, in order.
    pub fn cascade(&self) -> Result<Vec<CascadeStep>> {
        let mut steps = self.steps(&counts(&self.judged, self.cascade_conditions())?);
        let tasks = self.thinning_keys.tasks(&self.judged)?;
        if tasks.count == 0 {
            return Ok(steps);
        }
        // By task, how many rules its best session passes in a row.
        let mut furthest = vec![0; tasks.count];
        for (row, stratum) in self.strata()?.into_iter().enumerate() {
            tasks.of(row).into_iter().for_each(|task| furthest[task] = furthest[task].max(stratum));
        }
        for (index, step) in (0..).zip(&mut steps) {
            step.tasks_remaining = Some(furthest.iter().filter(|passed| **passed > index).count() as u64);
        }
        Ok(steps)
    }

    /// One row per session: `source`, `session_id`, `passed`, and `dropped_by`, the first rule it failed.
    pub fn frame(&self) -> Result<DataFrame> {
        Ok(self.judged.select(["source", "session_id", "passed", "dropped_by"])?)
    }

    pub(crate) fn lazy(&self) -> LazyFrame {
        self.judged.clone().lazy()
    }

    pub(crate) fn column(index: usize) -> String {
        format!("rule_{index}")
    }

    /// Where a rule thins, the column that says who would pass with one rule off.
    fn column_without(index: usize) -> String {
        format!("without_{index}")
    }

    pub(crate) fn passes(index: usize) -> Expr {
        col(Self::column(index)).fill_null(lit(false))
    }

    pub(crate) fn passes_all(indexes: impl IntoIterator<Item = usize>) -> Expr {
        indexes.into_iter().map(Self::passes).fold(every_row(), Expr::and)
    }

    /// True for those that would pass if one rule were off.
    fn passes_without(&self, index: usize) -> Expr {
        if self.thins() { col(Self::column_without(index)) } else { self.passes_all_but(index) }
    }

    pub(crate) fn passes_all_but(&self, index: usize) -> Expr {
        Self::passes_all((0..self.rules.len()).filter(|other| *other != index))
    }

    pub(crate) fn index_of(&self, name: &str) -> Result<usize> {
        self.rules.iter().position(|rule| rule.name == name).ok_or_else(|| {
            if rule_names().any(|built_in| built_in == name) {
                return Error::usage(format!("the rule `{name}` is not on in this filter"))
                    .with_hint("turn it on with its flag or a profile");
            }
            Error::unknown("rule", name, self.rules.iter().map(|rule| rule.name.as_str()))
        })
    }

    /// `frame`'s rows as JSON objects with the named columns. [`FAILED_RULES`] is last, unless it is among them.
    pub(crate) fn rows(&self, frame: LazyFrame, names: &[&str]) -> Result<impl Iterator<Item = Row> + use<'_>> {
        let rule_columns = (0..self.rules.len()).map(Self::column).collect_vec();
        let place = names.iter().position(|name| *name == FAILED_RULES).unwrap_or(names.len());
        let selected =
            names.iter().copied().filter(|name| *name != FAILED_RULES).chain(rule_columns.iter().map(String::as_str));
        // A frame without columns would have no rows either.
        let stand_in = (selected.clone().count() == 0).then_some("passed");
        let frame = frame.select(columns(selected.chain(stand_in))).collect()?;
        Ok(rows(frame).map(move |mut row| {
            let verdicts = rule_columns
                .iter()
                .map(|column| row.shift_remove(column).and_then(|verdict| verdict.as_bool()))
                .collect_vec();
            let failed = self.rules.iter().zip(verdicts).filter(|(_, verdict)| *verdict != Some(true));
            row.shift_insert(place, FAILED_RULES.into(), failed.map(|(rule, _)| rule.name.as_str()).collect());
            row
        }))
    }

    pub(crate) fn cascade_by(&self, key: Expr) -> Result<Vec<Group>> {
        let conditions = [every_row(), col("passed")].into_iter().chain(self.cascade_conditions());
        let sums =
            conditions.enumerate().map(|(index, condition)| count(condition).alias(index.to_string())).collect_vec();
        // The key keeps its name, which says how it sorts.
        let name = &*key.clone().meta().output_name()?;
        let grouped = self.lazy().group_by([key]).agg(sums).order_by(&[name]);
        let grouped = grouped.with_column(col(name).cast(DataType::String)).collect()?;
        let (names, sums) = grouped.columns().split_at(1);
        let mut groups = Vec::new();
        for (row, name) in names[0].str()?.iter().enumerate() {
            let number = |sum: &Column| Ok(sum.i64()?.get(row).unwrap_or(0).unsigned_abs());
            let numbers: Vec<u64> = sums.iter().map(number).collect::<Result<_>>()?;
            if let [sessions, passed, cascade @ ..] = &numbers[..] {
                let (group, cascade) = (name.map(Into::into), self.steps(cascade));
                groups.push(Group { group, sessions: *sessions, passed: *passed, cascade });
            }
        }
        Ok(groups)
    }

    /// Five conditions per rule, in the order that [`Self::steps`] reads their counts.
    fn cascade_conditions(&self) -> impl Iterator<Item = Expr> {
        (0..self.rules.len()).flat_map(|index| {
            let entered = Self::passes_all(0..index);
            let not_recorded = entered.clone().and(col(Self::column(index)).is_null());
            [entered, Self::passes_all(0..=index), Self::passes(index).not(), self.passes_without(index), not_recorded]
        })
    }

    fn steps(&self, numbers: &[u64]) -> Vec<CascadeStep> {
        let steps = self.rules.iter().zip(numbers.iter().copied().tuples());
        steps
            .map(|(rule, (entered, remaining, fails_alone, passed_without, not_recorded))| CascadeStep {
                rule: rule.name.clone(),
                entered,
                dropped: entered - remaining,
                remaining,
                fails_alone,
                passed_without,
                not_recorded,
                ..CascadeStep::default()
            })
            .collect()
    }
}

/// The rows that pass all of some rules.
fn passing(judged: &DataFrame, mut rules: impl Iterator<Item = usize>) -> Result<Bitmap> {
    let everyone = Bitmap::new_with_value(true, judged.height());
    rules.try_fold(everyone, |left, index| Ok(&left & &true_rows(judged.column(&Verdicts::column(index))?)?))
}
