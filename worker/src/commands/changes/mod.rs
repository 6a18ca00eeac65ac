//! CHANGES SUBSCRIBE, which turns a shard's log into a stream of events.
//!
//! Invariant: no cursor is handed out before its record is durable, so no crash can give its
//! number to another record.

mod hot_hold;
mod options;
mod reader;
mod subscriber;

use hashbrown::HashMap;
use options::{Cursor, Options};
use rapidhash::fast::RandomState;
use ruvio_shared::board::ShardState;
use ruvio_shared::data_dir::Manifest;
pub(crate) use subscriber::Mailbox;
use subscriber::Subscriber;

use super::help::help;
use super::prelude::*;
use super::{Client, Command, Modes, Shard};
use crate::persistence::Background;
use crate::persistence::wal::Hold;

const NO_LOG: CommandError =
    CommandError::new("ERR CHANGES needs a durability profile with a WAL: everysec or always");
const ON_REPLICA: CommandError =
    CommandError::new("ERR CHANGES is not served on a replica: subscribe on the primary");
const SHARED_PORT: CommandError = CommandError::new(
    "ERR CHANGES follows one shard, which a client cannot choose under port_mode single: \
     use per-shard",
);
const HOT_STARTING: CommandError = CommandError::new("TRYAGAIN the hot partition is starting");
const NESTED: CommandError =
    CommandError::new("ERR CHANGES SUBSCRIBE cannot be in a transaction or a script");
const SUBSCRIBED: CommandError =
    CommandError::new("ERR this connection already has a change stream");

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    container("changes", &[
        server_row("changes|subscribe", -2, &[NOSCRIPT, LOADING, STALE], subscribe).acl(Acl::READ)
            .doc("[FROM shard:sequence | FROM NOW] [MATCH pattern] [TYPES type,...] [VALUES]", "Streams this shard's durable changes."),
        row("changes|help", 2, &[LOADING, STALE], &[], changes_help)
            .doc("", "Lists these subcommands."),
    ]).doc("subcommand [argument ...]", "Follows the changes of a shard."),
]};

/// The change streams of this shard's clients.
#[derive(Default)]
pub(crate) struct Changes {
    /// By client.
    subscribers: HashMap<u64, Subscriber, RandomState>,
    /// Reads the log for all of them, a slice for each in turn.
    helper: Option<Background>,
    /// What the hot partition keeps for the subscribers on shard 0, and after which record.
    hot_hold: Option<(u64, Hold)>,
}

impl Changes {
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.subscribers.is_empty()
    }

    pub(crate) fn clients(&self) -> Vec<u64> {
        self.subscribers.keys().copied().collect()
    }
}

/// The row that a subscriber's user must be allowed, and a request that calls it.
fn subscription() -> (&'static Command, &'static [&'static [u8]]) {
    (&FAMILY.commands[0].subcommands[0], &[b"changes", b"subscribe"])
}

fn subscribe(Context { shard, client }: &mut Context, args: Args, _: &mut Reply) -> Outcome {
    let Options { from, partition, filter } = Options::parse(args)?;
    let refusals = [
        (shard.is_nested, NESTED),
        (client.modes.contains(Modes::STREAMING), SUBSCRIBED),
        (shard.settings().is_replica(), ON_REPLICA),
        (shard.shares_port(), SHARED_PORT),
    ];
    refusals
        .into_iter()
        .try_for_each(|(applies, error)| if applies { Err(error) } else { Ok(()) })?;
    let storage = shard.storage.as_mut().ok_or(NO_LOG)?;
    let wal = &mut storage.log.as_mut().ok_or(NO_LOG)?.wal;

    let (here, partition) = (shard.start.shard, partition.unwrap_or(shard.start.shard));
    let last = if partition == here {
        shard.keyspace.journal.sequence()
    } else if here == 0 && shard.start.settings.hot_partition() == Some(partition) {
        // The hot partition has no port, so shard 0 reads its log.
        let row = shard.board.row(partition);
        (row.state() != ShardState::Starting).then(|| row.progress.durable()).ok_or(HOT_STARTING)?
    } else {
        return Err(
            format!("ERR the cursor is of shard {partition}, but this is shard {here}").into()
        );
    };
    let sequence = match from {
        Some(0) => Manifest::beginning(wal.files().history(), last),
        from => from.unwrap_or(last),
    };
    let from = Cursor { partition, sequence };
    let hold = (partition == here).then(|| wal.retention.hold_for_subscriber(from.sequence));
    let subscriber = Subscriber::new(from, last, filter, wal.files().of_shard(partition), hold);
    shard.changes.helper.get_or_insert_with(|| storage.helpers.spawn("changes"));
    shard.changes.subscribers.insert(client.id, subscriber);
    client.modes.insert(Modes::STREAMING);
    // The reply is a cursor, so it too waits until its record is durable.
    client.is_parked = true;
    Ok(())
}

fn changes_help(_: &mut Keyspace, _: Args, reply: &mut Reply) -> Outcome {
    help("changes", reply);
    Ok(())
}

impl Shard {
    /// Moves a client's stream on, and says whether its session now has something to do.
    pub(crate) fn feed_subscriber(&mut self, mailbox: Mailbox) -> bool {
        let Changes { subscribers, helper, .. } = &mut self.changes;
        let log = self.storage.as_mut().and_then(|storage| storage.log.as_mut());
        let (Some(subscriber), Some(helper), Some(log)) =
            (subscribers.get_mut(&mailbox.client.id), helper, log)
        else {
            return false;
        };
        let durable = match subscriber.cursor.partition {
            own if own == self.start.shard => log.wal.durable(),
            hot => self.board.row(hot).progress.durable(),
        };
        !mailbox.client.closing && subscriber.advance(mailbox, durable, &mut log.wal, helper)
    }

    pub(super) fn stop_streaming(&mut self, client: &mut Client) {
        if !client.modes.contains(Modes::STREAMING) {
            return;
        }
        client.modes.remove(Modes::STREAMING);
        let Changes { subscribers, helper, .. } = &mut self.changes;
        if let (Some(subscriber), Some(helper)) = (subscribers.remove(&client.id), helper) {
            // A client that is being dismissed would wait for its reply for ever.
            client.is_parked &= subscriber.is_answered();
            subscriber.end(helper);
        }
    }
}
