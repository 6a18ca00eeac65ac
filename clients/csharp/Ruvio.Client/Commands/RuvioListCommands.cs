using static Ruvio.Client.Words;

namespace Ruvio.Client;

/// <summary>Commands on lists. A wait of zero or infinity has no limit.</summary>
public static class RuvioListCommands
{
    /// <summary>LPUSH: the new length.</summary>
    public static Task<long> ListPushLeftAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue[] elements, CancellationToken cancellation = default) =>
        db.Call(new("LPUSH", [key, .. elements]), Number, cancellation);

    /// <summary>RPUSH: the new length.</summary>
    public static Task<long> ListPushRightAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue[] elements, CancellationToken cancellation = default) =>
        db.Call(new("RPUSH", [key, .. elements]), Number, cancellation);

    /// <summary>LPOP: takes the first element.</summary>
    public static Task<RuvioValue?> ListPopLeftAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("LPOP", key), Optional, cancellation);

    /// <summary>RPOP: takes the last element.</summary>
    public static Task<RuvioValue?> ListPopRightAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("RPOP", key), Optional, cancellation);

    /// <summary>BLPOP: waits to take a first element; null if none came.</summary>
    public static Task<(RuvioValue Key, RuvioValue Element)?> ListWaitLeftAsync(
        this IRuvioCommands db, RuvioValue[] keys, TimeSpan timeout, CancellationToken cancellation = default) =>
        db.Call(new("BLPOP", [.. keys, WaitSeconds(timeout)]), Popped, cancellation);

    /// <summary>BRPOP: waits to take a last element; null if none came.</summary>
    public static Task<(RuvioValue Key, RuvioValue Element)?> ListWaitRightAsync(
        this IRuvioCommands db, RuvioValue[] keys, TimeSpan timeout, CancellationToken cancellation = default) =>
        db.Call(new("BRPOP", [.. keys, WaitSeconds(timeout)]), Popped, cancellation);

    /// <summary>BLMOVE: waits to move a first element to the end of another list.</summary>
    public static Task<RuvioValue?> ListWaitMoveAsync(
        this IRuvioCommands db, RuvioValue source, RuvioValue destination, TimeSpan timeout, CancellationToken cancellation = default) =>
        db.Call(new("BLMOVE", source, destination, "LEFT", "RIGHT", WaitSeconds(timeout)), Optional, cancellation);

    /// <summary>LRANGE: the elements between two indexes, both included.</summary>
    public static Task<RuvioValue[]> ListRangeAsync(
        this IRuvioCommands db, RuvioValue key, long start = 0, long stop = -1, CancellationToken cancellation = default) =>
        db.Call(new("LRANGE", key, start, stop), Values, cancellation);

    /// <summary>LREM: how many were removed; a count of 0 removes all.</summary>
    public static Task<long> ListRemoveAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue element, long count = 0, CancellationToken cancellation = default) =>
        db.Call(new("LREM", key, count, element), Number, cancellation);

    /// <summary>LTRIM: keeps only a range.</summary>
    public static Task ListTrimAsync(
        this IRuvioCommands db, RuvioValue key, long start, long stop, CancellationToken cancellation = default) =>
        db.ExecuteAsync(new("LTRIM", key, start, stop), cancellation);

    /// <summary>LLEN: the number of elements.</summary>
    public static Task<long> ListLengthAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("LLEN", key), Number, cancellation);
}
