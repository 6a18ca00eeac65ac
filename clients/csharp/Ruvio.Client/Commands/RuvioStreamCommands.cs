using static Ruvio.Client.Words;

namespace Ruvio.Client;

/// <summary>An entry of a stream.</summary>
public sealed record RuvioStreamEntry(string Id, IReadOnlyList<(RuvioValue Name, RuvioValue Value)> Fields);

/// <summary>Commands on streams. A read waits only if given a time; zero or infinity has no limit.</summary>
public static class RuvioStreamCommands
{
    /// <summary>XADD: the new entry's id.</summary>
    public static Task<string> StreamAddAsync(
        this IRuvioCommands db, RuvioValue key, IEnumerable<(RuvioValue Name, RuvioValue Value)> fields, CancellationToken cancellation = default) =>
        db.Call(new("XADD", [key, "*", .. Flatten(fields)]), Text, cancellation);

    /// <summary>XRANGE: the entries between two ids.</summary>
    public static Task<RuvioStreamEntry[]> StreamRangeAsync(
        this IRuvioCommands db, RuvioValue key, string start = "-", string end = "+", long? count = null, CancellationToken cancellation = default) =>
        db.Call(new("XRANGE", [key, start, end, .. Option("COUNT", count)]), Entries, cancellation);

    /// <summary>XREAD: the entries after an id.</summary>
    public static Task<RuvioStreamEntry[]> StreamReadAsync(
        this IRuvioCommands db, RuvioValue key, string after, long? count = null, TimeSpan? wait = null, CancellationToken cancellation = default) =>
        db.Call(new("XREAD", [.. ReadOptions(count, wait), key, after]), EntriesOfOneStream, cancellation);

    /// <summary>XGROUP: creates a group, and the stream if it is missing.</summary>
    public static Task StreamCreateGroupAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue group, string after = "$", CancellationToken cancellation = default) =>
        db.ExecuteAsync(new("XGROUP", "CREATE", key, group, after, "MKSTREAM"), cancellation);

    /// <summary>XREADGROUP: entries that no consumer of the group has had.</summary>
    public static Task<RuvioStreamEntry[]> StreamReadGroupAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue group, RuvioValue consumer, long? count = null, TimeSpan? wait = null, CancellationToken cancellation = default) =>
        db.Call(new("XREADGROUP", ["GROUP", group, consumer, .. ReadOptions(count, wait), key, ">"]), EntriesOfOneStream, cancellation);

    /// <summary>XACK: how many entries were pending.</summary>
    public static Task<long> StreamAcknowledgeAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue group, RuvioValue[] ids, CancellationToken cancellation = default) =>
        db.Call(new("XACK", [key, group, .. ids]), Number, cancellation);

    /// <summary>XTRIM: how many entries were removed.</summary>
    public static Task<long> StreamTrimAsync(
        this IRuvioCommands db, RuvioValue key, long maxLength, CancellationToken cancellation = default) =>
        db.Call(new("XTRIM", key, "MAXLEN", maxLength), Number, cancellation);

    /// <summary>XLEN: the number of entries.</summary>
    public static Task<long> StreamLengthAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("XLEN", key), Number, cancellation);

    private static RuvioValue[] ReadOptions(long? count, TimeSpan? wait) =>
        [.. Option("COUNT", count), .. Option("BLOCK", wait is { } time ? Wait(time) : wait), "STREAMS"];
}
