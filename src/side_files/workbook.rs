//! Reads the rows of a workbook, as Excel or LibreOffice saves one.

use std::io::Cursor;
use std::path::Path;

use calamine::{Data, Range, Reader, SheetVisible, open_workbook_auto_from_rs};
use itertools::Itertools;
use serde_json::Value;

use super::shapes::KEY;
use super::table::{MOST_ROWS_ABOVE_HEADER, Row};
use crate::error::{Error, Result};
use crate::guard::caught;
use crate::model::column_name;

/// The rows of the sheet whose header names one of `keys`, or else of the only sheet that has anything.
pub fn rows(path: &Path, bytes: Vec<u8>, keys: &[&str]) -> Result<Vec<Row>> {
    let refusal = |cause: String, hint: &str| Error::input(format!("{} {cause}", path.display())).with_hint(hint);
    let sheets = caught(|| sheets_in(bytes)).unwrap_or(Err("it is damaged".into()));
    let hint = "save it again without a password, as .xlsx or as CSV UTF-8";
    let mut sheets = sheets.map_err(|cause| refusal(format!("cannot be read as a workbook: {cause}"), hint))?;
    if sheets.iter().any(|(_, cells)| header_in(cells, keys).is_some()) {
        sheets.retain(|(_, cells)| header_in(cells, keys).is_some());
    }
    let [(name, cells)] = &sheets[..] else {
        return Err(match sheets.iter().map(|(name, _)| format!("`{name}`")).join(", ") {
            names if names.is_empty() => refusal("is empty".into(), "check that it was saved"),
            names => refusal(format!("has several sheets that could be meant: {names}"), "hide or remove the others"),
        });
    };
    let above = header_in(cells, keys).unwrap_or(0);
    let mut rows = (cells.start().map_or(1, |(first, _)| first + 1)..).zip(cells.rows()).skip(above);
    let header = rows.next().map(|(_, header)| header.iter().map(Data::to_string).collect_vec()).unwrap_or_default();
    let row_of = |(number, cells): (u32, &[Data])| {
        let place = format!("{} sheet `{name}` row {number}", path.display());
        let named = header.iter().zip(cells).filter(|(name, _)| !column_name(name).is_empty());
        let value = |(name, cell): (&String, &Data)| match cell {
            Data::Error(error) => {
                Err(Error::input(format!("{place} has {error} in `{name}`")).with_hint("mend or clear that cell"))
            }
            // As text, a cell is read as its twin in a CSV file is.
            _ => Ok((name.clone(), Value::from(Some(text_of(cell)).filter(|text| !text.is_empty())))),
        };
        Ok(Row::new(place.clone(), named.map(value).collect::<Result<Vec<_>>>()?))
    };
    rows.filter(|(_, cells)| cells.iter().any(|cell| !text_of(cell).is_empty())).map(row_of).collect()
}

/// The visible sheets that have anything.
fn sheets_in(bytes: Vec<u8>) -> Result<Vec<(String, Range<Data>)>, String> {
    let mut workbook = open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(|error| error.to_string())?;
    let visible = workbook.sheets_metadata().iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
    let names = visible.map(|sheet| sheet.name.clone()).collect_vec();
    let sheets = names.into_iter().map(|name| workbook.worksheet_range(&name).map(|cells| (name, cells)));
    sheets.filter_ok(|(_, cells)| !cells.is_empty()).try_collect().map_err(|error| error.to_string())
}

/// A title can stand above the header.
fn header_in(cells: &Range<Data>, keys: &[&str]) -> Option<usize> {
    let is_key =
        |cell: &Data| Some(column_name(&cell.to_string())).is_some_and(|name| name != KEY && keys.contains(&&*name));
    cells.rows().take(MOST_ROWS_ABOVE_HEADER).position(|row| row.iter().any(is_key))
}

fn text_of(cell: &Data) -> String {
    match cell {
        Data::DateTime(time) if time.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let time = format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}");
            time.trim_end_matches("T00:00:00").into()
        }
        other => other.to_string().trim().into(),
    }
}
