//! `filter --out` cuts Parquet however it was written.

use std::fs::File;
use std::sync::Arc;

use arrow::compute::concat_batches;
use fastrand::Rng;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use serde_json::{Value, json};

use crate::filter::{self, SUCCESSES, row};
use crate::support::tables::{batch_of, parquet_of, schema_of};
use crate::support::{Sandbox, with};

/// Synthetic rows with nulls and empty lists at every depth. Only the dropped ones have the word `dropped`.
fn rows(dice: &mut Rng) -> Vec<Value> {
    let share = dice.f64();
    let row = |number: u32| {
        let is_kept = number == 7 || dice.f64() < share;
        let mut text = || dice.bool().then(|| format!("{} {}", if is_kept { "kept" } else { "dropped" }, dice.u8(..9)));
        let (note, tags) = (text(), [vec![text(), text()], vec![], vec![text()]]);
        let steps = (0..dice.usize(..4)).map(|_| {
            let step =
                json!({"tags": dice.bool().then(|| &tags[dice.usize(..3)]), "sizes": vec![number; dice.usize(..3)]});
            dice.choice([json!(null), step.clone(), step])
        });
        let steps = steps.collect_vec();
        let others = json!({"note": note, "steps": dice.bool().then_some(steps), "flag": dice.choice([None, Some(true), Some(false)])});
        with(with(row(number), others), json!({"reward": u8::from(is_kept)}))
    };
    (0..120).map(row).collect()
}

#[test]
fn any_layout_of_pages_gives_the_kept_rows_and_nothing_of_the_others() {
    let (mut dice, zstd, gzip) = (Rng::with_seed(1), Default::default(), Default::default());
    let codecs = [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::ZSTD(zstd), Compression::GZIP(gzip)];
    let versions = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];
    // A dictionary of 20 bytes is given up part of the way through a column.
    for (codec, version, dictionary_bytes) in itertools::iproduct!(codecs, versions, [0, 20, 1 << 20]) {
        let mut properties = WriterProperties::builder()
            .set_compression(codec)
            .set_writer_version(version)
            .set_dictionary_enabled(dictionary_bytes > 0)
            .set_dictionary_page_size_limit(dictionary_bytes)
            .set_write_batch_size(dice.usize(1..9))
            .set_data_page_row_count_limit(dice.usize(1..40))
            .set_max_row_group_row_count(Some(dice.usize(20..130)));
        // Version 2 would otherwise write its texts as differences.
        if dice.bool() {
            properties = properties.set_encoding(Encoding::PLAIN);
        }
        let (sandbox, rows) = (Sandbox::new(), rows(&mut dice));
        sandbox.write("in/a.parquet", parquet_of(&rows, properties.build())).ok(SUCCESSES);

        let (path, case) = (sandbox.path("out/a.parquet"), format!("{codec} {version:?} {dictionary_bytes}"));
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap()).unwrap();
        let chunks = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
        assert!(chunks.map(|chunk| chunk.compression()).all(|own| own == codec), "{case}");
        let written: Vec<_> = reader.build().unwrap().try_collect().unwrap();
        let (schema, kept) = (schema_of(&rows), rows.into_iter().filter(|row| row["reward"] == 1).collect_vec());
        assert_eq!(concat_batches(&schema, &written).unwrap(), batch_of(&kept, &schema), "{case}");
        assert!(!String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains("dropped"), "{case}");
    }
}

#[test]
fn it_keeps_its_schema_and_metadata() {
    let schema = schema_of(&[row(0)]).as_ref().clone().with_metadata([("huggingface".to_owned(), "{}".to_owned())]);
    let schema = Arc::new(schema);
    let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), None).unwrap();
    for group in [filter::rows(0..5), filter::rows([6, 8]), filter::rows([9]), filter::rows(10..20)] {
        writer.write(&batch_of(&group, &schema)).and_then(|()| writer.flush()).unwrap();
    }
    let sandbox = Sandbox::new();
    sandbox.write("in/a.parquet", writer.into_inner().unwrap()).ok(SUCCESSES);
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(sandbox.path("out/a.parquet")).unwrap()).unwrap();
    assert_eq!(reader.schema(), &schema);
    let written = reader.build().unwrap().exactly_one().ok().unwrap().unwrap();
    assert_eq!(written.columns(), batch_of(&filter::rows([1, 3, 9, 11, 13, 15, 17, 19]), &schema).columns());
}

/// A file with the leaves of `a`, but for those called `name`, which are those of `b`.
fn spliced(a: &[Value], b: &[Value], name: &str) -> Vec<u8> {
    let sandbox = Sandbox::new();
    let [a, b] = [("a", a), ("b", b)].map(|(file, rows)| {
        let open = || File::open(sandbox.path(file)).unwrap();
        sandbox.write(file, parquet_of(rows, WriterProperties::default()));
        (open(), ParquetRecordBatchReaderBuilder::try_new(open()).unwrap().metadata().row_group(0).clone())
    });
    let properties = Arc::new(WriterProperties::builder().set_offset_index_disabled(true).build());
    let mut writer = SerializedFileWriter::new(Vec::new(), a.1.schema_descr().root_schema_ptr(), properties).unwrap();
    let mut group = writer.next_row_group().unwrap();
    for (number, leaf) in a.1.schema_descr().columns().iter().enumerate() {
        let (file, from) = if leaf.name() == name { &b } else { &a };
        let (metadata, rows_written) = (from.column(number).clone(), from.num_rows() as u64);
        let (bytes_written, (bloom_filter, column_index, offset_index)) =
            (metadata.compressed_size() as u64, Default::default());
        let chunk =
            ColumnCloseResult { bytes_written, rows_written, metadata, bloom_filter, column_index, offset_index };
        group.append_column(file, chunk).unwrap();
    }
    group.close().unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn leaves_that_disagree_on_their_list_are_refused() {
    // The rule reads none of these, so only the cut can find the damage.
    for (value, other) in itertools::iproduct!([json!("text"), json!(1)], [[2, 2], [2, 0], [1, 1]]) {
        let rows = |lengths: [usize; 2]| {
            let pairs = |length| json!({"more": {"pairs": vec![json!({"left": "key", "right": value}); length]}});
            (0..).zip(lengths).map(|(number, length)| with(row(number), pairs(length))).collect_vec()
        };
        let sandbox = Sandbox::new();
        sandbox.write("in/a.parquet", spliced(&rows([2, 1]), &rows([2, 1]), "right")).ok(SUCCESSES);
        let sandbox = Sandbox::new();
        let run = sandbox.write("in/a.parquet", spliced(&rows([2, 1]), &rows(other), "right")).run(SUCCESSES);
        run.says(1, &["more.pairs", "do not fit"]);
        assert!(!sandbox.path("out").exists());
    }
}
