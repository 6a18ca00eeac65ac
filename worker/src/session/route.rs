//! Decides where a request runs.

use ruvio_shared::settings::PortMode;
use ruvio_shared::slot::{ShardId, hash_slot, owner};

use super::hot::{self, HotUse};
use crate::commands::{Command, LIBRARIAN, Merge, Scope, Shard, shard_of_cursor};

#[derive(Clone, Copy)]
pub(super) enum Route {
    /// On this shard, even while earlier requests are out on others.
    Here,
    /// On this shard, once earlier requests have been answered.
    HereInTurn,
    There(ShardId),
    Everywhere(Merge),
    Hot(HotUse),
    CrossSlot,
    KeyTooLong,
}

/// The route of a request that is `len` bytes long.
#[inline]
pub(super) fn route(command: &Command, arguments: &[&[u8]], len: usize, shard: &Shard) -> Route {
    let settings = shard.settings();
    let max_key_bytes = settings.protocol.max_key_bytes;
    if len > max_key_bytes && command.find_keys(arguments).any(|key| key.len() > max_key_bytes) {
        return Route::KeyTooLong;
    }
    if settings.shards == 1 {
        return Route::Here;
    } else if matches!(command.scope, Scope::Connection) {
        return Route::HereInTurn;
    } else if !shard.hot.patterns.is_empty()
        && let Some(route) = hot::route(command, arguments, shard)
    {
        return route;
    }
    let mut slot = None;
    for spec in command.keys {
        for key_slot in spec.find(arguments).map(hash_slot) {
            if *slot.get_or_insert(key_slot) != key_slot {
                return Route::CrossSlot;
            }
        }
    }
    let target = match (slot, settings.port_mode, command.scope) {
        (Some(slot), ..) => Some(owner(slot, settings.shards)),
        (None, PortMode::Single, Scope::Cursor) => {
            shard_of_cursor(arguments[1], settings.partitions())
        }
        (None, _, Scope::Librarian) => Some(LIBRARIAN),
        (None, _, Scope::Cursor) if speaks_for_hot_keys(shard) => {
            shard_of_cursor(arguments[1], settings.partitions()).filter(|&it| it == settings.shards)
        }
        (None, _, Scope::Everywhere(merge))
            if speaks_for_hot_keys(shard) && command.covers_keyspace() =>
        {
            return Route::Everywhere(merge);
        }
        (None, port_mode, _) => match command.merge(port_mode) {
            Some(merge) => return Route::Everywhere(merge),
            None => None,
        },
    };
    match target {
        Some(target) if target != shard.start.shard => Route::There(target),
        // A keyless command has waited its turn as it was queued, so its EXEC need not.
        _ if slot.is_some() || command.frames_transaction() => Route::Here,
        _ => Route::HereInTurn,
    }
}

/// The route of a request that has been forwarded to this shard.
#[inline]
pub(super) fn route_forwarded(command: &Command, shard: &Shard) -> Route {
    let is_hot_read = shard.hot.is_keeper && command.name == "get";
    if is_hot_read { Route::Hot(HotUse::ForwardedRead) } else { Route::Here }
}

/// Whether this is the shard whose keyless commands cover the hot partition, which has no port.
fn speaks_for_hot_keys(shard: &Shard) -> bool {
    shard.start.shard == 0 && !shard.hot.patterns.is_empty()
}
