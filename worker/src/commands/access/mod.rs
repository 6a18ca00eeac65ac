//! Who a client is, and what it may therefore do. The users themselves are in `crate::acl`.

mod checks;
pub(super) mod log;
mod sign_in;

pub(crate) use checks::Occasion;

#[derive(Default)]
pub(crate) struct Access {
    log: log::Log,
    /// The users' generation that the event loop has brought every client up to.
    generation: u64,
    /// The command that runs, or that holds the one that does, if it needs more than the data.
    pub(super) running: &'static str,
}
