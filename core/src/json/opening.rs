//! The keys that an object opens with, from text that may end anywhere. That is enough to tell whose it is.

use super::{Cursor, Json};

const DEEPEST: usize = 512;

#[derive(Default)]
pub struct Opening<'a> {
    /// Each key, with the text from its value on.
    members: Vec<(String, &'a str)>,
    /// The text from the object's start on.
    text: &'a str,
    /// The object ends within the text.
    pub is_whole: bool,
    pub is_in_array: bool,
}

impl<'a> Opening<'a> {
    /// Of the object that `text` starts with, or of the first item of the array that it starts with.
    pub fn of(text: &'a str) -> Self {
        let object = text.trim_start_matches(|letter: char| letter == '[' || letter.is_whitespace());
        let mut members = Vec::new();
        let scanned = Cursor::new(object, DEEPEST).object(|cursor, key| {
            members.push((key.to_owned(), cursor.rest()));
            cursor.value().map(drop)
        });
        Self { members, text: object, is_whole: scanned.is_ok(), is_in_array: text.trim_start().starts_with('[') }
    }

    fn text_at(&self, key: &str) -> Option<&'a str> {
        self.members.iter().find(|(name, _)| name == key).map(|(_, text)| *text)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|(key, _)| key.as_str())
    }

    /// The object, if it ends within the text.
    pub fn whole(&self) -> Option<Json<'a>> {
        self.is_whole.then(|| Cursor::new(self.text, DEEPEST).value().ok()).flatten()
    }

    pub fn has(&self, key: &str) -> bool {
        self.text_at(key).is_some()
    }

    pub fn has_all(&self, keys: &[&str]) -> bool {
        keys.iter().all(|key| self.has(key))
    }

    pub fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.has(key))
    }

    /// Absent if the text ends within it.
    pub fn get(&self, key: &str) -> Json<'a> {
        self.text_at(key).and_then(|text| Cursor::new(text, DEEPEST).value().ok()).unwrap_or_default()
    }

    pub fn inside(&self, key: &str) -> Self {
        self.text_at(key).map(Self::of).unwrap_or_default()
    }
}
