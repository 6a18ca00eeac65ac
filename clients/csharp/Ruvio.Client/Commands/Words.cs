namespace Ruvio.Client;

/// <summary>Builds the arguments and reads the replies that many commands have in common.</summary>
internal static class Words
{
    public static RuvioValue[] Flag(string name, bool on) => on ? [name] : [];

    public static RuvioValue[] Option(string name, string? value) => value is null ? [] : [name, value];

    public static RuvioValue[] Option(string name, long? value) => value is { } number ? [name, number] : [];

    public static RuvioValue[] Option(string name, TimeSpan? value) => value is { } time ? [name, Milliseconds(time)] : [];

    /// <summary>Rounds up, since 0 means "for ever" to a wait and "now" to an expiry.</summary>
    public static long Milliseconds(TimeSpan time) => (long)Math.Ceiling(time.TotalMilliseconds);

    public static TimeSpan Wait(TimeSpan timeout) => timeout == Timeout.InfiniteTimeSpan ? TimeSpan.Zero : timeout;

    public static double WaitSeconds(TimeSpan timeout) => Milliseconds(Wait(timeout)) / 1000.0;

    public static IEnumerable<RuvioValue> Flatten(IEnumerable<(RuvioValue Name, RuvioValue Value)> pairs) =>
        pairs.SelectMany(pair => new[] { pair.Name, pair.Value });

    public static long Number(RuvioReply reply) => reply.AsInt64();

    public static long? OptionalNumber(RuvioReply reply) => reply.IsNil ? null : reply.AsInt64();

    public static double Real(RuvioReply reply) => reply.AsDouble();

    public static double? OptionalReal(RuvioReply reply) => reply.IsNil ? null : reply.AsDouble();

    public static bool Yes(RuvioReply reply) => reply.AsInt64() != 0;

    public static bool Done(RuvioReply reply) => !reply.IsNil;

    public static string Text(RuvioReply reply) => reply.AsValue().ToString();

    public static string? OptionalText(RuvioReply reply) => reply.AsOptionalValue()?.ToString();

    public static RuvioValue? Optional(RuvioReply reply) => reply.AsOptionalValue();

    public static RuvioValue[] Values(RuvioReply reply) => [.. reply.AsArray().Select(item => item.AsValue())];

    public static RuvioValue?[] Optionals(RuvioReply reply) => [.. reply.AsArray().Select(Optional)];

    public static (RuvioValue, RuvioValue)[] Pairs(RuvioReply reply) =>
        [.. reply.AsArray().Chunk(2).Select(pair => (pair[0].AsValue(), pair[^1].AsValue()))];

    public static Dictionary<RuvioValue, RuvioValue> Map(RuvioReply reply) => Pairs(reply).ToDictionary();

    public static (RuvioValue, RuvioValue)? Popped(RuvioReply reply) => reply.IsNil ? null : (reply[0].AsValue(), reply[1].AsValue());

    public static (RuvioValue, double)[] Scored(RuvioReply reply) =>
        [.. reply.AsArray().Chunk(2).Select(pair => (pair[0].AsValue(), pair[^1].AsDouble()))];

    public static RuvioStreamEntry[] Entries(RuvioReply reply) =>
        [.. reply.AsArray().Select(entry => new RuvioStreamEntry(Text(entry[0]), entry[1].IsNil ? [] : Pairs(entry[1])))];

    public static RuvioStreamEntry[] EntriesOfOneStream(RuvioReply reply) => reply.IsNil ? [] : Entries(reply[0][1]);

    public static async Task<T> Call<T>(this IRuvioCommands db, RuvioCommand command, Func<RuvioReply, T> read, CancellationToken cancellation) =>
        read(await db.ExecuteAsync(command, cancellation).ConfigureAwait(false));
}
