//! A set of the columns of `events`, by which a reader knows what it need not work out.

use super::Event;
use super::vocabulary::USUAL;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct EventColumns(u128);

impl EventColumns {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << Event::COLUMNS.len()) - 1);

    /// For constants, where a name that is no column stops the build.
    pub const fn of(names: &[&str]) -> Self {
        let (mut set, mut index) = (Self::NONE, 0);
        while index < names.len() {
            set = set.and(Self::named(names[index]).expect("a column of `events`"));
            index += 1;
        }
        set
    }

    pub const fn named(name: &str) -> Option<Self> {
        let mut place = 0;
        while place < Event::COLUMNS.len() {
            if Event::COLUMNS[place].0.eq_ignore_ascii_case(name) {
                return Some(Self(1 << place));
            }
            place += 1;
        }
        None
    }

    /// Those of `names` that are columns.
    pub fn among(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        names.into_iter().filter_map(|name| Self::named(name.as_ref())).fold(Self::NONE, Self::and)
    }

    /// The union.
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub const fn has_any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn has_all(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn names(self) -> Vec<&'static str> {
        let columns = Event::COLUMNS.iter().enumerate();
        columns.filter(|(place, _)| self.0 >> place & 1 == 1).map(|(_, (name, _))| *name).collect()
    }
}

/// What is wanted of a reader. It may give more.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Wanted {
    pub events: EventColumns,
    pub attributes: bool,
    /// For each of the [`USUAL`] kinds, whether it is enough to know that there was such an event.
    pub only_counted: [bool; USUAL.len()],
}

impl Wanted {
    pub const ALL: Self = Self { events: EventColumns::ALL, attributes: true, only_counted: [false; USUAL.len()] };
}
