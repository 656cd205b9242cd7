//! The one error type: what went wrong and, where we know it, what to do.

use std::fmt::Display;
use std::path::Path;

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a message that names the thing and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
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
    Io(std::io::ErrorKind),
    /// A computation failed.
    Compute,
}

impl Error {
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
        Self { kind, message: message.to_string(), hint: None }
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
        let error = Self::usage(format!("unknown {what} `{name}`"));
        match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) if known.len() > 12 => error.with_hint(format!("did you mean `{nearest}`?")),
            Some(nearest) => {
                error.with_hint(format!("did you mean `{nearest}`? The choices are: {}", known.join(", ")))
            }
            None => error,
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        let converted = Self::new(ErrorKind::Io(error.kind()), &error);
        match error.kind() {
            std::io::ErrorKind::StorageFull => converted.with_hint("free some space and run the command again"),
            _ => converted,
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(error.io_error_kind().map_or(ErrorKind::Compute, ErrorKind::Io), error)
    }
}

macro_rules! compute_errors {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::new(ErrorKind::Compute, error)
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
