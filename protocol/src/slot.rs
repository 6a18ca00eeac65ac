//! Maps keys to hash slots, and slots to the shards that own them.

use std::ops::RangeInclusive;

/// A shard's number, from 0.
pub type ShardId = u16;

/// One of the [`SLOTS`] parts of the key space.
pub type Slot = u16;

/// How many slots there are, as in Redis Cluster.
pub const SLOTS: u32 = 16384;

/// The slot of `key`. Only the text in its first `{...}` counts, unless that is empty.
pub fn hash_slot(key: &[u8]) -> Slot {
    static XMODEM: crc::Crc<u16, crc::Table<16>> =
        crc::Crc::<u16, crc::Table<16>>::new(&crc::CRC_16_XMODEM);
    XMODEM.checksum(hash_tag(key).unwrap_or(key)) % SLOTS as u16
}

/// The text in the first `{...}` of `key`, unless that is empty.
pub fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr::memchr(b'{', key)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

/// The slots that `shard` owns in a server of `shards`.
pub fn slots_of(shard: ShardId, shards: u16) -> RangeInclusive<Slot> {
    let first = |shard: u32| (shard * SLOTS / u32::from(shards)) as Slot;
    first(shard.into())..=first(u32::from(shard) + 1) - 1
}

/// The shard that owns `slot` in a server of `shards`.
pub fn owner(slot: Slot, shards: u16) -> ShardId {
    (((u32::from(slot) + 1) * u32::from(shards) - 1) / SLOTS) as ShardId
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_match_redis_cluster() {
        assert_eq!(hash_slot(b"123456789"), 0x31c3);
        assert_eq!(hash_slot(b"foo"), 12182);
        assert_eq!(hash_slot(b"a{foo}{bar}"), 12182);
        assert_eq!(hash_slot(b"foo{{bar}}"), hash_slot(b"{bar"));
        assert_ne!(hash_slot(b"{}{foo}"), 12182);
    }

    #[test]
    fn every_slot_has_the_owner_whose_range_holds_it() {
        for shards in [1, 2, 3, 7, 100] {
            let owners = (0..shards).flat_map(|shard| slots_of(shard, shards).map(move |_| shard));
            assert!(owners.eq((0..SLOTS as Slot).map(|slot| owner(slot, shards))));
        }
    }
}
