//! Where a report goes, and whether credentials are masked on their way there.

use std::io::{self, Write};

use serde_json::Value;

use super::Document;
use crate::analysis::Row;
use crate::masking::{Masker, credentials};

pub struct Destination<'a> {
    writer: &'a mut dyn Write,
    masks: bool,
}

impl<'a> Destination<'a> {
    pub fn new(writer: &'a mut dyn Write, masks: bool) -> Self {
        Self { writer, masks }
    }

    pub fn text(&self, text: &str) -> String {
        if self.masks { credentials::mask(text).into() } else { text.into() }
    }

    /// The value that a group shares. Its column's name, such as `attr_api_key`, can show that it is a credential.
    pub fn group_name(&self, column: &str, value: &str) -> String {
        let mut name = value.to_owned();
        Masker::of_credentials(self.masks).named_text(column, &mut name);
        name
    }

    pub fn document(&self, document: &Document) -> Document {
        document.with_each_text(|text| self.text(text))
    }

    pub fn json(&self, mut value: Value) -> Value {
        Masker::of_credentials(self.masks).value(&mut value);
        value
    }

    /// Masks one row at a time. A column's name, such as `attr_api_key`, can show that its value is a credential.
    pub fn row_masker(&self, header: &[&str]) -> impl FnMut(Row) -> Row + use<> {
        let mut masker = Masker::of_credentials(self.masks);
        // Every row has the same names, and only a query can put a credential in one.
        let masks_names = header.iter().any(|name| self.text(name) != *name);
        move |mut row| {
            if masks_names {
                return masker.members(row);
            }
            masker.member_values(&mut row);
            row
        }
    }
}

impl Write for Destination<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
