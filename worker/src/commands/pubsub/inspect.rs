//! PUBSUB: the subscriptions of this shard, or of all if they share one port.

use super::Topic;
use crate::commands::prelude::*;
use crate::glob;

pub(super) fn help(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    crate::commands::help::help("pubsub", reply);
    Ok(())
}

pub(super) fn channels(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    list(context, Topic::Channel, args, reply)
}

pub(super) fn shardchannels(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    list(context, Topic::ShardChannel, args, reply)
}

fn list(context: &Context, topic: Topic, args: Args, reply: &mut Reply) -> Outcome {
    let mut names = context.shard.audience.names(topic);
    match args.rest() {
        [] => {}
        [pattern] => names.retain(|name| glob::matches(pattern, name)),
        _ => return Err(CommandError::SUBCOMMAND_SYNTAX),
    }
    reply.bulks(names.iter());
    Ok(())
}

pub(super) fn numpat(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.count(context.shard.audience.names(Topic::Pattern).len());
    Ok(())
}

pub(super) fn numsub(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    count(context, Topic::Channel, args, reply)
}

pub(super) fn shardnumsub(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    count(context, Topic::ShardChannel, args, reply)
}

fn count(context: &Context, topic: Topic, args: Args, reply: &mut Reply) -> Outcome {
    reply.array(2 * args.rest().len());
    for name in args.rest() {
        reply.field(name).count(context.shard.audience.count(topic, name));
    }
    Ok(())
}
