//! The one error type of the engine.

use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// The result of anything that can fail in the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The broad cause of an [`Error`], for programs that react to some causes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting or an argument is wrong, or the API was misused.
    InvalidInput,
    /// A path or an object does not exist.
    NotFound,
    /// The destination already holds data.
    AlreadyExists,
    /// Bytes could not be read as records, or records could not be written as bytes.
    InvalidData,
    /// A disk, a store or the network failed.
    Io,
    /// A closure panicked.
    Panicked,
    /// The job was cancelled.
    Cancelled,
    /// Anything else, such as an `Err` from a closure.
    Other,
    /// The only copy of a partition is gone, so its task is not tried again. See
    /// [`Rdd::restored_by`](crate::Rdd::restored_by).
    Lost,
}

/// What went wrong, where, and what to do about it.
///
/// `Display` and `Debug` both give the whole message, root cause included.
#[derive(Clone, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    /// Where it happened, from the inside out: one line for each place.
    #[serde(default)]
    trail: String,
    #[serde(default)]
    is_access_denied: bool,
    /// Whether listeners have heard of it, as the end of a job.
    #[serde(skip)]
    is_reported: bool,
    /// Only the message crosses between processes.
    #[serde(skip)]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        let trail = String::new();
        Self(Box::new(Details {
            kind,
            message,
            trail,
            is_access_denied: false,
            is_reported: false,
            source: None,
        }))
    }

    pub(crate) fn reported(mut self) -> Self {
        self.0.is_reported = true;
        self
    }

    pub(crate) fn is_reported(&self) -> bool {
        self.0.is_reported
    }

    /// Wraps any other error, or a message.
    ///
    /// ```
    /// let error = rdd::Error::other("no such user").context("reading users.txt");
    /// assert_eq!(error.to_string(), "reading users.txt: no such user");
    /// ```
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::caused_by(ErrorKind::Other, error.into())
    }

    /// An error of kind [`ErrorKind::InvalidInput`].
    pub fn invalid_input(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// An error of kind [`ErrorKind::InvalidData`].
    pub fn invalid_data(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidData, message)
    }

    /// Puts what was being done, or where, in front of the message.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Puts what to do about it after the message.
    #[must_use]
    pub fn advice(mut self, advice: impl fmt::Display) -> Self {
        self.0.message = format!("{}; {advice}", self.0.message);
        self
    }

    /// Adds a line below the message, about the work that the error has ended. The cause stays first.
    ///
    /// ```
    /// let error = rdd::Error::other("no such user").within("the nightly report");
    /// assert_eq!(error.to_string(), "no such user\n    in the nightly report");
    /// ```
    #[must_use]
    pub fn within(mut self, work: impl fmt::Display) -> Self {
        self.0.trail += &format!("\n    in {work}");
        self
    }

    /// The alternate form shows the causes of errors that have them, such as `anyhow`'s.
    pub(crate) fn from_closure(error: impl fmt::Display) -> Self {
        Self::other(format!("{error:#}"))
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether a disk or a store refused for want of rights. The kind is [`ErrorKind::Io`].
    pub fn is_access_denied(&self) -> bool {
        self.0.is_access_denied
    }

    /// Sets [`is_access_denied`](Self::is_access_denied), as a store does for its errors.
    #[must_use]
    pub fn with_access_denied(mut self, is_denied: bool) -> Self {
        self.0.is_access_denied = is_denied;
        self
    }

    fn caused_by(kind: ErrorKind, source: Box<dyn std::error::Error + Send + Sync>) -> Self {
        let mut message = source.to_string();
        for cause in std::iter::successors(source.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        let mut error = Self::new(kind, message);
        error.0.source = Some(source.into());
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0.message, self.0.trail)
    }
}

/// As `Display`, because `main` prints an `Err` with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Gives back unchanged an [`Error`] that passed through `Read` or `Write`.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| {
            let kind = match error.kind() {
                io::ErrorKind::NotFound => ErrorKind::NotFound,
                io::ErrorKind::AlreadyExists => ErrorKind::AlreadyExists,
                io::ErrorKind::InvalidData => ErrorKind::InvalidData,
                _ => ErrorKind::Io,
            };
            let is_denied = error.kind() == io::ErrorKind::PermissionDenied;
            Self::caused_by(kind, error.into()).with_access_denied(is_denied)
        })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<rdd_codec::Error> for Error {
    fn from(error: rdd_codec::Error) -> Self {
        Self::invalid_data(error)
    }
}
