//! Commands that find keys: SCAN, KEYS and RANDOMKEY. HSCAN, SSCAN and ZSCAN share its pages.
//!
//! ```text
//! cursor  | shard, when all share one port | the first 40 bits of the hash to go on from |
//! ```
//!
//! A cursor stays below 2^53, so JavaScript clients can hold it in a number.

use ruvio_shared::settings::PortMode;
use ruvio_shared::slot::ShardId;

use super::prelude::*;
use crate::glob;
use crate::keyspace::Entry;
use crate::keyspace::types::{Collection, View};

const HASH_BITS: u32 = 40;
const DROPPED_BITS: u32 = u64::BITS - HASH_BITS;
const DEFAULT_COUNT: usize = 10;
/// How many stretches of the table a SCAN may visit for each key that COUNT asks for.
const STRETCHES_PER_KEY: usize = 10;

const INVALID_CURSOR: CommandError = CommandError::new("ERR invalid cursor");
const NOVALUES_MISPLACED: CommandError =
    CommandError::new("ERR NOVALUES option can only be used in HSCAN");

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "generic", acl: Acl::KEYSPACE, commands: &[
    server_row("scan", -2, &[READONLY], scan).scope(Scope::Cursor)
        .doc("cursor [MATCH pattern] [COUNT count] [TYPE type]", "Lists some keys and the cursor that leads to more."),
    row("keys",      2, &[READONLY], &[], matching_keys).scope(Scope::Everywhere(Merge::Join)).acl(Acl::DANGEROUS)
        .doc("pattern", "Lists all keys that fit a glob, in one go."),
    row("randomkey", 1, &[READONLY], &[], randomkey).scope(Scope::Everywhere(Merge::Any))
        .doc("", "Picks one key by chance."),
]};

/// The shard that a SCAN has reached when all share one port. `None` for a bad cursor, which any
/// shard refuses.
pub(crate) fn shard_of_cursor(arg: &[u8], shards: u16) -> Option<ShardId> {
    ShardId::try_from(parse_cursor(arg)? >> HASH_BITS).ok().filter(|&shard| shard < shards)
}

fn parse_cursor(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.trim_ascii_start().parse().ok()
}

/// The options of the SCAN kind of command.
struct Options<'a> {
    pattern: &'a [u8],
    count: usize,
    wanted_type: Option<&'a [u8]>,
    has_values: bool,
}

