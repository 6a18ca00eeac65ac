using static Ruvio.Client.Words;

namespace Ruvio.Client;

/// <summary>Commands on sorted sets, and on the places that they hold.</summary>
public static class RuvioSortedSetCommands
{
    /// <summary>ZADD: whether the member is new.</summary>
    public static Task<bool> SortedSetAddAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue member, double score, CancellationToken cancellation = default) =>
        db.Call(new("ZADD", key, score, member), Yes, cancellation);

    /// <summary>ZREM: how many members existed.</summary>
    public static Task<long> SortedSetRemoveAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue[] members, CancellationToken cancellation = default) =>
        db.Call(new("ZREM", [key, .. members]), Number, cancellation);

    /// <summary>ZINCRBY: the new score.</summary>
    public static Task<double> SortedSetIncrementAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue member, double by, CancellationToken cancellation = default) =>
        db.Call(new("ZINCRBY", key, by, member), Real, cancellation);

    /// <summary>ZSCORE: the score, or null.</summary>
    public static Task<double?> SortedSetScoreAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue member, CancellationToken cancellation = default) =>
        db.Call(new("ZSCORE", key, member), OptionalReal, cancellation);

    /// <summary>ZRANK: the rank from the lowest score, or null.</summary>
    public static Task<long?> SortedSetRankAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue member, CancellationToken cancellation = default) =>
        db.Call(new("ZRANK", key, member), OptionalNumber, cancellation);

    /// <summary>ZRANGE: the members between two ranks, both included.</summary>
    public static Task<(RuvioValue Member, double Score)[]> SortedSetRangeAsync(
        this IRuvioCommands db, RuvioValue key, long start = 0, long stop = -1, bool reverse = false, CancellationToken cancellation = default) =>
        db.Call(new("ZRANGE", [key, start, stop, "WITHSCORES", .. Flag("REV", reverse)]), Scored, cancellation);

    /// <summary>ZRANGE: the members between two scores, both included.</summary>
    public static Task<(RuvioValue Member, double Score)[]> SortedSetRangeByScoreAsync(
        this IRuvioCommands db, RuvioValue key, double min, double max, CancellationToken cancellation = default) =>
        db.Call(new("ZRANGE", key, min, max, "BYSCORE", "WITHSCORES"), Scored, cancellation);

    /// <summary>ZPOPMIN: takes the lowest members.</summary>
    public static Task<(RuvioValue Member, double Score)[]> SortedSetPopMinAsync(
        this IRuvioCommands db, RuvioValue key, long count = 1, CancellationToken cancellation = default) =>
        db.Call(new("ZPOPMIN", key, count), Scored, cancellation);

    /// <summary>ZCARD: the number of members.</summary>
    public static Task<long> SortedSetLengthAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("ZCARD", key), Number, cancellation);

    /// <summary>GEOADD: whether the place is new.</summary>
    public static Task<bool> GeoAddAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue member, double longitude, double latitude, CancellationToken cancellation = default) =>
        db.Call(new("GEOADD", key, longitude, latitude, member), Yes, cancellation);

    /// <summary>GEODIST: the distance in metres, or null.</summary>
    public static Task<double?> GeoDistanceAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue from, RuvioValue to, CancellationToken cancellation = default) =>
        db.Call(new("GEODIST", key, from, to), OptionalReal, cancellation);

    /// <summary>GEOSEARCH: the places within a radius, nearest first.</summary>
    public static Task<RuvioValue[]> GeoSearchAsync(
        this IRuvioCommands db, RuvioValue key, double longitude, double latitude, double metres, CancellationToken cancellation = default) =>
        db.Call(new("GEOSEARCH", key, "FROMLONLAT", longitude, latitude, "BYRADIUS", metres, "m", "ASC"), Values, cancellation);
}
