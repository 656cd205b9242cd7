//! Turns bytes into text.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::compression;
use super::limit::copy_at_most;
use crate::source::Limits;
use crate::source::record::Malformed;

/// `String::from_utf8_lossy`, with the usual case checked faster.
#[inline]
pub fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Removes white space, the NUL padding that a crash leaves, and the BOM of a concatenated file.
#[inline]
pub fn trim(line: &str) -> &str {
    line.trim_matches([' ', '\t', '\r', '\0', '\u{feff}'])
}

/// UTF-8 as it is, and UTF-16 with a BOM as UTF-8.
pub fn decoded(input: impl Read + 'static) -> Box<dyn Read> {
    // Buffered, so that looking for the BOM does not cost a small file a system call.
    let (input, for_utf16) = (io::BufReader::new(input), [0; 512]);
    let decoder =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build_with_buffer(input, for_utf16);
    Box::new(decoder.expect("it needs four bytes"))
}

/// All of a file's text, whether it is plain, compressed or a pipe.
pub fn read_whole(path: &Path, most_bytes: u64, refusal: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    copy_at_most(decoded(compression::open(path)?.0), &mut bytes, most_bytes, refusal)?;
    Ok(bytes)
}

/// The whole of a small text file, plain or compressed, such as a sidecar.
pub fn read_small_file(path: &Path, limits: Limits) -> io::Result<String> {
    if !path.is_file() {
        return Err(io::Error::new(io::ErrorKind::NotFound, "not a regular file"));
    }
    let bytes = read_whole(path, limits.line_bytes as u64, &Malformed::too_long(limits.line_bytes).message)?;
    String::from_utf8(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}
