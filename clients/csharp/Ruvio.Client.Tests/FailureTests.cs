using System.Collections.Concurrent;
using static Ruvio.Client.Tests.Check;

namespace Ruvio.Client.Tests;

/// <summary>Workers die or stall: no write is repeated, and sockets come back as they were.</summary>
internal static class FailureTests
{
    public static async Task WorkersKilledMidRun(int shards)
    {
        var server = await Server.StartAsync(shards, "--durability always --requirepass secret", $"password=secret&database={(shards == 1 ? 5 : 0)}");
        var events = new ConcurrentQueue<string>();
        server.Connection.ConnectionLost += (_, what) => events.Enqueue($"lost{what.Shard}");
        server.Connection.ConnectionRestored += (_, what) => events.Enqueue($"restored{what.Shard}");
        var (done, unknown, stop) = (new long[4], new long[4], false);
        var writers = Task.WhenAll("abcd".Select(async (key, index) =>
        {
            while (!Volatile.Read(ref stop))
            {
                try
                {
                    await server.Db.IncrementAsync($"{key}");
                    done[index]++;
                }
                catch (RuvioOutcomeUnknownException)
                {
                    unknown[index]++;
                }
                catch (RuvioConnectionException)
                {
                    await Task.Yield();
                }
            }
        }));
        await Eventually(() => done.Min() > 5);
        await server.KillWorkersAsync();
        await Eventually(() => events.Count >= 2 * shards);
        Volatile.Write(ref stop, true);
        await writers;
        foreach (var (index, key) in "abcd".Index())
        {
            var extra = await server.Db.IncrementAsync($"{key}", 0) - done[index];
            That(extra >= 0 && extra <= unknown[index]);
        }
        Shows("lost0 restored0", events.Where(name => name.EndsWith('0')));
        await server.AssertNoForwardingAsync();
    }

    public static async Task AnUnansweredWriteIsReportedAndNotRepeated(int shards)
    {
        var server = await Server.StartAsync(shards);
        await server.Db.DatabaseSizeAsync();
        await using var watch = await server.Db.WatchAsync(["a"]);
        var worker = await server.WorkerAsync(shards - 1);
        await Server.SignalAsync("STOP", worker);
        var (write, read) = (server.Db.IncrementAsync("a"), server.Db.GetAsync("a"));
        await Server.SignalAsync("KILL", worker);
        await Throws<RuvioOutcomeUnknownException>(() => write);
        await Throws<RuvioConnectionException>(() => read);
        await Throws<RuvioException>(() => watch.CommitAsync(batch => batch.IncrementAsync("a")));
        Shows("null", await server.Db.GetAsync("a"));
    }

    public static async Task AScriptsOwnErrorDoesNotRunItAgain()
    {
        var db = (await Server.StartAsync(1)).Db;
        var script = new RuvioScript("redis.call('INCR', KEYS[1]) return redis.error_reply('NOSCRIPT of my own')");
        for (var runs = 1; runs <= 2; runs++)
        {
            await Throws<RuvioServerException>(() => script.RunAsync(db, ["n"], []));
            Shows(runs, await db.GetStringAsync("n"));
        }
    }

    public static async Task AWriteThatTheLogMayLackIsInDoubt()
    {
        var db = (await Server.StartAsync(1)).Db;
        await Throws<RuvioOutcomeUnknownException>(() => db.ExecuteAsync(
            "EVAL", "return redis.error_reply(ARGV[1])", 0, "MISCONF persistence error: the log could not be stored; the outcome of the command is unknown"));
    }

    public static async Task AFlushThatMissesAShardIsNotCalledUnsent()
    {
        // The name makes a new socket wait for an answer, so the stopped shard is sent no flush.
        var server = await Server.StartAsync(4, options: "connectTimeout=2000&clientName=flusher");
        var worker = await server.WorkerAsync(3);
        await Server.SignalAsync("STOP", worker);
        try
        {
            That((await Throws<RuvioOutcomeUnknownException>(() => server.Db.ExecuteAsync("FLUSHALL"))).InnerException is RuvioTimeoutException);
        }
        finally
        {
            await Server.SignalAsync("CONT", worker);
        }
    }

    public static async Task SilenceTimesOutUnlessTheCommandBlocks()
    {
        var server = await Server.StartAsync(1, options: "commandTimeout=1000");
        var worker = await server.WorkerAsync(0);
        var patient = server.Db.ListWaitLeftAsync(["queue"], TimeSpan.Zero);
        await server.BlockedAsync(1);
        await Server.SignalAsync("STOP", worker);
        try
        {
            var (write, read) = (server.Db.SetAsync("a", 1), server.Db.GetAsync("b"));
            That((await Throws<RuvioOutcomeUnknownException>(() => write)).InnerException is RuvioTimeoutException);
            await Throws<RuvioTimeoutException>(() => read);
            await Throws<RuvioTimeoutException>(() => RuvioConnection.ConnectAsync($"{server.Address}?connectTimeout=50&clientName=late"));
        }
        finally
        {
            await Server.SignalAsync("CONT", worker);
        }
        Shows(1, await server.Db.ListPushLeftAsync("queue", ["job"]));
        Shows("(queue, job)", await patient);
    }
}
