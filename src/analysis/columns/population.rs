//! Chooses the sessions that a command is about, and groups them into the units that are judged.

use itertools::Itertools;
use polars::prelude::*;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::definitions::REVIEWS_WITH_INFERRED;
use super::kind_counts::{KindCounts, KindName};
use super::roll_up::{compile, families, head_first, with_derived, with_task_figures, with_task_figures_among};
use super::tables::{Tables, can_record};
use crate::analysis::frame::{FrameExt, all, any, columns, count_rows, is, numbered};
use crate::analysis::{Needs, Rule};
use crate::choice::Choice;
use crate::error::{Error, ErrorCode, Result};
use crate::masking::credentials;
use crate::model::{Fact, Source};
use crate::timestamp::Timestamp;

/// What is judged and counted as one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Unit {
    /// Each session on its own.
    Session,
    /// Each coordinator together with everything that belongs to it.
    Family,
}

impl Unit {
    pub(crate) fn noun(self) -> &'static str {
        self.name()
    }
}

/// Which sessions a question is about. The default is all of them, each on its own.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Selection {
    /// Only these: each an id, a unique prefix of one, or a name.
    pub sessions: Vec<String>,
    /// Only this many of the most recently active.
    pub latest: Option<u32>,
    /// Only those that start at or after this.
    pub since: Option<Timestamp>,
    /// Only those that start before this.
    pub until: Option<Timestamp>,
    /// Only those that meet each of these SQL conditions. Unlike a rule's drops, the others are not counted at all.
    pub matching: Vec<String>,
    /// Whether sessions or families are chosen and judged.
    pub unit: Unit,
    /// Count a finished worker whose type or task names a review as a review.
    pub infer_reviews: bool,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            sessions: Vec::new(),
            latest: None,
            since: None,
            until: None,
            matching: Vec::new(),
            unit: Unit::Session,
            infer_reviews: false,
        }
    }
}

impl From<&Selection> for Needs {
    fn from(selection: &Selection) -> Self {
        let Selection { sessions, latest, since, until, matching, unit, infer_reviews } = selection;
        let by_part: [(bool, &[&str]); 5] = [
            (!sessions.is_empty(), &NAMED_BY),
            (latest.is_some(), &["last_activity", "start_time"]),
            (since.or(*until).is_some(), &["start_time"]),
            (*unit == Unit::Family, &["family_id", "housekeeping"]),
            (*infer_reviews, &["reviews", "inferred_reviews"]),
        ];
        let used = by_part.into_iter().filter(|(is_used, _)| *is_used).flat_map(|(_, columns)| columns);
        matching.iter().map(|sql| Self::condition(sql)).fold(Self::columns(used), Self::and)
    }
}

