//! Numbers the kinds of event. There are few, so a condition on a kind is tried once for each and not for each event.

use foldhash::HashMap;
use polars::prelude::*;

use crate::error::Result;
use crate::model::vocabulary::USUAL;
use crate::model::{ColumnType, Event};
use crate::polars_types::PolarsType;

/// The columns of `events` that a built-in count can go by. Of an exit code, only whether it is 0 is kept.
pub const COUNTED_BY: [(&str, ColumnType); 7] = [
    ("event_type", ColumnType::Text),
    ("subtype", ColumnType::Text),
    ("status", ColumnType::Text),
    ("action", ColumnType::Text),
    ("layer", ColumnType::Text),
    ("exit_code", ColumnType::Integer),
    ("found_nothing", ColumnType::Boolean),
];
const RECENT: usize = 64;

/// One combination of the values of [`COUNTED_BY`].
pub type Kind = [Option<String>; 7];
pub type KindNumber = u32;

pub struct Kinds {
    all: Vec<Kind>,
    numbers: HashMap<Kind, KindNumber>,
    /// By a quick digest, the last kind that had it. Comparing with that spares nearly every event a look-up.
    recent: [KindNumber; RECENT],
}

impl Kinds {
    /// Those of [`COUNTED_BY`] whose values a kind has as they are.
    pub const EXACT_COLUMNS: [&str; 5] = ["event_type", "subtype", "status", "action", "layer"];

    /// The [`USUAL`] kinds have the first numbers.
    pub fn new() -> Self {
        let mut kinds = Self { all: Vec::new(), numbers: HashMap::default(), recent: [0; RECENT] };
        USUAL.into_iter().for_each(|kind| _ = kinds.number_of_any(&Event::of(kind, None)));
        kinds
    }

    #[inline(always)]
    pub fn number_of(&mut self, event: &Event) -> KindNumber {
        match event.usual_kind() {
            Some(number) => number as KindNumber,
            None => self.number_of_any(event),
        }
    }

    fn number_of_any(&mut self, event: &Event) -> KindNumber {
        let exit_code = event.exit_code.map(|code| if code == 0 { "0" } else { "1" });
        let found_nothing = event.found_nothing.map(|_| "1");
        let parts =
            [event.event_type, event.subtype, event.status, event.action, event.layer, exit_code, found_nothing];
        let digest =
            |part: &Option<&str>| part.map_or(0, |text| text.len() + text.bytes().last().map_or(0, usize::from));
        let slot = parts.iter().fold(0, |sum, part| sum * 7 + digest(part)) % RECENT;
        let is_it = |kind: &Kind| (0..parts.len()).all(|place| kind[place].as_deref() == parts[place]);
        if !self.all.get(self.recent[slot] as usize).is_some_and(is_it) {
            self.recent[slot] = self.look_up(parts.map(|part| part.map(Into::into)));
        }
        self.recent[slot]
    }

    fn look_up(&mut self, kind: Kind) -> KindNumber {
        *self.numbers.entry(kind).or_insert_with_key(|kind| {
            self.all.push(kind.clone());
            self.all.len() as KindNumber - 1
        })
    }

    pub fn all(&self) -> &[Kind] {
        &self.all
    }

    /// A row for each kind, with the columns of [`COUNTED_BY`].
    pub fn frame<'a>(kinds: impl IntoIterator<Item = &'a Kind>) -> Result<DataFrame> {
        let kinds: Vec<&Kind> = kinds.into_iter().collect();
        let mut columns = Vec::new();
        for (index, (name, kind)) in COUNTED_BY.into_iter().enumerate() {
            let values = kinds.iter().map(|parts| parts[index].as_deref());
            let texts = StringChunked::from_iter_options(name.into(), values).into_column();
            columns.push(if kind == ColumnType::Text {
                texts
            } else {
                texts.cast(&DataType::Int64)?.cast(&kind.in_polars())?
            });
        }
        Ok(DataFrame::new(kinds.len(), columns)?)
    }
}
