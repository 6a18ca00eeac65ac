//! Reads hashes, whose fields' deadlines Redis and Valkey each store in their own way.

use std::io::Read;

use super::{Reader, Tally};
use crate::keyspace::UnixMs;
use crate::keyspace::types::Editor;
use crate::keyspace::types::hash::{Field, Hash, MAX_DEADLINE};
use crate::rdb::Error;
use crate::rdb::error::ensure;
use crate::rdb::packed::{Elements, Packing};

const BAD_DEADLINE: &str = "a field's deadline is out of range";

/// Where a field's deadline stands.
#[derive(Clone, Copy)]
pub(super) enum Deadlines {
    None,
    /// Redis's: one more than the time since the `earliest`, or zero for none.
    Leading {
        earliest: UnixMs,
    },
    /// Valkey's: the time itself, or minus one for none.
    Trailing,
}

impl<R: Read> Reader<'_, R> {
    pub(super) fn hash(&mut self, kept: Deadlines, hash: &mut Editor<Hash>) -> Result<(), Error> {
        let (mut name, mut value) = (Vec::new(), Vec::new());
        for _ in 0..self.input.length()? {
            let mut deadline = None;
            if let Deadlines::Leading { earliest } = kept {
                let since = self.input.length()?.checked_sub(1);
                deadline = since.map(|since| earliest.saturating_add(since));
            }
            self.input.string_into(&mut name)?;
            self.input.string_into(&mut value)?;
            if let Deadlines::Trailing = kept {
                deadline = self.valkey_deadline()?;
            }
            self.tally.put(hash, Field { name: &name, value: &value, deadline })?;
        }
        Ok(())
    }

    /// If it `is_timed`, each value is followed by a deadline, or by zero for none.
    pub(super) fn packed_hash(
        &mut self,
        packing: Packing,
        is_timed: bool,
        hash: &mut Editor<Hash>,
    ) -> Result<(), Error> {
        let mut fields = Elements::open(packing, self.input.string()?)?;
        while fields.has_more() {
            let (name, value) = (fields.element()?, fields.element()?);
            let time = if is_timed { fields.integer()? } else { 0 };
            let deadline = (time != 0).then_some(time.cast_unsigned());
            name.with_bytes(|name| {
                value.with_bytes(|value| self.tally.put(hash, Field { name, value, deadline }))
            })?;
        }
        Ok(())
    }

    fn valkey_deadline(&mut self) -> Result<Option<UnixMs>, Error> {
        let time = self.input.time()?;
        ensure(time >= -1, BAD_DEADLINE)?;
        let deadline = UnixMs::try_from(time).ok();
        if deadline > Some(MAX_DEADLINE) {
            self.omission =
                Some("a field's deadline after the year 4199, which is brought forward");
        }
        Ok(deadline.min(Some(MAX_DEADLINE)))
    }
}

impl Tally {
    fn put(&mut self, hash: &mut Editor<Hash>, field: Field) -> Result<(), Error> {
        ensure(field.deadline <= Some(MAX_DEADLINE), BAD_DEADLINE)?;
        // No field can be stored with the deadline zero, even while the clock stands there.
        let is_kept = self.admits(field.name)
            && self.admits(field.value)
            && field.is_alive(hash.now().max(1));
        let is_sound = !is_kept || hash.slot(field.name).put(field.value, field.deadline);
        ensure(is_sound, "a field comes twice")
    }
}
