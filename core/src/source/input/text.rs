//! The one way from bytes to text.
//!
//! Text is UTF-8, or UTF-16 with a BOM, and may be compressed. In a capture, which nobody can save again, bytes that
//! are not UTF-8 are replaced and their record gets a problem. A file that the user wrote is refused for them.

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::compression;
use super::limit::past_limit;
use crate::json::non_finite_as_null;
use crate::source::record::{Malformed, Record};
use crate::source::{Limits, Sink};

/// `String::from_utf8_lossy`, with the usual case checked faster. The text is owned only if bytes were replaced.
#[inline]
pub fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// The text of a file that the user wrote, in which a replaced letter could silently spoil a name.
pub fn exact_text(bytes: Vec<u8>) -> io::Result<String> {
    // UTF-16 without a BOM can be valid UTF-8, with a NUL beside each letter.
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8, nor UTF-16 with a byte order mark"))
}

/// Text that is to be parsed as JSON, with Python's bare `NaN` and `Infinity` as null.
#[derive(Default)]
pub struct JsonText<'a> {
    text: Cow<'a, str>,
    has_bad_bytes: bool,
}

impl<'a> JsonText<'a> {
    pub fn of(bytes: &'a [u8]) -> Self {
        let text = text_of(bytes);
        let has_bad_bytes = matches!(text, Cow::Owned(_));
        Self { text: non_finite_as_null(&text).map_or(text, Cow::Owned), has_bad_bytes }
    }

    /// Gives `record` a problem if bytes of this text were replaced.
    pub fn note_bad_bytes(&self, record: &Record, sink: &mut Sink) {
        if self.has_bad_bytes {
            note_bad_bytes(record, sink);
        }
    }
}

impl JsonText<'static> {
    /// Reads one document, which may be as long as a line.
    pub fn read(content: impl Read, limits: Limits) -> io::Result<Self> {
        let bytes = read_at_most(content, limits.line_bytes as u64, || Malformed::too_long(limits.line_bytes).message)?;
        let JsonText { text, has_bad_bytes } = JsonText::of(&bytes);
        Ok(Self { text: text.into_owned().into(), has_bad_bytes })
    }
}

impl Deref for JsonText<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl From<JsonText<'_>> for String {
    fn from(json: JsonText) -> Self {
        json.text.into_owned()
    }
}

pub fn note_bad_bytes(record: &Record, sink: &mut Sink) {
    sink.note(record, "invalid_utf8", "bytes that are not UTF-8 were replaced; save the file as UTF-8");
}

/// Removes white space, the NUL padding that a crash leaves, and the BOM of a concatenated file.
#[inline]
pub fn trim(line: &str) -> &str {
    line.trim_matches([' ', '\t', '\r', '\0', '\u{feff}'])
}

/// UTF-8 as it is, and UTF-16 with a BOM as UTF-8.
pub fn decoded<'a>(input: impl Read + 'a) -> Box<dyn Read + 'a> {
    // Buffered, so that looking for the BOM does not cost a small file a system call.
    let (input, for_utf16) = (io::BufReader::new(input), [0; 512]);
    let decoder =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build_with_buffer(input, for_utf16);
    Box::new(decoder.expect("it needs four bytes"))
}

/// All of `content`, [`decoded`]. If that is more than `most_bytes`, it fails with the `refusal`.
pub fn read_at_most(content: impl Read, most_bytes: u64, refusal: impl FnOnce() -> String) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    decoded(content).take(most_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most_bytes { Err(past_limit(&refusal())) } else { Ok(bytes) }
}

/// All of a file, whether it is plain, compressed or a pipe. `advice` is for one of more than `most_bytes`.
pub fn read_whole(path: &Path, most_bytes: u64, advice: &str) -> io::Result<Vec<u8>> {
    read_at_most(compression::open(path)?.0, most_bytes, || format!("it holds more than {most_bytes} bytes; {advice}"))
}

/// The whole of a small JSON file, plain or compressed, such as a sidecar.
pub fn read_small_file(path: &Path, limits: Limits) -> io::Result<JsonText<'static>> {
    if !path.is_file() {
        return Err(io::Error::new(io::ErrorKind::NotFound, "not a regular file"));
    }
    JsonText::read(compression::open(path)?.0, limits)
}