impl<'a> Options<'a> {
    /// Reads those for the members of the type that is named, or else for keys.
    fn read(mut args: Args<'a>, members_of: Option<&str>) -> Result<Self, CommandError> {
        let mut options =
            Self { pattern: b"*", count: DEFAULT_COUNT, wanted_type: None, has_values: true };
        while let Some(word) = args.keyword() {
            match word.upper() {
                b"MATCH" => options.pattern = args.bytes()?,
                b"COUNT" => match args.integer()? {
                    count @ 1.. => options.count = count as usize,
                    _ => return Err(CommandError::SYNTAX),
                },
                b"TYPE" if members_of.is_none() => options.wanted_type = Some(args.bytes()?),
                b"NOVALUES" if members_of == Some("hash") => options.has_values = false,
                b"NOVALUES" => return Err(NOVALUES_MISPLACED),
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(options)
    }
}

/// The reply to one call, as it is written. It is the last unless [`Page::walk`] finds more.
pub(super) struct Page<'a, 'out> {
    options: &'a Options<'a>,
    reply: &'a mut Reply<'out>,
    len: usize,
    from_hash: u64,
    next_hash: Option<u64>,
}

impl Page<'_, '_> {
    /// Replies with the page that `fill` makes from `cursor` on, after the cursor that it returns.
    fn write(
        options: &Options,
        cursor: u64,
        reply: &mut Reply,
        fill: impl FnOnce(&mut Page) -> u64,
    ) {
        let write_cursor = |reply: &mut Reply, next| reply.bulk(itoa::Buffer::new().format(next));
        reply.array(2);
        reply.counted(write_cursor, |reply| {
            let mut next_cursor = 0;
            reply.counted(Reply::array, |reply| {
                let from_hash = cursor << DROPPED_BITS;
                let mut page = Page { options, reply, len: 0, from_hash, next_hash: None };
                next_cursor = fill(&mut page);
                page.len
            });
            next_cursor as usize
        });
    }

    /// Lists `name` if it matches, and says whether it did.
    pub(super) fn add(&mut self, name: &[u8]) -> bool {
        let is_match = glob::matches(self.options.pattern, name);
        if is_match {
            self.reply.bulk(name);
            self.len += 1;
        }
        is_match
    }

    /// The same, and then has `value` write one element unless the client wants none.
    pub(super) fn add_pair(&mut self, name: &[u8], value: impl FnOnce(&mut Reply)) {
        if self.add(name) && self.options.has_values {
            value(self.reply);
            self.len += 1;
        }
    }

    /// Shows `visit` about COUNT of a table's `len` items. `stretch` is [`Table::walk`] or like it.
    ///
    /// [`Table::walk`]: crate::store::Table::walk
    pub(super) fn walk<I: Iterator>(
        &mut self,
        len: usize,
        stretch: impl Fn(u64, usize) -> (I, Option<u64>),
        mut visit: impl FnMut(&mut Self, I::Item),
    ) {
        let (count, mut seen) = (self.options.count, 0);
        self.next_hash = Some(self.from_hash);
        for _ in 0..count.saturating_mul(STRETCHES_PER_KEY) {
            let Some(hash) = self.next_hash else { break };
            let items;
            (items, self.next_hash) = stretch(hash, count.saturating_sub(seen).max(1));
            seen += items.map(|item| visit(self, item)).count();
            // When COUNT covers the table, go on over its empty end to finish in this call.
            if seen >= count && len > count || self.reply.overflowed() {
                break;
            }
        }
    }

    fn next_cursor(&self) -> Option<u64> {
        Some(self.next_hash? >> DROPPED_BITS)
    }
}

/// Serves HSCAN, SSCAN or ZSCAN. `fill` adds all of a packed value, or walks a big one.
pub(super) fn scan_members<T: Collection>(
    db: &Keyspace,
    mut args: Args,
    reply: &mut Reply,
    fill: impl FnOnce(View<T>, &mut Page),
) -> Outcome {
    let (key, cursor) = (args.bytes()?, parse_cursor(args.bytes()?).ok_or(INVALID_CURSOR)?);
    let value = db.view::<T>(key)?;
    // Redis does not look at the options of a missing key.
    let options = Options::read(value.map_or(Args::new(&[]), |_| args), Some(T::NAME))?;
    Page::write(&options, cursor, reply, |page| {
        fill(value.unwrap_or(View::MISSING), page);
        page.next_cursor().unwrap_or(0)
    });
    Ok(())
}

fn scan(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let (shard, settings) = (&*context.shard, context.shard.settings());
    // With a port of its own, a shard is walked as if it were the only one. The hot partition
    // follows shard 0.
    let (this_shard, next_shard) = match (settings.port_mode, shard.start.shard) {
        (PortMode::Single, here) => (here, (here + 1) % settings.partitions()),
        (PortMode::PerShard, 0) => (0, settings.hot_partition().unwrap_or(0)),
        (PortMode::PerShard, here) => (if shard.hot.is_keeper { here } else { 0 }, 0),
    };
    let (this_shard, next_shard) = (u64::from(this_shard), u64::from(next_shard));
    let cursor = parse_cursor(args.bytes()?)
        .filter(|cursor| this_shard == next_shard || cursor >> HASH_BITS == this_shard);
    let cursor = cursor.ok_or(INVALID_CURSOR)?;
    let (db, options) = (&shard.keyspace, Options::read(args, None)?);
    let visit = |page: &mut Page, (key, entry): (_, &Entry)| {
        let type_name = entry.type_name().as_bytes();
        if options.wanted_type.is_none_or(|name| name.eq_ignore_ascii_case(type_name)) {
            page.add(key);
        }
    };
    Page::write(&options, cursor, reply, |page| {
        page.walk(db.len(), |hash, count| db.walk(hash, count), visit);
        match page.next_cursor() {
            Some(cursor) => this_shard << HASH_BITS | cursor,
            None => next_shard << HASH_BITS,
        }
    });
    Ok(())
}

fn matching_keys(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let pattern = args.bytes()?;
    reply.counted(Reply::array, |reply| {
        let mut count = 0;
        for (key, _) in db.iter().filter(|(key, _)| glob::matches(pattern, key)) {
            reply.bulk(key);
            count += 1;
            if reply.overflowed() {
                break;
            }
        }
        count
    });
    Ok(())
}

fn randomkey(db: &mut Keyspace, _: Args, reply: &mut Reply) -> Outcome {
    reply.bulk_or_null(db.random_key());
    Ok(())
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use super::*;
    use crate::commands::transcript::{Player, transcript};

    #[test]
    fn keys_are_found_by_pattern_and_type() {
        transcript(
            r#"
            > RANDOMKEY
            (nil)
            > SET apple 1
            OK
            > RANDOMKEY
            "apple"
            > SET pear 2
            OK
            > KEYS a*
            ["apple"]
            > SCAN 0 MATCH p* COUNT 2 TYPE STRING
            ["0", ["pear"]]
            > SCAN 0 TYPE list
            ["0", []]
            > SCAN -1
            (error) ERR invalid cursor
            > SCAN 0 COUNT 0
            (error) ERR syntax error
        "#,
        );
    }

    #[test]
    fn a_scan_gives_each_key_once_and_then_leads_to_the_next_shard() {
        let settings = Settings { shards: 2, port_mode: PortMode::Single, ..Settings::default() };
        let mut player = Player::new(settings);
        for number in 0..3000 {
            player.call(&format!("SET {number} value"));
        }
        let (mut cursor, mut found) = ("0".to_owned(), Vec::new());
        while shard_of_cursor(cursor.as_bytes(), 2) == Some(0) {
            let reply = player.call(&format!("SCAN {cursor} COUNT 7"));
            let mut strings = reply.split('"').skip(1).step_by(2);
            cursor = strings.next().unwrap().to_owned();
            found.extend(strings.map(|key| key.parse::<u32>().unwrap()));
        }
        found.sort_unstable();
        assert_eq!(found, Vec::from_iter(0..3000));
        assert_eq!(cursor, (1u64 << HASH_BITS).to_string());
        assert_eq!(shard_of_cursor(cursor.as_bytes(), 1), None);
    }
}