impl Selection {
    fn narrows(&self) -> bool {
        !self.sessions.is_empty() || self.latest.is_some() || self.since.is_some() || self.until.is_some()
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct SessionKey {
    pub source: String,
    pub session_id: String,
    pub family_id: String,
    pub events: usize,
}

impl SessionKey {
    pub const COLUMNS: [&str; 4] = ["source", "session_id", "family_id", "events"];
}

/// The columns that finding a session by what a user calls it reads.
pub const NAMED_BY: [&str; 3] = ["name", "family_id", "events"];

#[derive(Clone)]
pub struct Population {
    pub unit: Unit,
    pub infer_reviews: bool,
    /// One row per session or family, with the columns of `sessions` and its `unit` number.
    pub units: DataFrame,
    /// The sessions in those units, each with its `unit` and its `row` in the full table.
    pub members: DataFrame,
    pub sources: Vec<&'static Source>,
    /// The user asked to see the `score_*` columns, and not only to use them.
    pub shows_scores: bool,
    kinds: Arc<KindCounts>,
}

impl Population {
    pub fn select(tables: &Tables, selection: &Selection) -> Result<Self> {
        let mut sessions = numbered(tables.sessions.clone(), "row")?;
        if selection.infer_reviews {
            let reviews = compile(REVIEWS_WITH_INFERRED)?.alias("reviews");
            sessions = with_derived(sessions.lazy().with_column(reviews).collect()?)?.collect()?;
        }
        let is_family = selection.unit == Unit::Family;
        let mut units = if is_family { families(&sessions)? } else { sessions.clone().lazy() };
        let mut named = Vec::new();
        for query in &selection.sessions {
            let key = find_member(&sessions, query, selection.unit)?;
            let id = if is_family { &key.family_id } else { &key.session_id };
            named.push(is("source", &key.source).and(is("session_id", id)));
        }
        if !named.is_empty() {
            units = units.filter(any(named));
        }
        let start = || col("start_time").cast(DataType::Int64);
        if let Some(since) = selection.since {
            units = units.filter(start().gt_eq(lit(since.micros())));
        }
        if let Some(until) = selection.until {
            units = units.filter(start().lt(lit(until.micros())));
        }
        if let Some(latest) = selection.latest {
            units =
                units.order_by(&["-last_activity", "-start_time"]).limit(latest).order_by(&["source", "session_id"]);
        }
        if selection.narrows() {
            units = with_task_figures(units.collect()?)?;
        }
        let units = numbered(units.collect()?, "unit")?;
        let members = if is_family {
            let numbers = units.select(["source", "family_id", "unit"])?.lazy();
            sessions.lazy().join_on(numbers, &["source", "family_id"], JoinType::Inner).collect()?
        } else {
            units.clone()
        };
        let (unit, infer_reviews) = (selection.unit, selection.infer_reviews);
        let (sources, kinds) = (tables.sources.clone(), tables.kinds.clone());
        Ok(Self { unit, infer_reviews, units, members, sources, shows_scores: false, kinds })
    }

    /// Takes `task_attempts` and `task_success_rate` within the runs that meet all these conditions.
    pub fn take_task_figures_within(&mut self, conditions: &[String]) -> Result<()> {
        if !conditions.is_empty() {
            let is_chosen = all(conditions.iter().map(|condition| compile(condition)).collect::<Result<Vec<_>>>()?);
            self.units = with_task_figures_among(self.units.clone(), Some(is_chosen))?.collect()?;
        }
        Ok(())
    }

    /// Keeps the units that meet a condition, and numbers them again.
    pub fn keep_matching(&mut self, condition: &str) -> Result<()> {
        let meets = Rule::custom(condition, condition)?.evaluate(&self.units)?;
        let kept = numbered(self.units.filter(meets.bool()?)?, "kept")?;
        let members =
            self.members.clone().lazy().join_on(kept.select(["unit", "kept"])?.lazy(), &["unit"], JoinType::Inner);
        let renumber = |frame: LazyFrame| frame.with_column(col("kept").alias("unit")).collect()?.drop("kept");
        (self.units, self.members) = (renumber(kept.lazy())?, renumber(members)?);
        Ok(())
    }

    /// Only the unit of one session, which keeps its number.
    pub fn narrowed_to(&self, session: &SessionKey) -> Result<Self> {
        let id_column = if self.unit == Unit::Family { "family_id" } else { "session_id" };
        let id = if self.unit == Unit::Family { &session.family_id } else { &session.session_id };
        let narrow = |frame: &DataFrame| {
            frame.clone().lazy().filter(is("source", &session.source).and(is(id_column, id))).collect()
        };
        Ok(Self { units: narrow(&self.units)?, members: narrow(&self.members)?, ..self.clone() })
    }

    /// Only some of the units, which keep their numbers.
    pub fn with_units(&self, units: DataFrame) -> Result<Self> {
        let members = self.members.clone().lazy().join_on(units.select(["unit"])?.lazy(), &["unit"], JoinType::Semi);
        Ok(Self { units, members: members.collect()?, ..self.clone() })
    }

    /// For each member, the column `name` of `values`, which has it by `source` and `session_id`. It is null for the rest.
    pub fn look_up(&self, name: &str, values: LazyFrame) -> Result<Column> {
        let keys = ["source", "session_id"];
        Ok(self.members.select(keys)?.lazy().join_on(values, &keys, JoinType::Left).collect()?.column(name)?.clone())
    }

    /// Adds a column that has a value for each member, and gives each family its `roll_up` of those.
    pub fn add_column(&mut self, values: Column, roll_up: Expr) -> Result<()> {
        let name = &*values.name().to_string();
        self.members.with_column(values)?;
        let column = match self.unit {
            Unit::Session => self.members.select([name])?,
            Unit::Family => {
                let units = self.units.select(["unit"])?.lazy();
                units.look_up(head_first(self.counted_members()), &["unit"], [roll_up]).select([col(name)]).collect()?
            }
        };
        self.units.hstack_mut(column.columns())?;
        Ok(())
    }

    /// The counted members of the units that pass.
    pub fn passing_members(&self, judged: LazyFrame) -> LazyFrame {
        self.counted_members().join_on(judged.filter(col("passed")).select([col("unit")]), &["unit"], JoinType::Semi)
    }

    /// True if all of them are from run sources.
    pub fn is_of_attempts(&self) -> Result<bool> {
        Ok(self.units.height() > 0 && count_rows(&self.units, can_record(&self.sources, Fact::Attempts).not())? == 0)
    }

    /// The members that count towards their unit: in a family, not its housekeeping agents.
    pub fn counted_members(&self) -> LazyFrame {
        let members = self.members.clone().lazy();
        if self.unit == Unit::Family { members.filter(col("housekeeping").not()) } else { members }
    }

    /// By their numbers, the kinds of event.
    pub fn kind_names(&self) -> &[KindName] {
        &self.kinds.names
    }

    /// The counted members' events, as a unit, the number of a kind and a count. A unit can have several for one kind.
    pub fn kind_counts(&self) -> Result<impl Iterator<Item = (usize, usize, u64)>> {
        let members = self.counted_members().select(columns(["row", "unit"])).collect()?;
        let [rows, units] = ["row", "unit"].map(|name| members.column(name)?.i64());
        let (rows, units) = (rows?, units?);
        let mut unit_of_row = vec![None; rows.max().map_or(0, |last| last as usize + 1)];
        for (row, unit) in rows.into_no_null_iter().zip(units.into_no_null_iter()) {
            unit_of_row[row as usize] = Some(unit as u32);
        }
        Ok(self.kinds.counts.iter().filter_map(move |count| {
            Some(((*unit_of_row.get(count.row as usize)?)? as usize, count.kind as usize, count.events.into()))
        }))
    }

    /// The events of the counted members, each with its `unit`.
    pub fn own(&self, events: LazyFrame) -> LazyFrame {
        let members = self.counted_members().select(columns(["source", "session_id", "unit"]));
        events.join_on(members, &["source", "session_id"], JoinType::Inner)
    }

    /// The counted members of all its units, each head first.
    pub fn all_member_keys(&self) -> Result<Vec<SessionKey>> {
        head_first(self.counted_members()).select(columns(SessionKey::COLUMNS)).records()
    }

    /// By `unit`, its counted members, the head first.
    pub fn member_keys(&self) -> Result<Vec<Vec<SessionKey>>> {
        #[derive(Deserialize)]
        struct Member {
            unit: usize,
            #[serde(flatten)]
            key: SessionKey,
        }
        let members =
            head_first(self.counted_members()).select(columns(SessionKey::COLUMNS.into_iter().chain(["unit"])));
        let mut groups = vec![Vec::new(); self.units.column("unit")?.i64()?.max().map_or(0, |last| last as usize + 1)];
        members.records::<Member>()?.into_iter().for_each(|member| groups[member.unit].push(member.key));
        Ok(groups)
    }
}

/// A session of the unit that `query` names. A family goes by its root's id even if that root was not read.
pub fn find_member(sessions: &DataFrame, query: &str, unit: Unit) -> Result<SessionKey> {
    let found = find_session(sessions, query);
    let is_unknown = found.as_ref().is_err_and(|error| error.code() == ErrorCode::SessionNotFound);
    if !is_unknown || unit == Unit::Session {
        return found;
    }
    let of_family = sessions.clone().lazy().filter(is("family_id", query)).select(columns(SessionKey::COLUMNS));
    let members: Vec<SessionKey> = of_family.records()?;
    let lacks_root = members.iter().all(|member| member.session_id != query);
    members.into_iter().next().filter(|_| lacks_root).map_or(found, Ok)
}

/// Finds a session by its id, else by its name, else by a prefix of its id.
pub fn find_session(sessions: &DataFrame, query: &str) -> Result<SessionKey> {
    let id = || col("session_id");
    let attempts = [
        id().eq(lit(query)),
        col("name").eq(lit(query)),
        id().str().to_lowercase().eq(lit(query.to_lowercase())),
        id().str().starts_with(lit(query)),
    ];
    for attempt in attempts {
        let matches = sessions.clone().lazy().filter(attempt).select(columns(SessionKey::COLUMNS));
        let matches: Vec<SessionKey> = matches.limit(1000).records()?;
        // A worker's id may start with its parent's.
        let is_parent_of_all = |parent: &&SessionKey| {
            let prefix = format!("{}/", parent.session_id);
            matches
                .iter()
                .filter(|other| other.source != parent.source || !other.session_id.starts_with(&prefix))
                .count()
                == 1
        };
        if let Some(parent) = matches.iter().find(is_parent_of_all) {
            return Ok(parent.clone());
        }
        if !matches.is_empty() {
            let listed = matches.iter().take(5).map(|key| format!("{} ({})", key.session_id, key.source)).join(", ");
            return Err(Error::input(format!(
                "`{query}` is ambiguous: it matches {listed}{}",
                if matches.len() > 5 { " and more" } else { "" }
            ))
            .with_code(ErrorCode::AmbiguousSession)
            .with_hint("give more of the id, or name the source with --source"));
        }
    }
    let ids = sessions.column("session_id")?.str()?;
    // A report masks a credential even in an id, and what it printed must still name the session.
    if query.contains(credentials::MARK)
        && let Ok(id) = ids.iter().flatten().filter(|id| credentials::mask(id).starts_with(query)).exactly_one()
    {
        return find_session(sessions, id);
    }
    let nearest = ids
        .iter()
        .flatten()
        .map(|id| (strsim::levenshtein(id, query), id))
        .min()
        .filter(|(distance, _)| *distance <= 3);
    Err(Error::input(format!("no session has the id, id prefix or name `{query}`"))
        .with_code(ErrorCode::SessionNotFound)
        .with_hint(nearest.map_or("`sessift sessions` lists them".into(), |(_, id)| format!("did you mean `{id}`?"))))
}
