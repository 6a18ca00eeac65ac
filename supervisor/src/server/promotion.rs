//! Lets a directory that a replica has filled be served by a writer.
//!
//! Invariant: a writer never goes on with another server's sequences. They would name two lines of
//! records as soon as both servers write.

use anyhow::{Result, bail};
use log::{info, warn};
use ruvio_shared::data_dir::{DataDir, Manifest};
use ruvio_worker::offline;

/// Gives the manifest to serve, which begins a new history if the data is a replica's.
pub(super) fn promote(dir: &DataDir, manifest: Manifest, is_forced: bool) -> Result<Manifest> {
    let (root, replicated) = (dir.root().display(), dir.replicated_shards(&manifest)?.len());
    let doubt = match offline::markers(dir)?.first() {
        Some(marker) => Some(format!("{root}/{marker} marks an incomplete replica")),
        None => (1..manifest.shards.len())
            .contains(&replicated)
            .then(|| format!("{root} is an incomplete replica: only some shards have had a copy")),
    };
    match doubt {
        Some(doubt) if is_forced => warn!("{doubt}. It is served as forced, and may lack writes"),
        Some(doubt) => bail!(
            "{doubt}. No file was changed. Let it catch up as a replica, or accept the loss of \
             writes with --force-promote-incomplete"
        ),
        None => {}
    }
    if replicated == 0 {
        return Ok(manifest);
    }
    info!(
        "promoting the replica in {root}: its data is written anew, to begin a history of its own"
    );
    Ok(offline::renew(dir, getrandom::u64()?)?)
}
