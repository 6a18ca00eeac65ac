using static Ruvio.Client.Words;

namespace Ruvio.Client;

/// <summary>Commands on hashes.</summary>
public static class RuvioHashCommands
{
    /// <summary>HSET: whether the field is new.</summary>
    public static Task<bool> HashSetAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue field, RuvioValue value, CancellationToken cancellation = default) =>
        db.Call(new("HSET", key, field, value), Yes, cancellation);

    /// <summary>HSET: how many fields are new.</summary>
    public static Task<long> HashSetAsync(
        this IRuvioCommands db, RuvioValue key, IEnumerable<(RuvioValue Name, RuvioValue Value)> fields, CancellationToken cancellation = default) =>
        db.Call(new("HSET", [key, .. Flatten(fields)]), Number, cancellation);

    /// <summary>HGET: the field's value, or null.</summary>
    public static Task<RuvioValue?> HashGetAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue field, CancellationToken cancellation = default) =>
        db.Call(new("HGET", key, field), Optional, cancellation);

    /// <summary>HMGET: the fields' values.</summary>
    public static Task<RuvioValue?[]> HashGetManyAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue[] fields, CancellationToken cancellation = default) =>
        db.Call(new("HMGET", [key, .. fields]), Optionals, cancellation);

    /// <summary>HGETALL: all fields and values.</summary>
    public static Task<Dictionary<RuvioValue, RuvioValue>> HashGetAllAsync(
        this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("HGETALL", key), Map, cancellation);

    /// <summary>HDEL: how many fields existed.</summary>
    public static Task<long> HashDeleteAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue[] fields, CancellationToken cancellation = default) =>
        db.Call(new("HDEL", [key, .. fields]), Number, cancellation);

    /// <summary>HEXISTS: whether the field exists.</summary>
    public static Task<bool> HashExistsAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue field, CancellationToken cancellation = default) =>
        db.Call(new("HEXISTS", key, field), Yes, cancellation);

    /// <summary>HINCRBY: the new value.</summary>
    public static Task<long> HashIncrementAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue field, long by = 1, CancellationToken cancellation = default) =>
        db.Call(new("HINCRBY", key, field, by), Number, cancellation);

    /// <summary>HLEN: the number of fields.</summary>
    public static Task<long> HashLengthAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("HLEN", key), Number, cancellation);
}
