//! The one error type: what went wrong and, where we know it, what to do.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a message that names the thing and the cause.
///
/// The message is for people, and may change. A program goes by the [`code`](Self::code). If another library's
/// error was the cause, that is the [`source`](std::error::Error::source).
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    code: ErrorCode,
    message: String,
    hint: Option<String>,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// What a failure is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option, profile or rule cannot be understood.
    Usage,
    /// The inputs are missing, unreadable, or do not hold what was asked for.
    Input,
    /// An archive is damaged, busy, or too new.
    Archive,
    /// The operating system refused a read or a write.
    Io(io::ErrorKind),
    /// A computation failed.
    Compute,
}

/// Which failure it is. It displays as its stable name, such as `session_not_found`.
///
/// A failure with no code of its own has that of its [`ErrorKind`], and a later release may give it one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// Any other [`ErrorKind::Usage`].
    Usage,
    /// No column, profile, check or the like has that name.
    UnknownName,
    /// A rule or another condition cannot be run.
    InvalidRule,
    /// A query cannot be run.
    InvalidQuery,
    /// Any other [`ErrorKind::Input`].
    Input,
    /// The inputs hold no session.
    NoSessions,
    /// No session has that id or name.
    SessionNotFound,
    /// Several sessions have that id prefix or name.
    AmbiguousSession,
    /// No session is left to work on.
    NothingPasses,
    /// A set of shards is not whole.
    MissingShard,
    /// An input changed while it was in use.
    InputChanged,
    /// An input is past one of the limits on reading.
    LimitReached,
    /// Something is in the way of the output.
    OutputExists,
    /// Another program is writing to the archive or the database.
    Locked,
    /// Any other [`ErrorKind::Archive`].
    Archive,
    /// A file of the archive is missing or has changed.
    ArchiveDamaged,
    /// A later release wrote the archive.
    ArchiveTooNew,
    /// Any other [`ErrorKind::Io`].
    Io,
    /// There is no such file or folder.
    FileNotFound,
    /// The user may not read or write it.
    PermissionDenied,
    /// There is no space left.
    DiskFull,
    /// An [`ErrorKind::Compute`].
    Compute,
}

impl From<ErrorKind> for ErrorCode {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Usage => Self::Usage,
            ErrorKind::Input => Self::Input,
            ErrorKind::Archive => Self::Archive,
            ErrorKind::Io(io::ErrorKind::NotFound) => Self::FileNotFound,
            ErrorKind::Io(io::ErrorKind::PermissionDenied) => Self::PermissionDenied,
            ErrorKind::Io(io::ErrorKind::StorageFull) => Self::DiskFull,
            ErrorKind::Io(io::ErrorKind::FileTooLarge) => Self::LimitReached,
            ErrorKind::Io(_) => Self::Io,
            ErrorKind::Compute => Self::Compute,
        }
    }
}

impl Error {
    /// Which failure it is, for a program to branch on.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// What the failure is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What to do about it, if that is known.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// An error of your own, for a program that reports them all in one way.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, code: kind.into(), message: message.to_string(), hint: None, source: None }
    }

    /// Another library's error, in its own words.
    #[doc(hidden)]
    pub fn wrapping(kind: ErrorKind, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::new(kind, &source).with_source(source)
    }

    #[doc(hidden)]
    pub fn usage(message: impl Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    #[doc(hidden)]
    pub fn input(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    #[doc(hidden)]
    pub fn archive(message: impl Display) -> Self {
        Self::new(ErrorKind::Archive, message)
    }

    /// Adds what to do about it.
    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }

    /// Gives it a more exact code than that of its kind.
    pub fn with_code(mut self, code: ErrorCode) -> Self {
        self.code = code;
        self
    }

    /// Keeps the error that caused it.
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.source = Some(Box::new(source));
        self
    }

    /// The message and the hint on one line, for a warning.
    #[doc(hidden)]
    pub fn with_its_hint(&self) -> String {
        self.hint.iter().fold(self.message.clone(), |message, hint| format!("{message}; {hint}"))
    }

    /// Says what was being done when the error arose.
    #[doc(hidden)]
    pub fn during(mut self, context: impl Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// A usage error for a name that is not among `known`, pointing at the nearest one.
    #[doc(hidden)]
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let likeness =
            |other: &str| strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
        let error = Self::usage(format!("unknown {what} `{name}`")).with_code(ErrorCode::UnknownName);
        let with_prefix = known.iter().find(|other| other.split_once('_').is_some_and(|(_, rest)| rest == name));
        match with_prefix.or_else(|| known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))) {
            Some(nearest) if known.len() > 12 => error.with_hint(format!("did you mean `{nearest}`?")),
            Some(nearest) => {
                error.with_hint(format!("did you mean `{nearest}`? The choices are: {}", known.join(", ")))
            }
            None => error,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let converted = Self::wrapping(ErrorKind::Io(error.kind()), error);
        match converted.code {
            ErrorCode::DiskFull => converted.with_hint("free some space and run the command again"),
            _ => converted,
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::wrapping(error.io_error_kind().map_or(ErrorKind::Compute, ErrorKind::Io), error)
    }
}

macro_rules! compute_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::wrapping(ErrorKind::Compute, error)
            }
        }
    )*};
}

compute_errors!(arrow::error::ArrowError, parquet::errors::ParquetError);
#[cfg(feature = "foreign-errors")]
compute_errors!(polars_error::PolarsError, minijinja::Error);

/// Names the path that a failed operation was about.
pub trait AtPath<T> {
    fn at(self, doing: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<Error>> AtPath<T> for Result<T, E> {
    fn at(self, doing: &str, path: &Path) -> Result<T> {
        self.map_err(|error| error.into().during(format_args!("cannot {doing} {}", path.display())))
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn an_error_keeps_its_code_and_its_source_as_it_gains_context() {
        let refused: io::Result<()> = Err(io::ErrorKind::PermissionDenied.into());
        let error = refused.at("read", Path::new("a.jsonl")).unwrap_err().with_hint("ask its owner");
        assert_eq!(error.code().to_string(), "permission_denied");
        let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::PermissionDenied));
    }
}
