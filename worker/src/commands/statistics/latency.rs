//! LATENCY: the spikes and the histograms of the whole server, read from the board.

use std::time::Duration;

use ruvio_shared::board::{Histogram, Spike};

use crate::clock;
use crate::commands::Shard;
use crate::commands::prelude::*;

const NANOS_PER_MICRO: u64 = 1000;

impl Shard {
    /// Records that the shard was held up, if the time `spent` is slow and a millisecond or more.
    pub(crate) fn note_spike(&self, spike: Spike, spent: Duration) {
        let ms = spent.as_millis().try_into().unwrap_or(u32::MAX);
        if ms > 0 && self.is_slow(spent) {
            let second = clock::since_epoch().as_secs() as u32;
            self.board.record_spike(self.start.shard, spike, second, ms);
        }
    }
}

pub(super) fn latest(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let events = Vec::from_iter(Spike::ALL.into_iter().filter_map(|spike| {
        let mut history = shard.board.history(spike);
        let (second, ms) = history.samples.pop_last()?;
        Some((spike.name(), [second, ms, history.longest_ms]))
    }));
    reply.array(events.len());
    for (name, figures) in events {
        reply.array(1 + figures.len());
        reply.bulk(name);
        figures.into_iter().for_each(|figure| reply.integer(figure));
    }
    Ok(())
}

pub(super) fn history(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let name = args.bytes()?;
    let spike = Spike::ALL.into_iter().find(|spike| spike.name().as_bytes() == name);
    let history = spike.map(|spike| context.shard.board.history(spike)).unwrap_or_default();
    reply.array(history.samples.len());
    for (second, ms) in history.samples {
        reply.array(2);
        reply.integer(second);
        reply.integer(ms);
    }
    Ok(())
}

pub(super) fn reset(Context { shard, .. }: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let is_named =
        |spike: &Spike| args.is_empty() || args.rest().contains(&spike.name().as_bytes());
    let mut forgotten = 0;
    for spike in Spike::ALL.into_iter().filter(is_named) {
        forgotten += usize::from(!shard.board.history(spike).samples.is_empty());
        shard.board.reset_spikes(shard.start.shard, spike);
    }
    reply.count(forgotten);
    Ok(())
}

pub(super) fn histogram(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let board = &context.shard.board;
    let is_asked =
        |name: &str| args.rest().iter().any(|it| it.eq_ignore_ascii_case(name.as_bytes()));
    let mut commands = board.commands(board.shards());
    commands.retain(|name, figures| {
        let container = name.split_once('|').map(|(container, _)| container);
        figures.histogram.count() > 0
            && (args.is_empty() || is_asked(name) || container.is_some_and(is_asked))
    });
    reply.map(commands.len());
    for (name, figures) in commands {
        reply.field(name).map(2);
        reply.field("calls").integer(figures.calls.cast_signed());
        show_buckets(&figures.histogram, reply.field("histogram_usec"));
    }
    Ok(())
}

/// As Redis does: cumulative, from one microsecond up, and without the buckets that add nothing.
fn show_buckets(histogram: &Histogram, reply: &mut Reply) {
    let shown = |&(nanos, count): &(u64, u64)| nanos >= NANOS_PER_MICRO && count > 0;
    let mut buckets = Vec::from_iter(histogram.cumulative().filter(shown));
    buckets.dedup_by_key(|(_, count)| *count);
    reply.map(buckets.len());
    for (nanos, count) in buckets {
        reply.integer((nanos / NANOS_PER_MICRO).cast_signed());
        reply.integer(count.cast_signed());
    }
}

pub(super) fn help(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    crate::commands::help::help("latency", reply);
    Ok(())
}
