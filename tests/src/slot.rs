//! Says which shard owns a key, as a cluster client works it out.

use crc::{CRC_16_XMODEM, Crc};

const SLOTS: usize = 16384;
const CRC16: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);

/// The cluster slot of `key`, or of its `{hash tag}` when it has one.
pub fn slot_of(key: impl AsRef<[u8]>) -> usize {
    let key = key.as_ref();
    usize::from(CRC16.checksum(hash_tag(key).unwrap_or(key))) % SLOTS
}

fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[key.iter().position(|&byte| byte == b'{')? + 1..];
    let tag = &rest[..rest.iter().position(|&byte| byte == b'}')?];
    (!tag.is_empty()).then_some(tag)
}

/// The shard, out of `shards`, that owns `key`.
pub fn shard_of(key: impl AsRef<[u8]>, shards: usize) -> usize {
    let slot = slot_of(key);
    (1..shards).take_while(|shard| shard * SLOTS / shards <= slot).count()
}

/// A key that starts with `name` and belongs to `shard`. It ends in a hash tag, so all keys made
/// for one shard share a slot.
pub fn key_for_shard(name: &str, shard: usize, shards: usize) -> String {
    assert!(shard < shards, "there is no shard {shard} among {shards}");
    let mut tags = (0u32..).map(|number| format!("{{{number}}}"));
    let tag = tags.find(|tag| shard_of(tag, shards) == shard).expect("every shard owns a slot");
    format!("{name}{tag}")
}
