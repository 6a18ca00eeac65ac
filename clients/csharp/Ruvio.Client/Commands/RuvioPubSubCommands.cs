using static Ruvio.Client.Words;

namespace Ruvio.Client;

/// <summary>Publishing, and shorthands for subscribing.</summary>
public static class RuvioPubSubCommands
{
    /// <summary>PUBLISH: reaches subscribers on all shards, and counts those on shard 0.</summary>
    public static Task<long> PublishAsync(
        this IRuvioCommands db, RuvioValue channel, RuvioValue payload, CancellationToken cancellation = default) =>
        db.Call(new("PUBLISH", channel, payload), Number, cancellation);

    /// <summary>SPUBLISH: how many subscribers the channel's shard has told.</summary>
    public static Task<long> PublishShardedAsync(
        this IRuvioCommands db, RuvioValue channel, RuvioValue payload, CancellationToken cancellation = default) =>
        db.Call(new("SPUBLISH", channel, payload), Number, cancellation);

    /// <summary>Subscribes with a handler that does not await.</summary>
    public static Task<RuvioSubscription> SubscribeAsync(
        this IRuvioClient db, RuvioTopic topic, Action<RuvioMessage> handler, CancellationToken cancellation = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return db.SubscribeAsync(topic, Handle, cancellation);

        Task Handle(RuvioMessage message)
        {
            handler(message);
            return Task.CompletedTask;
        }
    }

    /// <summary>Hears of this database's expired keys on all shards. The server's notify_keyspace_events must have Ex.</summary>
    public static Task<RuvioSubscription> SubscribeExpiredAsync(
        this IRuvioClient db, Action<RuvioMessage> handler, CancellationToken cancellation = default) =>
        db.SubscribeAsync(KeyEvents(db, "expired"), handler, cancellation);

    /// <summary>Hears of this database's expired keys on all shards. The server's notify_keyspace_events must have Ex.</summary>
    public static Task<RuvioSubscription> SubscribeExpiredAsync(
        this IRuvioClient db, Func<RuvioMessage, Task> handler, CancellationToken cancellation = default) =>
        db.SubscribeAsync(KeyEvents(db, "expired"), handler, cancellation);

    /// <summary>Hears of this database's evicted keys on all shards. The server's notify_keyspace_events must have Ee.</summary>
    public static Task<RuvioSubscription> SubscribeEvictedAsync(
        this IRuvioClient db, Action<RuvioMessage> handler, CancellationToken cancellation = default) =>
        db.SubscribeAsync(KeyEvents(db, "evicted"), handler, cancellation);

    /// <summary>Hears of this database's evicted keys on all shards. The server's notify_keyspace_events must have Ee.</summary>
    public static Task<RuvioSubscription> SubscribeEvictedAsync(
        this IRuvioClient db, Func<RuvioMessage, Task> handler, CancellationToken cancellation = default) =>
        db.SubscribeAsync(KeyEvents(db, "evicted"), handler, cancellation);

    private static RuvioTopic KeyEvents(IRuvioClient db, string name) => $"__keyevent@{db.Database}__:{name}";
}
