//! Looks inside archives, and alters them as an earlier or later release would have written them.

use std::fs;
use std::io::Cursor;

use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::{Value, json};
use sessift::polars::prelude::{DataFrame, ParquetReader, ParquetWriter, SerReader};
use sha2::{Digest, Sha256};

use super::Sandbox;

pub fn files_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    sandbox.tree(folder).keys().map(|name| format!("{folder}/{}", name.display())).collect()
}

/// What another engine would count through the plain globs.
pub fn rows_in(sandbox: &Sandbox, folder: &str) -> i64 {
    let rows = |name: String| {
        SerializedFileReader::new(fs::File::open(sandbox.path(&name)).unwrap())
            .unwrap()
            .metadata()
            .file_metadata()
            .num_rows()
    };
    files_in(sandbox, folder).into_iter().map(rows).sum()
}

/// Everything in the archive as text: the manifest, the catalog and every cell of every table.
pub fn contents(sandbox: &Sandbox, archive: &str) -> String {
    let mut text = String::new();
    for (name, bytes) in sandbox.tree(archive) {
        match name.extension().and_then(|ending| ending.to_str()) {
            Some("zst") => text += &String::from_utf8_lossy(&zstd::decode_all(&bytes[..]).unwrap()),
            Some("parquet") => {
                let frame = ParquetReader::new(Cursor::new(bytes)).finish().unwrap();
                text.extend(
                    frame
                        .columns()
                        .iter()
                        .filter_map(|column| column.str().ok())
                        .flat_map(|cells| cells.iter().flatten()),
                );
            }
            _ => text += &String::from_utf8_lossy(&bytes),
        }
    }
    text
}

/// Replaces the file that the manifest has at `pointer`, such as `/tables/sessions`.
fn replace_file(sandbox: &Sandbox, archive: &str, pointer: &str, change: impl FnOnce(Vec<u8>) -> Vec<u8>) {
    let mut manifest = sandbox.read_json(&format!("{archive}/manifest.json"));
    let entry = manifest.pointer_mut(pointer).unwrap();
    let old_path = entry["path"].as_str().unwrap().to_owned();
    let old_file = sandbox.path(&format!("{archive}/{old_path}"));
    let bytes = change(fs::read(&old_file).unwrap());
    fs::remove_file(old_file).unwrap();
    let digest = hex::encode(Sha256::digest(&bytes));
    let path = old_path.replace(&entry["sha256"].as_str().unwrap()[..20], &digest[..20]);
    *entry = json!({"path": path, "bytes": bytes.len(), "sha256": digest});
    sandbox.write(&format!("{archive}/{path}"), bytes).write(&format!("{archive}/manifest.json"), manifest.to_string());
}

pub fn edit_origins(sandbox: &Sandbox, archive: &str, edit: impl Fn(&mut Value)) {
    replace_file(sandbox, archive, "/tables/catalog", |bytes| {
        let mut catalog: Value = serde_json::from_slice(&zstd::decode_all(&bytes[..]).unwrap()).unwrap();
        catalog["origins"].as_array_mut().unwrap().iter_mut().for_each(edit);
        zstd::encode_all(catalog.to_string().as_bytes(), 1).unwrap()
    });
}

pub fn edit_table(sandbox: &Sandbox, archive: &str, pointer: &str, edit: impl FnOnce(DataFrame) -> DataFrame) {
    replace_file(sandbox, archive, pointer, |bytes| {
        let mut frame = edit(ParquetReader::new(Cursor::new(bytes)).finish().unwrap());
        let mut written = Vec::new();
        ParquetWriter::new(&mut written).finish(&mut frame).unwrap();
        written
    });
}

/// Takes a column out of the first part. Polars would also change the types of the others.
pub fn drop_from_events(sandbox: &Sandbox, archive: &str, column: &str) {
    replace_file(sandbox, archive, "/parts/0/events", |bytes| {
        let file = fs::File::open(sandbox.write("part.parquet", bytes).path("part.parquet")).unwrap();
        let mut events = ParquetRecordBatchReader::try_new(file, usize::MAX).unwrap().next().unwrap().unwrap();
        events.remove_column(events.schema().index_of(column).unwrap());
        let mut writer = ArrowWriter::try_new(Vec::new(), events.schema(), None).unwrap();
        writer.write(&events).unwrap();
        writer.into_inner().unwrap()
    });
}
