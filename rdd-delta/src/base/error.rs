//! Carries our errors through the kernel, and turns the kernel's into ours.

use delta_kernel::KernelError;
use rdd_core::{Error, ErrorKind};

use super::location::LOCAL;

pub(crate) fn for_kernel(error: Error) -> KernelError {
    KernelError::GenericError { source: Box::new(error) }
}

/// For the errors of the kernel, and of Arrow and Parquet.
pub(crate) fn ours(error: impl Into<KernelError>) -> Error {
    let (kind, message) = match error.into() {
        KernelError::Backtraced { source, .. } => return ours(*source),
        KernelError::GenericError { source } => {
            return source.downcast().map_or_else(Error::invalid_data, |error| *error);
        }
        KernelError::IOError(error) => return error.into(),
        KernelError::Generic(message) => (ErrorKind::InvalidData, message),
        KernelError::Unsupported(message) => (ErrorKind::InvalidInput, message),
        error @ KernelError::FileNotFound(_) => (ErrorKind::NotFound, error.to_string()),
        error @ KernelError::TableAlreadyExistsAtPath(_) => {
            (ErrorKind::AlreadyExists, error.to_string())
        }
        error => (ErrorKind::InvalidData, error.to_string()),
    };
    Error::new(kind, message.replace(LOCAL, ""))
}
