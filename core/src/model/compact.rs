//! What keeps the record of a session small, since a corpus can have a million of them.

use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A string that takes one word, and that is shared and not copied when it is cloned.
pub type Text = arcstr::ArcStr;

/// A number that needs no padding, so that an `Option` of it takes nine bytes and not sixteen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "i64", into = "i64")]
pub struct Unaligned([u8; 8]);

impl From<i64> for Unaligned {
    fn from(number: i64) -> Self {
        Self(number.to_be_bytes())
    }
}

impl From<Unaligned> for i64 {
    fn from(number: Unaligned) -> Self {
        Self::from_be_bytes(number.0)
    }
}

/// Fields that most sessions leave empty. They take no room until one of them is written to.
#[derive(Clone, Default)]
pub struct Sparse<T>(Option<Box<T>>);

/// A type with one empty value that can be lent out.
pub trait Empty: Default + PartialEq + 'static {
    fn empty() -> &'static Self;
}

/// Implements [`Empty`] as the default value, for each of some types.
#[macro_export]
macro_rules! impl_empty {
    ($($name:ty),*) => {$(
        impl $crate::model::Empty for $name {
            #[inline]
            fn empty() -> &'static Self {
                static EMPTY: std::sync::LazyLock<$name> = std::sync::LazyLock::new(<$name>::default);
                &EMPTY
            }
        }
    )*};
}

impl<T> Sparse<T> {
    /// Nothing while it takes no room.
    #[inline]
    pub fn filled(&self) -> Option<&T> {
        self.0.as_deref()
    }
}

impl<T: Empty> Deref for Sparse<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match &self.0 {
            Some(value) => value,
            None => T::empty(),
        }
    }
}

impl<T: Empty> DerefMut for Sparse<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}

impl<T: Empty> From<T> for Sparse<T> {
    fn from(value: T) -> Self {
        Self((value != *T::empty()).then(|| value.into()))
    }
}

impl<T: Empty> PartialEq for Sparse<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Empty + fmt::Debug> fmt::Debug for Sparse<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(out)
    }
}

impl<T: Empty + Serialize> Serialize for Sparse<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de, T: Empty + Deserialize<'de>> Deserialize<'de> for Sparse<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::from)
    }
}
