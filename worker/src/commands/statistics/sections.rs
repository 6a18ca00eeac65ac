//! The sections of INFO that have a line for each command or error.

use ruvio_shared::board::CommandFigures;

use crate::commands::Shard;
use crate::commands::info::Report;

pub(in crate::commands) fn commands(Shard { board, .. }: &Shard, report: &mut Report) {
    for (name, figures) in board.commands(board.shards()) {
        let CommandFigures { calls, nanos, rejected_calls, failed_calls, .. } = figures;
        let (usec, each) = (nanos / 1000, nanos as f64 / 1000.0 / calls.max(1) as f64);
        report.field(
            format_args!("cmdstat_{name}"),
            format_args!(
                "calls={calls},usec={usec},usec_per_call={each:.2},\
                 rejected_calls={rejected_calls},failed_calls={failed_calls}"
            ),
        );
    }
}

pub(in crate::commands) fn errors(Shard { board, .. }: &Shard, report: &mut Report) {
    for (code, count) in board.errors(board.shards()) {
        report.field(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

pub(in crate::commands) fn latencies(Shard { board, .. }: &Shard, report: &mut Report) {
    let commands = board.commands(board.shards());
    for (name, figures) in commands.iter().filter(|(_, it)| it.histogram.count() > 0) {
        let percentiles = [50.0, 99.0, 99.9].map(|percent| {
            format!("p{percent}={:.3}", figures.histogram.percentile(percent) / 1000.0)
        });
        report.field(format_args!("latency_percentiles_usec_{name}"), percentiles.join(","));
    }
}
