//! Fits the limit on open files, which workers inherit, to `max_global`.

use anyhow::{Context, Result, ensure};
use log::warn;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use ruvio_shared::settings::Settings;

/// Raises the limit as far as the hard one allows. If that is too little for all the workers
/// together, `max_global` comes down to what they can hold.
pub(super) fn make_room(settings: &mut Settings) -> Result<()> {
    let (soft, hard) =
        getrlimit(Resource::RLIMIT_NOFILE).context("cannot read the limit on open files")?;
    let limit = setrlimit(Resource::RLIMIT_NOFILE, hard, hard)
        .inspect_err(|error| warn!("cannot raise the limit on open files: {error}"))
        .map_or(soft, |()| hard);

    let (room, wanted) = (settings.clients_within(limit), settings.connections.max_global);
    let needed = wanted as u64 + settings.reserved_descriptors();
    let advice = format!("raise the hard limit to {needed} (ulimit -Hn, or systemd's LimitNOFILE)");
    ensure!(room > 0, "a limit of {limit} open files leaves none for clients; {advice}");
    if room < wanted {
        let total = wanted.min(room * usize::from(settings.shards));
        warn!(
            "connections.max_global = {wanted} does not fit a limit of {limit} open files, so a \
             shard admits {room} clients and the server {total}; {advice}"
        );
        settings.connections.max_global = total;
    }
    Ok(())
}
