using static Ruvio.Client.Tests.Check;

namespace Ruvio.Client.Tests;

/// <summary>Typed and raw commands give the right results, on the shard that owns their keys.</summary>
internal static class CommandTests
{
    private static readonly TimeSpan Hour = TimeSpan.FromHours(1);

    public static async Task StringsAndKeys(int shards)
    {
        var server = await Server.StartAsync(shards);
        var db = server.Db;
        var big = new byte[3_000_000];
        new Random(1).NextBytes(big);
        await db.SetAsync(big[..40], big);
        That(await db.GetDeleteAsync(big[..40]) == big);
        Shows("null", await db.GetAsync(big[..40]));
        That(!await db.SetIfPresentAsync("a", "") && await db.SetIfAbsentAsync("a", "é", Hour) && !await db.SetIfAbsentAsync("a", ""));
        That(await db.TimeToLiveAsync("a") > Hour / 2 && await db.PersistAsync("a") && await db.TimeToLiveAsync("a") is null);
        Shows("3 3 é! string", (object?[])[await db.AppendAsync("a", "!"), await db.StringLengthAsync("a"), await db.GetStringAsync("a"), await db.TypeAsync("a")]);
        That(await db.ExpireAsync("a", Hour) && await db.DeleteAsync("a") && !await db.ExistsAsync("a"));
        That(await db.IncrementAsync("n", 5) == 5 && await db.IncrementFloatAsync("n", 0.5) == 5.5);
        await db.SetAsync("u", ulong.MaxValue);
        Shows(ulong.MaxValue, await db.GetAsync("u"));
        await db.SetManyAsync([("{t}1", 1), ("{t}2", 2)]);
        await db.RenameAsync("{t}2", "{t}3");
        Shows("1 null 2", await db.GetManyAsync(["{t}1", "{t}2", "{t}3"]));
        Shows(2, await db.DeleteAsync(["{t}1", "{t}3"]));
        That(!await db.SetBitAsync("b", 9, true) && await db.GetBitAsync("b", 9) && await db.BitCountAsync("b") == 1);
        That(await db.HyperLogLogAddAsync("p", ["x", "y"]) && await db.HyperLogLogCountAsync("p") == 2);
        Shows("WRONGTYPE", (await Throws<RuvioServerException>(() => db.ListLengthAsync("n"))).Code);
        await server.AssertNoForwardingAsync();
    }

