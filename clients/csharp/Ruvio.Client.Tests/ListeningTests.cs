using System.Collections.Concurrent;
using System.Threading.Channels;
using static Ruvio.Client.Tests.Check;

namespace Ruvio.Client.Tests;

/// <summary>Pub/Sub, keyspace events and the change stream, also across outages.</summary>
internal static class ListeningTests
{
    public static async Task SubscriptionsComeBack(int shards)
    {
        var server = await Server.StartAsync(shards);
        var db = server.Db;
        var heard = Channel.CreateUnbounded<string>();
        var restored = 0;
        server.Connection.ConnectionRestored += (_, _) => Interlocked.Increment(ref restored);
        foreach (var topic in (RuvioTopic[])["news", new("n*", RuvioTopicKind.Pattern), new("a", RuvioTopicKind.Sharded)])
        {
            await db.SubscribeAsync(topic, message => heard.Writer.TryWrite($"{topic.Kind}:{message.Channel}:{message.Payload}"));
        }
        await (await db.SubscribeAsync("news", _ => { })).DisposeAsync();
        await (await db.SubscribeAsync("gone", _ => { })).DisposeAsync();
        await server.KillWorkersAsync();
        await Eventually(() => restored == Math.Min(shards, 2));
        Shows("2 1 0", (long[])[await db.PublishAsync("news", 1), await db.PublishShardedAsync("a", 2), await db.PublishAsync("gone", 3)]);
        Shows("Channel:news:1 Pattern:news:1 Sharded:a:2", await heard.Reader.ReadAllAsync().Take(3).Order().ToArrayAsync());
        await server.AssertNoForwardingAsync();
    }

    public static async Task AHandlerMayAwaitAndThrow()
    {
        var server = await Server.StartAsync(1);
        var failures = new ConcurrentQueue<string?>();
        server.Connection.SubscriptionFailed += (_, what) => failures.Enqueue(what.Error?.Message);
        await using var subscription = await server.Db.SubscribeAsync(
            "news", async message => throw new InvalidDataException($"{await server.Db.AppendAsync("log", message.Payload)}"));
        await Task.WhenAll(server.Db.PublishAsync("news", "x"), server.Db.PublishAsync("news", "yz"));
        await Eventually(() => failures.Count == 2);
        Shows("1 3", failures);
    }

    public static async Task ExpiredAndEvictedKeysOfAllShards(int shards)
    {
        var server = await Server.StartAsync(
            shards, "--notify-keyspace-events Exe --durability memory --max-shard-bytes 8388608 --maxmemory-policy allkeys-lru");
        var db = await server.Connection.GetDatabaseAsync(shards == 1 ? 2 : 0);
        var (expired, evicted) = (new ConcurrentBag<string>(), new ConcurrentDictionary<char, bool>());
        await db.SubscribeExpiredAsync(message => expired.Add($"{message.Payload}"));
        await db.SubscribeEvictedAsync(message => evicted.TryAdd($"{message.Payload}"[1], true));
        await Task.WhenAll("abcd".Select(key => db.SetAsync($"{key}", 1, TimeSpan.FromMilliseconds(20))));
        await Eventually(() => expired.Count == 4);
        Shows("a b c d", expired.Order());
        await Eventually(async () =>
        {
            await Task.WhenAll("abcd".Select(tag => db.SetAsync($"{{{tag}}}{Guid.NewGuid()}", new byte[200_000])));
            return evicted.Count == 4;
        });
        await server.AssertNoForwardingAsync();
    }

    public static async Task TheKeyListenerSampleRuns()
    {
        var db = (await Server.StartAsync(1)).Db;
        await db.SubscribeExpiredAsync(message =>
            Console.WriteLine($"Expired key: {message.Payload}"));
        await db.SubscribeEvictedAsync(message =>
            Console.WriteLine($"Evicted key: {message.Payload}"));
        Shows(2, (await db.ExecuteAsync("PUBSUB", "CHANNELS", "__keyevent@0__:e*ed")).AsArray().Count);
    }

    public static async Task ChangesResumeAcrossRestarts(int shards)
    {
        var server = await Server.StartAsync(shards, "--durability always --cdc-retain-bytes 100000000");
        await using var reader = await server.Connection.OpenChangesAsync(new() { Values = true });
        for (var round = 0; round < 2; round++)
        {
            await WriteAsync(round);
            await ExpectAsync(reader, round);
            await server.StopAsync();
            await server.LaunchAsync();
        }
        await reader.DisposeAsync();
        await WriteAsync(2);
        await using var successor = await server.Connection.OpenChangesAsync(new() { From = reader.Cursors, Values = true });
        await ExpectAsync(successor, 2);
        await server.AssertNoForwardingAsync();

        Task WriteAsync(int round) => Task.WhenAll("abcd".Select(tag => server.Db.SetManyAsync([($"{{{tag}}}1", round), ($"{{{tag}}}2", round)])));

        static async Task ExpectAsync(RuvioChangeReader reader, int round) => Shows(
            "abcd".Select(tag => $"put {{{tag}}}1={round} put {{{tag}}}2={round}"),
            await reader.ReadAllAsync().Take(4)
                .Select(record => string.Join(' ', record.Changes.Select(change => $"{change.Type} {change.Key}={change.Value}"))).Order().ToArrayAsync());
    }

    public static async Task ChangesAreFilteredAndCoverHotKeys()
    {
        var server = await Server.StartAsync(4, "--durability always --hot-keys hot:*");
        await using var reader = await server.Connection.OpenChangesAsync(new() { Match = "hot:*", Types = ["del"] });
        await server.Db.SetAsync("hot:1", 1);
        await server.Db.DeleteAsync("hot:1");
        var record = await reader.ReadAllAsync().FirstAsync();
        Shows(new RuvioChange(0, "del", "hot:1", default), record.Changes.Single());
        Shows(record.Cursor, reader.Cursors[4]);
    }

    public static async Task ALostPlaceIsReported()
    {
        var server = await Server.StartAsync(1);
        await Throws<RuvioResyncException>(async () =>
        {
            await using var reader = await server.Connection.OpenChangesAsync(new() { From = ["0:999999"] });
            await reader.ReadAllAsync().FirstAsync();
        });
    }
}
