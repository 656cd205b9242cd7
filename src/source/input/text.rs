//! Turns bytes into text.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::compression;
use crate::source::Limits;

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

/// A file's text, whether it is plain, compressed or a pipe.
pub fn open_text(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(decoded(compression::open(path)?.0))
}

/// The whole of a small text file, plain or compressed, such as a sidecar.
pub fn read_small_file(path: &Path, limits: Limits) -> io::Result<String> {
    if !path.is_file() {
        return Err(io::Error::new(io::ErrorKind::NotFound, "not a regular file"));
    }
    let mut text = String::new();
    open_text(path)?.take(limits.line_bytes as u64).read_to_string(&mut text)?;
    Ok(text)
}
