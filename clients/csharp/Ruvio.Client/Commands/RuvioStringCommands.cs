using static Ruvio.Client.Words;

namespace Ruvio.Client;

/// <summary>Commands on strings, and on the counters, bitmaps and HyperLogLogs that they hold.</summary>
public static class RuvioStringCommands
{
    /// <summary>GET: the value, or null.</summary>
    public static Task<RuvioValue?> GetAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("GET", key), Optional, cancellation);

    /// <summary>GET: the value as text, or null.</summary>
    public static Task<string?> GetStringAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("GET", key), OptionalText, cancellation);

    /// <summary>MGET: the values of keys that share a slot.</summary>
    public static Task<RuvioValue?[]> GetManyAsync(this IRuvioCommands db, RuvioValue[] keys, CancellationToken cancellation = default) =>
        db.Call(new("MGET", keys), Optionals, cancellation);

    /// <summary>GETDEL: removes the key and returns its value.</summary>
    public static Task<RuvioValue?> GetDeleteAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("GETDEL", key), Optional, cancellation);

    /// <summary>SET: replaces the value and its deadline.</summary>
    public static Task SetAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue value, TimeSpan? expiry = null, CancellationToken cancellation = default) =>
        db.ExecuteAsync(new("SET", [key, value, .. Option("PX", expiry)]), cancellation);

    /// <summary>SET: whether the key was missing, and so was set.</summary>
    public static Task<bool> SetIfAbsentAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue value, TimeSpan? expiry = null, CancellationToken cancellation = default) =>
        db.Call(new("SET", [key, value, "NX", .. Option("PX", expiry)]), Done, cancellation);

    /// <summary>SET: whether the key existed, and so was set.</summary>
    public static Task<bool> SetIfPresentAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue value, TimeSpan? expiry = null, CancellationToken cancellation = default) =>
        db.Call(new("SET", [key, value, "XX", .. Option("PX", expiry)]), Done, cancellation);

    /// <summary>MSET: sets keys that share a slot.</summary>
    public static Task SetManyAsync(
        this IRuvioCommands db, IEnumerable<(RuvioValue Name, RuvioValue Value)> pairs, CancellationToken cancellation = default) =>
        db.ExecuteAsync(new("MSET", [.. Flatten(pairs)]), cancellation);

    /// <summary>INCRBY: the new value.</summary>
    public static Task<long> IncrementAsync(
        this IRuvioCommands db, RuvioValue key, long by = 1, CancellationToken cancellation = default) =>
        db.Call(new("INCRBY", key, by), Number, cancellation);

    /// <summary>INCRBYFLOAT: the new value.</summary>
    public static Task<double> IncrementFloatAsync(
        this IRuvioCommands db, RuvioValue key, double by, CancellationToken cancellation = default) =>
        db.Call(new("INCRBYFLOAT", key, by), Real, cancellation);

    /// <summary>APPEND: the new length.</summary>
    public static Task<long> AppendAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue value, CancellationToken cancellation = default) =>
        db.Call(new("APPEND", key, value), Number, cancellation);

    /// <summary>STRLEN: the length in bytes.</summary>
    public static Task<long> StringLengthAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("STRLEN", key), Number, cancellation);

    /// <summary>SETBIT: the bit as it was.</summary>
    public static Task<bool> SetBitAsync(
        this IRuvioCommands db, RuvioValue key, long offset, bool on, CancellationToken cancellation = default) =>
        db.Call(new("SETBIT", key, offset, on ? 1 : 0), Yes, cancellation);

    /// <summary>GETBIT: the bit.</summary>
    public static Task<bool> GetBitAsync(this IRuvioCommands db, RuvioValue key, long offset, CancellationToken cancellation = default) =>
        db.Call(new("GETBIT", key, offset), Yes, cancellation);

    /// <summary>BITCOUNT: how many bits are set.</summary>
    public static Task<long> BitCountAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("BITCOUNT", key), Number, cancellation);

    /// <summary>PFADD: whether the estimate may have changed.</summary>
    public static Task<bool> HyperLogLogAddAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue[] elements, CancellationToken cancellation = default) =>
        db.Call(new("PFADD", [key, .. elements]), Yes, cancellation);

    /// <summary>PFCOUNT: the estimate of distinct elements.</summary>
    public static Task<long> HyperLogLogCountAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("PFCOUNT", key), Number, cancellation);
}