    public static async Task Collections(int shards)
    {
        var server = await Server.StartAsync(shards);
        var db = server.Db;
        That(await db.HashSetAsync("h", "f", 1) && await db.HashSetAsync("h", [("g", 2), ("i", 3)]) == 2 && await db.HashIncrementAsync("h", "f") == 2);
        That(await db.HashDeleteAsync("h", ["i"]) == 1 && !await db.HashExistsAsync("h", "i") && await db.HashLengthAsync("h") == 2);
        Shows("2 null", await db.HashGetManyAsync("h", ["f", "i"]));
        That((await db.HashGetAllAsync("h"))["g"] == await db.HashGetAsync("h", "g"));

        That(await db.ListPushRightAsync("l", [3, 4, 5, 6, 7, 8]) == 6 && await db.ListPushLeftAsync("l", [2, 1]) == 8);
        That(await db.ListPopLeftAsync("l") == "1" && await db.ListPopRightAsync("l") == "8" && await db.ListRemoveAsync("l", 4) == 1);
        Shows("(l, 7)", await db.ListWaitRightAsync(["l"], Hour));
        Shows(2, await db.ListWaitMoveAsync("l", "{l}2", Hour));
        await db.ListTrimAsync("l", 0, 1);
        Shows("3 5", await db.ListRangeAsync("l"));

        That(await db.SetAddAsync("s", [1, 2]) == 2 && await db.SetRemoveAsync("s", [2]) == 1 && await db.SetContainsAsync("s", 1));
        Shows("1 1 1", (object[])[await db.SetMembersAsync("s"), await db.SetUnionAsync(["s", "{s}2"]), await db.SetIntersectAsync(["s"])]);
        That(await db.SetPopAsync("s") == "1" && await db.SetLengthAsync("s") == 0);

        That(await db.SortedSetAddAsync("z", "top", double.PositiveInfinity) && await db.SortedSetIncrementAsync("z", "m", 1.5) == 1.5);
        Shows("top m", (await db.SortedSetRangeAsync("z", reverse: true)).Select(each => each.Member));
        That(await db.SortedSetRangeByScoreAsync("z", double.NegativeInfinity, 2) is [(_, 1.5)] && await db.SortedSetRankAsync("z", "top") == 1);
        That(await db.SortedSetScoreAsync("z", "top") == double.PositiveInfinity && await db.SortedSetPopMinAsync("z") is [(_, 1.5)]);
        That(await db.SortedSetRemoveAsync("z", ["top"]) == 1 && await db.SortedSetLengthAsync("z") == 0);
        That(await db.GeoAddAsync("g", "x", 0, 0) && await db.GeoAddAsync("g", "y", 1, 0) && await db.GeoDistanceAsync("g", "x", "y") is > 111e3 and < 112e3);
        Shows("y", await db.GeoSearchAsync("g", 1, 0, 1000));

        await db.StreamCreateGroupAsync("x", "g");
        var id = await db.StreamAddAsync("x", [("f", "v")]);
        Shows("(f, v)", (await db.StreamRangeAsync("x")).Single().Fields);
        That((await db.StreamReadAsync("x", "0")).Single().Id == id && await db.StreamReadAsync("x", id, 1, TimeSpan.FromTicks(1)) is []);
        That((await db.StreamReadGroupAsync("x", "g", "c")).Single().Id == id && await db.StreamAcknowledgeAsync("x", "g", [id]) == 1);
        That(await db.StreamTrimAsync("x", 0) == 1 && await db.StreamLengthAsync("x") == 0);

        That(await db.JsonSetAsync("j", """{"a":1,"b":2}""") && await db.JsonDeleteAsync("j", "$.b") == 1);
        Shows("""{"a":1}""", await db.JsonGetAsync("j"));
        await server.AssertNoForwardingAsync();
    }

    public static async Task RawCallsAndScriptsFindTheirKeys(int shards)
    {
        var server = await Server.StartAsync(shards);
        var db = server.Db;
        var script = new RuvioScript("return redis.call('INCRBY', KEYS[1], ARGV[1])");
        await db.ExecuteAsync("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('echo', function(keys) return keys[1] end)");
        foreach (var key in (string[])["a", "b", "c", "d", "{}e", "f{", "}{g}{h}"])
        {
            Shows("[]", await db.ExecuteAsync("zunion", 1, key));
            Shows("nil", await db.ExecuteAsync("XREAD", "COUNT", 1, "streams", key, 0));
            Shows("nil", await db.ExecuteAsync("BLMPOP", 0.001, 1, key, "LEFT"));
            Shows(0, await db.ExecuteAsync("BITOP", "NOT", key, key));
            Shows(2, await script.RunAsync(db, [key], [2]));
            Shows("int", await db.ExecuteAsync("OBJECT", "encoding", key));
            Shows(key, await db.CallFunctionAsync("echo", [key], []));
        }
        Shows(7, await db.ExecuteAsync("EVAL", "return 7", 0));
        await Throws<RuvioServerException>(() => db.ExecuteAsync("EVAL"));
        await Throws<RuvioServerException>(() => db.ExecuteAsync("NONSENSE", "x"));
        await Throws<ArgumentException>(() => db.ExecuteAsync("select", 1));
        await Throws<ArgumentException>(() => db.ExecuteAsync("CLIENT", "reply", "off"));
        await server.AssertNoForwardingAsync();
    }

