//! What can go wrong. Every error tells whether its command may have run.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No socket could be opened and made ready. The command was not sent.
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: String, cause: io::Error },
    /// The socket failed with a command under way. It is not sent again.
    #[error("the connection was lost, and the outcome of the command is unknown: {0}")]
    Lost(io::Error),
    /// The server did not answer in time. The command is not sent again.
    #[error("the server did not answer in time, and the outcome of the command is unknown")]
    Timeout,
    /// The server answered with an error.
    #[error(transparent)]
    Server(#[from] ServerError),
    /// The answer was not RESP, so the socket was closed.
    #[error("the server's reply is malformed: {0}")]
    Protocol(&'static str),
    /// The command ran, but its reply is not of the type asked for.
    #[error("expected {expected} but the reply is {found}")]
    Type { expected: &'static str, found: &'static str },
    /// A connection string or a TLS file cannot be used.
    #[error("{0}")]
    Options(String),
    /// The client refuses the call. Nothing was sent.
    #[error("{0}")]
    Usage(String),
    /// A watched key changed, or the watch was lost with its socket. Nothing was written.
    #[error("the transaction was not run, since a watched key may have changed")]
    Conflict,
    /// The user lost the right to `MULTI` while the handle was open.
    #[error("MULTI was refused, so the transaction's commands may have run one by one")]
    NotAtomic,
    /// The shard's log does not continue from the cursor: reload everything, and start from now.
    #[error("the change stream of shard {shard} cannot be resumed: {reason}")]
    Resync { shard: usize, reason: String },
}

impl Error {
    /// Whether the command may or may not have run, so that repeating it could apply it twice.
    pub fn outcome_is_unknown(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::Timeout | Self::Protocol(_) | Self::NotAtomic)
            || self.kind() == Some(ErrorKind::OutcomeUnknown)
    }

    /// The kind of an error that the server sent.
    pub fn kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Server(error) => Some(error.kind()),
            _ => None,
        }
    }

    /// For a socket that failed in the middle of a command.
    pub(crate) fn in_flight(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Self::Timeout,
            _ => Self::Lost(cause),
        }
    }
}

/// An error reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ServerError(pub(crate) String);

/// The error replies that a program is likely to act on. [`ServerError::code`] tells the rest apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A login is needed, or was wrong.
    Auth,
    NoPermission,
    WrongType,
    /// The keys need a common hash tag.
    CrossSlot,
    NoScript,
    OutOfMemory,
    /// The server is a replica.
    ReadOnly,
    /// The shard is down, loading or busy. The command was not run.
    Unavailable,
    /// A worker died with the command in its hands, or could not store its log.
    OutcomeUnknown,
    /// The command ran, and the client threw away a reply over
    /// [`max_reply_bytes`](crate::Options::max_reply_bytes).
    TooLarge,
    Other,
}

impl ServerError {
    /// The whole line, code first.
    pub fn message(&self) -> &str {
        &self.0
    }

    /// The first word, such as `WRONGTYPE`.
    pub fn code(&self) -> &str {
        self.0.split_once(' ').map_or(&self.0, |(code, _)| code)
    }

    pub fn kind(&self) -> ErrorKind {
        match self.code() {
            _ if self.0.ends_with("the outcome of the command is unknown") => {
                ErrorKind::OutcomeUnknown
            }
            "NOAUTH" | "WRONGPASS" => ErrorKind::Auth,
            "NOPERM" => ErrorKind::NoPermission,
            "WRONGTYPE" => ErrorKind::WrongType,
            "CROSSSLOT" => ErrorKind::CrossSlot,
            "NOSCRIPT" => ErrorKind::NoScript,
            "OOM" => ErrorKind::OutOfMemory,
            "READONLY" => ErrorKind::ReadOnly,
            "TRYAGAIN" | "CLUSTERDOWN" | "LOADING" | "BUSY" => ErrorKind::Unavailable,
            "TOOLARGE" => ErrorKind::TooLarge,
            _ => ErrorKind::Other,
        }
    }
}
