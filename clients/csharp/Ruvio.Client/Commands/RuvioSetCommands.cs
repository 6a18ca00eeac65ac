using static Ruvio.Client.Words;

namespace Ruvio.Client;

/// <summary>Commands on sets.</summary>
public static class RuvioSetCommands
{
    /// <summary>SADD: how many members are new.</summary>
    public static Task<long> SetAddAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue[] members, CancellationToken cancellation = default) =>
        db.Call(new("SADD", [key, .. members]), Number, cancellation);

    /// <summary>SREM: how many members existed.</summary>
    public static Task<long> SetRemoveAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue[] members, CancellationToken cancellation = default) =>
        db.Call(new("SREM", [key, .. members]), Number, cancellation);

    /// <summary>SISMEMBER: whether it is a member.</summary>
    public static Task<bool> SetContainsAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue member, CancellationToken cancellation = default) =>
        db.Call(new("SISMEMBER", key, member), Yes, cancellation);

    /// <summary>SMEMBERS: all members.</summary>
    public static Task<RuvioValue[]> SetMembersAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("SMEMBERS", key), Values, cancellation);

    /// <summary>SPOP: takes a random member.</summary>
    public static Task<RuvioValue?> SetPopAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("SPOP", key), Optional, cancellation);

    /// <summary>SINTER: the members that all sets have.</summary>
    public static Task<RuvioValue[]> SetIntersectAsync(
        this IRuvioCommands db, RuvioValue[] keys, CancellationToken cancellation = default) =>
        db.Call(new("SINTER", keys), Values, cancellation);

    /// <summary>SUNION: the members that any set has.</summary>
    public static Task<RuvioValue[]> SetUnionAsync(this IRuvioCommands db, RuvioValue[] keys, CancellationToken cancellation = default) =>
        db.Call(new("SUNION", keys), Values, cancellation);

    /// <summary>SCARD: the number of members.</summary>
    public static Task<long> SetLengthAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("SCARD", key), Number, cancellation);
}