    public static async Task PipelinesAndKeylessCommandsCoverAllShards(int shards)
    {
        var server = await Server.StartAsync(shards);
        var db = server.Db;
        var numbers = Enumerable.Range(0, 6000).ToList();
        Shows(numbers, await db.PipelineAsync(batch => numbers.ForEach(number => batch.IncrementAsync($"k{number}", number))));
        Shows(6000, await db.DatabaseSizeAsync());
        Shows(6000, await db.ScanAsync().Distinct().CountAsync());
        Shows(11, await db.ScanAsync("k599*", "string").Distinct().CountAsync());
        Shows(6000, (await db.ExecuteAsync("KEYS", "*")).AsArray().Count);
        await db.FlushAllAsync();
        Shows("nil", await db.ExecuteAsync("RANDOMKEY"));
        var replies = await db.PipelineAsync(batch =>
        {
            batch.SetAsync("a", "text");
            batch.IncrementAsync("a");
            batch.ExecuteAsync("WAIT", 0, 0);
            batch.ExecuteAsync("RANDOMKEY");
        });
        Shows("Status Error Number Bulk", replies.Select(reply => reply.Kind));
        await server.AssertNoForwardingAsync();
    }

    public static async Task Transactions(int shards)
    {
        var server = await Server.StartAsync(shards);
        var db = server.Db;
        Task<long>? queued = null;
        Shows("PONG 2 3", await db.TransactAsync(batch =>
        {
            batch.PingAsync();
            queued = batch.IncrementAsync("a", 2);
            new RuvioScript("return 3").RunAsync(batch, ["a"], []);
        }));
        Shows(2, await queued!);
        Shows("EXECABORT", (await Throws<RuvioServerException>(() => db.TransactAsync(batch => batch.ExecuteAsync("GET")))).Code);

        await using var spoiled = await db.WatchAsync(["a"]);
        Shows(3, await db.TransactAsync(batch => batch.IncrementAsync("a")));
        Shows("null", await spoiled.CommitAsync(batch => queued = batch.IncrementAsync("a")));
        await Throws<OperationCanceledException>(() => queued);

        await (await db.WatchAsync(["a"])).DisposeAsync();
        await db.IncrementAsync("a");
        await Task.WhenAll(Enumerable.Range(0, 10).Select(async _ =>
        {
            for (var done = false; !done;)
            {
                await using var watch = await db.WatchAsync(["{a}n"]);
                var length = await watch.StringLengthAsync("{a}n");
                done = await watch.CommitAsync(batch => batch.SetAsync("{a}n", new byte[length + 1])) is not null;
            }
        }));
        Shows(10, await db.StringLengthAsync("{a}n"));
        await server.AssertNoForwardingAsync();
    }

    public static async Task TasksShareSocketsAndCancelSafely(int shards)
    {
        var server = await Server.StartAsync(shards);
        var db = server.Db;
        using var giveUp = new CancellationTokenSource();
        var abandoned = db.ListWaitLeftAsync(["queue"], Timeout.InfiniteTimeSpan, giveUp.Token);
        await server.BlockedAsync(1);
        await Task.WhenAll(Enumerable.Range(0, 50).Select(task => Task.Run(async () =>
        {
            for (var round = 1; round <= 50; round++)
            {
                using var impatience = new CancellationTokenSource();
                _ = db.IncrementAsync($"n{task}", task, impatience.Token);
                await impatience.CancelAsync();
                Shows(task * round, await db.GetAsync($"n{task}"));
            }
        })));
        That(await server.FigureAsync("connected_clients:") <= shards + 1);
        await giveUp.CancelAsync();
        await Throws<OperationCanceledException>(() => abandoned);
        await server.BlockedAsync(0);
        var served = db.ListWaitLeftAsync(["queue"], Hour);
        await db.ListPushLeftAsync("queue", ["job"]);
        Shows("(queue, job)", await served);
        await server.AssertNoForwardingAsync();
    }
}
