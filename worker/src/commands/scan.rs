//! Commands that find keys: SCAN, KEYS and RANDOMKEY.
//!
//! ```text
//! cursor  | shard, when all share one port | the first 40 bits of the hash to go on from |
//! ```
//!
//! A cursor stays below 2^53, so JavaScript clients can hold it in a number.

use ruvio_shared::settings::PortMode;
use ruvio_shared::slot::ShardId;

use super::args::Keyword;
use super::prelude::*;
use crate::glob;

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

/// The options that every command of the SCAN kind takes.
pub(super) struct ScanOptions<'a> {
    pattern: &'a [u8],
    pub(super) count: usize,
}

impl<'a> ScanOptions<'a> {
    /// Reads MATCH and COUNT, and hands any other option to `other`.
    pub(super) fn read(
        mut args: Args<'a>,
        mut other: impl FnMut(Keyword, &mut Args<'a>) -> Outcome,
    ) -> Result<Self, CommandError> {
        let mut options = Self { pattern: b"*", count: DEFAULT_COUNT };
        while let Some(word) = args.keyword() {
            match word.upper() {
                b"MATCH" => options.pattern = args.bytes()?,
                b"COUNT" => match args.integer()? {
                    count @ 1.. => options.count = count as usize,
                    _ => return Err(CommandError::SYNTAX),
                },
                _ => other(word, &mut args)?,
            }
        }
        Ok(options)
    }

    pub(super) fn matches(&self, name: &[u8]) -> bool {
        glob::matches(self.pattern, name)
    }
}

fn scan(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let (shard, settings) = (&*context.shard, context.shard.settings());
    // With a port of its own, a shard is walked as if it were the only one.
    let (this_shard, shards) = match settings.port_mode {
        PortMode::Single => (u64::from(shard.start.shard), u64::from(settings.shards)),
        PortMode::PerShard => (0, 1),
    };
    let cursor = parse_cursor(args.bytes()?)
        .filter(|cursor| shards == 1 || cursor >> HASH_BITS == this_shard);
    let cursor = cursor.ok_or(INVALID_CURSOR)?;
    let mut wanted_type = None;
    let options = ScanOptions::read(args, |word, args| match word.upper() {
        b"TYPE" => args.bytes().map(|name| wanted_type = Some(name)),
        b"NOVALUES" => Err(NOVALUES_MISPLACED),
        _ => Err(CommandError::SYNTAX),
    })?;

    let (found, next_hash) =
        collect(&shard.keyspace, cursor << DROPPED_BITS, &options, wanted_type);
    let next_cursor = match next_hash {
        Some(hash) => this_shard << HASH_BITS | hash >> DROPPED_BITS,
        None => ((this_shard + 1) % shards) << HASH_BITS,
    };
    reply.array(2);
    reply.bulk(itoa::Buffer::new().format(next_cursor));
    reply.bulks(found.iter());
    Ok(())
}

/// Looks at about COUNT keys from `hash` on. Gives those wanted, and the hash that follows.
fn collect<'a>(
    db: &'a Keyspace,
    mut hash: u64,
    options: &ScanOptions,
    wanted_type: Option<&[u8]>,
) -> (Vec<&'a [u8]>, Option<u64>) {
    let (mut found, mut seen) = (Vec::new(), 0);
    for _ in 0..options.count.saturating_mul(STRETCHES_PER_KEY) {
        let (entries, next) = db.walk(hash, options.count.saturating_sub(seen).max(1));
        for (key, entry) in entries {
            seen += 1;
            let type_name = entry.type_name().as_bytes();
            if wanted_type.is_none_or(|name| name.eq_ignore_ascii_case(type_name))
                && options.matches(key)
            {
                found.push(key);
            }
        }
        let Some(next) = next else { return (found, None) };
        hash = next;
        // When COUNT covers the database, go on over its empty end to finish in this call.
        if seen >= options.count && db.len() > options.count {
            break;
        }
    }
    (found, Some(hash))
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
