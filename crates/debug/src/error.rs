pub type Result<T = ()> = std::result::Result<T, Error>;

/// Why a request could not be met. The debugger is as it was, and the user may try again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request is wrongly written, or names something that is not there.
    #[error("{0}")]
    Invalid(String),
    #[error("every wave has ended, so only global memory is left")]
    Finished,
    #[error("this wave has ended; `info waves` lists the others")]
    WaveEnded,
    #[error("the kernel has faulted and cannot go on")]
    Faulted,
    #[error("the run has reached its limit")]
    Limit,
    /// No memory is at an address.
    #[error("{0}")]
    Unreachable(String),
    #[error("the compiler gives no place for this value here")]
    OptimisedOut,
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::Invalid(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::Invalid(message.into())
    }
}
