using System.Collections.Frozen;
using System.Globalization;

namespace Ruvio.Client;

/// <summary>Sends a command to the shard of its key, or to all shards, joining their replies into one.</summary>
internal sealed class Router(Topology topology, CommandTable table)
{
    private static readonly FrozenSet<string> ForAllShards = CommandTable.Names("DBSIZE KEYS SCAN RANDOMKEY FLUSHDB FLUSHALL WAIT WAITAOF");

    public Topology Topology => topology;

    public CommandTable Table => table;

    private int Shards => topology.Shards.Length;

    public bool CoversAllShards(RuvioCommand command) => Shards > 1 && ForAllShards.Contains(command.Name);

    /// <summary>The owner of the command's first key, if there is a key and a choice.</summary>
    public int? ShardOf(RuvioCommand command) => Shards > 1 && table.FirstKey(command) is { } key ? topology.ShardOf(key) : null;

    /// <summary>Queues the command before it returns, so that calls keep their order on each link.</summary>
    public Task<RuvioReply> SendAsync(RuvioCommand command, Func<int, Link> linkTo) =>
        !CoversAllShards(command) ? linkTo(ShardOf(command) ?? 0).SendAsync(table.TraitsOf(command), command)
        : command.Is("SCAN") ? ScanAsync(command, linkTo)
        : SendToAllAsync(command, linkTo);

    /// <summary>What to throw for work whose parts have failed. It must not look safe to repeat when another part has written.</summary>
    public static Exception FailureOfWhole(IReadOnlyList<Exception> failures, bool wrote) =>
        failures.FirstOrDefault(failure => failure is RuvioOutcomeUnknownException)
        ?? (wrote ? new RuvioOutcomeUnknownException($"Only a part of the work ran. {failures[0].Message}", failures[0]) : failures[0]);

    private async Task<RuvioReply> SendToAllAsync(RuvioCommand command, Func<int, Link> linkTo)
    {
        var traits = table.TraitsOf(command);
        var sent = Enumerable.Range(0, Shards).Select(shard => linkTo(shard).SendAsync(traits, command)).ToList();
        var all = Task.WhenAll(sent);
        await ((Task)all).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        var replies = all.Exception is { } failed
            ? throw FailureOfWhole(failed.InnerExceptions, traits.HasFlag(Traits.Writes) && sent.Exists(task => task.IsCompletedSuccessfully))
            : all.Result;
        RuvioReply Least(Func<RuvioReply, RuvioReply> part) => new(replies.Min(reply => part(reply).AsInt64()));
        return replies.FirstOrDefault(reply => reply.Kind == RuvioReplyKind.Error) ?? command.Name.ToUpperInvariant() switch
        {
            "DBSIZE" => new RuvioReply(replies.Sum(reply => reply.AsInt64())),
            "KEYS" => new RuvioReply([.. replies.SelectMany(reply => reply.AsArray())]),
            "RANDOMKEY" => replies.Shuffle().FirstOrDefault(reply => !reply.IsNil, RuvioReply.Nil),
            "WAIT" => Least(reply => reply),
            "WAITAOF" => new RuvioReply([Least(reply => reply[0]), Least(reply => reply[1])]),
            _ => replies[0],
        };
    }

    /// <summary>Walks the shards in turn. The caller's cursor is a shard's cursor times the shards, plus that shard.</summary>
    private async Task<RuvioReply> ScanAsync(RuvioCommand command, Func<int, Link> linkTo)
    {
        if (command.Words is not [var given, .. var options] || !UInt128.TryParse(given.Bytes.Span, CultureInfo.InvariantCulture, out var cursor))
        {
            return await linkTo(0).SendAsync(Traits.None, command).ConfigureAwait(false);
        }
        var (inner, shard) = UInt128.DivRem(cursor, (uint)Shards);
        var step = new RuvioCommand("SCAN", [inner.ToString(CultureInfo.InvariantCulture), .. options]);
        var reply = await linkTo((int)shard).SendAsync(Traits.None, step).ConfigureAwait(false);
        if (reply.Kind == RuvioReplyKind.Error)
        {
            return reply;
        }
        inner = UInt128.Parse(reply[0].AsValue().Bytes.Span, CultureInfo.InvariantCulture);
        cursor = inner == 0 ? (shard + 1) % (uint)Shards : (inner * (uint)Shards) + shard;
        return new([new(RuvioReplyKind.Bulk, cursor.ToString(CultureInfo.InvariantCulture)), reply[1]]);
    }
}
