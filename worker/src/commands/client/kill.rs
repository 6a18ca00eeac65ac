//! CLIENT KILL. The roster gives the count, and the event loop closes the connections afterwards.

use std::net::SocketAddr;

use ruvio_shared::resp::parse_integer;

use super::roster::{Identity, Kind};
use crate::commands::Shard;
use crate::commands::prelude::*;
use crate::keyspace::UnixMs;

/// Picks the connections that meet all its conditions. One that is pushed to `Shard::kills` has
/// them closed, which takes no roster.
#[derive(Default)]
pub(crate) struct Filter {
    id: Option<u64>,
    kind: Option<Kind>,
    address: Option<Box<[u8]>>,
    local_address: Option<Box<[u8]>>,
    user: Option<Box<[u8]>>,
    connected_by: Option<UnixMs>,
    spared: Option<u64>,
}

impl Filter {
    pub(crate) fn picks(&self, connection: &Identity) -> bool {
        let is_at = |text: &[u8], address: Option<SocketAddr>| {
            address.is_some_and(|address| address.to_string().as_bytes() == text)
        };
        let (peer, local) = connection.addresses.unzip();
        self.spared != Some(connection.id)
            && self.id.is_none_or(|id| id == connection.id)
            && self.kind.is_none_or(|kind| kind == connection.kind)
            && self.connected_by.is_none_or(|time| connection.connected_at <= time)
            && self.user.as_deref().is_none_or(|user| *user == *connection.user)
            && self.address.as_deref().is_none_or(|text| is_at(text, peer))
            && self.local_address.as_deref().is_none_or(|text| is_at(text, local))
    }

    fn read(mut args: Args, asker: u64, shard: &Shard) -> Result<Self, CommandError> {
        let now = shard.keyspace.now();
        let mut filter = Self { spared: Some(asker), ..Self::default() };
        while let Some(option) = args.keyword() {
            let value = args.bytes()?;
            match option.upper() {
                b"ID" => filter.id = Some(client_id(value)?),
                b"TYPE" => filter.kind = Some(Kind::named(value)?),
                b"ADDR" => filter.address = Some(value.into()),
                b"LADDR" => filter.local_address = Some(value.into()),
                b"USER" if shard.users.get(value).is_some() => filter.user = Some(value.into()),
                b"USER" => return Err(CommandError::quoting("ERR No such user '", value, "'")),
                b"MAXAGE" => filter.connected_by = Some(now.saturating_sub(age_ms(value)?)),
                b"SKIPME" if value.eq_ignore_ascii_case(b"yes") => filter.spared = Some(asker),
                b"SKIPME" if value.eq_ignore_ascii_case(b"no") => filter.spared = None,
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(filter)
    }
}

fn client_id(text: &[u8]) -> Result<u64, CommandError> {
    let id = parse_integer(text).filter(|&id| id > 0).map(i64::cast_unsigned);
    id.ok_or(CommandError::new("ERR client-id should be greater than 0"))
}

fn age_ms(seconds: &[u8]) -> Result<u64, CommandError> {
    match parse_integer(seconds) {
        Some(seconds @ 1..) => Ok(seconds.cast_unsigned().saturating_mul(1000)),
        Some(_) => Err(CommandError::new("ERR maxage should be greater than 0")),
        None => Err(CommandError::new("ERR maxage is not an integer or out of range")),
    }
}

pub(super) fn kill(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    if let &[address] = args.rest() {
        if close(context, Filter { address: Some(address.into()), ..Filter::default() }) == 0 {
            return Err(CommandError::new("ERR No such client"));
        }
        reply.ok();
    } else {
        let filter = Filter::read(args, context.client.id, context.shard)?;
        reply.count(close(context, filter));
    }
    Ok(())
}

/// Says how many connections `filter` picks. The asker's own ends only after its reply.
fn close(Context { shard, client }: &mut Context, filter: Filter) -> usize {
    let picked = shard.roster.connections.extract_if(.., |(identity, _)| filter.picks(identity));
    let picked = Vec::from_iter(picked.map(|(identity, _)| identity.id));
    for &id in &picked {
        client.closing |= id == client.id;
        // The asker's next command must not give it an element.
        shard.abandon_wait(id);
    }
    shard.kills.push(Filter { spared: Some(client.id), ..filter });
    picked.len()
}
