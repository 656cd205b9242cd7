//! Holds batches of events until their turn comes, dealt into loads that each fit in memory.

use std::fs::File;
use std::io::BufWriter;

use arrow::array::RecordBatch;
use arrow::ipc::reader::FileReader;
use arrow::ipc::writer::FileWriter;

use crate::error::{AtPath, Result};
use crate::model::Event;

pub enum Spool {
    /// A single load is wanted whole, so it needs no file.
    InMemory(Vec<RecordBatch>),
    InFile {
        file: File,
        writer: Box<FileWriter<BufWriter<File>>>,
        batches_of_load: Vec<Vec<usize>>,
        written: usize,
    },
}

type Loads = Box<dyn Iterator<Item = Result<Vec<RecordBatch>>> + Send>;

impl Spool {
    pub fn new(loads: usize) -> Result<Self> {
        if loads == 1 {
            return Ok(Self::InMemory(Vec::new()));
        }
        let file = tempfile::tempfile().at("create a file in", &std::env::temp_dir())?;
        let writer = Box::new(FileWriter::try_new_buffered(file.try_clone()?, &Event::schema())?);
        Ok(Self::InFile { file, writer, batches_of_load: vec![Vec::new(); loads], written: 0 })
    }

    pub fn add(&mut self, load: usize, batch: RecordBatch) -> Result<()> {
        match self {
            Self::InMemory(batches) => batches.push(batch),
            Self::InFile { writer, batches_of_load, written, .. } => {
                writer.write(&batch)?;
                batches_of_load[load].push(*written);
                *written += 1;
            }
        }
        Ok(())
    }

    pub fn into_loads(self) -> Result<Loads> {
        match self {
            Self::InMemory(batches) => Ok(Box::new(std::iter::once(Ok(batches)))),
            Self::InFile { file, mut writer, batches_of_load, .. } => {
                writer.finish()?;
                drop(writer);
                let mut reader = FileReader::try_new(file, None)?;
                Ok(Box::new(batches_of_load.into_iter().map(move |numbers| read(&mut reader, numbers))))
            }
        }
    }
}

fn read(reader: &mut FileReader<File>, numbers: Vec<usize>) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    for number in numbers {
        reader.set_index(number)?;
        batches.extend(reader.next().transpose()?);
    }
    Ok(batches)
}
