//! Writes a directory's keys out as the checkpoints of a new history, for any number of shards.
//!
//! Invariant: the old history is untouched until CURRENT names the new one, whose files are all
//! durable by then. A crash leaves one of the two whole, and the other's files count for nothing.

use std::io;

use ruvio_shared::data_dir::{DataDir, Manifest, Published, ShardFiles};
use ruvio_shared::slot::ShardId;

use super::layout::quoted;
use super::{Contents, Error, Layout, Progress, Source, Transfer, markers};
use crate::keyspace::{Entry, Libraries, save_entry, save_library};
use crate::persistence::checkpoint_file::{BLOCK_BYTES, Header, Writer};

/// Spreads the keys of `dir` as `layout` says, over 1 to `MAX_SHARDS` shards. If they lie so, only
/// what an interrupted run left is removed. `random` names the new history.
pub fn reshard(
    dir: &DataDir,
    layout: &Layout,
    random: u64,
    progress: Progress,
) -> Result<Transfer, Error> {
    let source = Source::open(dir)?;
    if let Some(marker) = markers(dir)?.first() {
        return Err(Error::CatchingUp(dir.root().join(marker)));
    }
    let plan = Plan::new(&source, layout, progress)?;
    // A run that was killed may have replaced CURRENT without syncing it.
    switch(dir, &source.manifest)?;
    if layout.is_that_of(&source.manifest) {
        return Ok(Transfer { source: plan.contents, shards: layout.shards, written_bytes: 0 });
    }
    let manifest = plan.write(dir, 0, random, progress)?;
    switch(dir, &manifest)?;
    Ok(plan.into_transfer(&manifest))
}

/// Moves the keys of `dir` into a new history, which `random` names.
pub fn renew(dir: &DataDir, random: u64) -> Result<Manifest, Error> {
    let source = Source::open(dir)?;
    let layout = Layout::of(&source.manifest);
    let plan = Plan::new(&source, &layout, &mut |_| {})?;
    let manifest = plan.write(dir, 0, random, &mut |_| {})?;
    switch(dir, &manifest)?;
    Ok(manifest)
}

/// Makes `manifest`'s history the only one.
pub(super) fn switch(dir: &DataDir, manifest: &Manifest) -> io::Result<()> {
    dir.publish(manifest)?;
    dir.remove_other_histories(manifest)
}

/// A source that has been read through once, so that nothing is written for one that is refused.
pub(super) struct Plan<'a> {
    source: &'a Source<'a>,
    layout: &'a Layout,
    contents: Vec<Contents>,
    /// For each new shard, how many keys each of its databases gets.
    keys: Vec<Vec<u64>>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        source: &'a Source<'a>,
        layout: &'a Layout,
        progress: Progress,
    ) -> Result<Self, Error> {
        let mut keys = vec![Vec::new(); layout.partitions().into()];
        let mut contents = Vec::new();
        for shard in 0..source.partitions() {
            contents.push(source.visit("checking", shard, progress, |database, key, entry| {
                if database > 0 && layout.shards > 1 {
                    return Err(Error::OtherDatabase(database));
                }
                let partition = layout.partition_of(key);
                if partition == layout.shards && entry.string().is_err() {
                    return Err(Error::NoString(quoted(key)));
                }
                let counts = &mut keys[usize::from(partition)];
                counts.resize(counts.len().max(database + 1), 0);
                counts[database] += 1;
                Ok(())
            })?);
        }
        Ok(Self { source, layout, contents, keys })
    }

    /// Writes the checkpoints into `target`, at a sequence beyond the source's and beyond
    /// `used_sequence`. Gives their manifest, which is not published yet.
    pub(super) fn write(
        &self,
        target: &DataDir,
        used_sequence: u64,
        random: u64,
        progress: Progress,
    ) -> Result<Manifest, Error> {
        let highest =
            self.contents.iter().map(|shard| shard.sequence).fold(used_sequence, u64::max);
        let mut manifest = Manifest::successor(self.keys.len() as u16, highest, random);
        manifest.hot_keys.clone_from(&self.layout.hot_keys);
        target.create()?;
        let mut outputs = (manifest.entries())
            .map(|(shard, empty)| self.begin(target, manifest.history, shard, empty.sequence))
            .collect::<io::Result<Vec<_>>>()?;
        // Function libraries are the first shard's, however many there are.
        outputs[0].add_libraries(&self.contents[0].libraries)?;
        for shard in 0..self.source.partitions() {
            self.source.visit("rewriting", shard, progress, |database, key, entry| {
                let index = usize::from(self.layout.partition_of(key));
                Ok::<_, Error>(outputs[index].add(database, entry)?)
            })?;
        }
        manifest.shards = outputs.into_iter().map(Output::finish).collect::<io::Result<_>>()?;
        Ok(manifest)
    }

    pub(super) fn into_transfer(self, written: &Manifest) -> Transfer {
        let written_bytes = written.shards.iter().map(|shard| shard.bytes).sum();
        Transfer { source: self.contents, shards: self.layout.shards, written_bytes }
    }

    fn begin(
        &self,
        target: &DataDir,
        history: u64,
        shard: ShardId,
        sequence: u64,
    ) -> io::Result<Output> {
        // No key may meet an earlier clock in its new shard than it did in its old one.
        let created_at_ms = self.contents.iter().map(|shard| shard.now_ms).fold(0, u64::max);
        let keys_by_database = self.keys[usize::from(shard)].clone();
        let header = Header { sequence, created_at_ms, keys_by_database };
        Output::begin(&target.shard_files(history, shard), header)
    }
}

/// A new shard's checkpoint, with the block that is being filled.
pub(super) struct Output {
    writer: Writer,
    block: Vec<u8>,
    keys: u64,
}

impl Output {
    pub(super) fn begin(files: &ShardFiles, header: Header) -> io::Result<Self> {
        Ok(Self { writer: Writer::create(files, header, u64::MAX)?, block: Vec::new(), keys: 0 })
    }

    pub(super) fn add_libraries(&mut self, libraries: &Libraries) -> io::Result<()> {
        libraries.iter().try_for_each(|(name, code)| {
            save_library(name, code, &mut self.block);
            self.write_if_full()
        })
    }

    pub(super) fn add(&mut self, database: usize, entry: &Entry) -> io::Result<()> {
        self.keys += 1;
        if let Some(mut saving) = save_entry(database, entry, &mut self.block) {
            while !saving.advance(&mut self.block) {
                self.write_if_full()?;
            }
        }
        self.write_if_full()
    }

    fn write_if_full(&mut self) -> io::Result<()> {
        if self.block.len() >= BLOCK_BYTES {
            // Taken rather than cleared, or every shard could end up holding room for a huge value.
            self.writer.write_block(&std::mem::take(&mut self.block))?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<Published> {
        self.writer.write_block(&self.block)?;
        // The header may have had only an estimate.
        Ok(Published { keys: self.keys, ..self.writer.finish()? })
    }
}
