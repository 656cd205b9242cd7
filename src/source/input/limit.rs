//! Holds what is read to a limit, and fails by name where that would cut it short.

use std::io::{self, Read, Write};

/// Why decompressing stopped.
pub fn too_large(limit: u64) -> String {
    format!("it decompresses to more than {limit} bytes; raise the limit with --max-decompressed")
}

/// Copies all of `content`. If that is more than `limit` bytes, it fails with `refusal`.
pub fn copy_at_most(content: impl Read, out: &mut impl Write, limit: u64, refusal: &str) -> io::Result<()> {
    if io::copy(&mut content.take(limit.saturating_add(1)), out)? > limit {
        return Err(past_limit(refusal));
    }
    Ok(())
}

pub fn past_limit(refusal: &str) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, refusal)
}

pub fn is_past_limit(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::FileTooLarge
}
