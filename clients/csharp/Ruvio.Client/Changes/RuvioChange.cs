namespace Ruvio.Client;

/// <summary>One key's change. The key is null for a flush and its like, and the value unless it was asked for and is known.</summary>
public sealed record RuvioChange(int Database, string Type, RuvioValue? Key, RuvioValue? Value);

/// <summary>All changes of one command, transaction or script, and the cursor that resumes after them.</summary>
public sealed record RuvioChangeRecord(string Cursor, IReadOnlyList<RuvioChange> Changes);

/// <summary>Where a change reader starts, and what it is sent.</summary>
public sealed class RuvioChangeOptions
{
    /// <summary>Stored <see cref="RuvioChangeReader.Cursors"/>. A stream without one starts now.</summary>
    public IReadOnlyList<string> From { get; init; } = [];

    /// <summary>A glob that keys must match.</summary>
    public string? Match { get; init; }

    /// <summary>The types of event to send, such as put and del; all if empty.</summary>
    public IReadOnlyList<string> Types { get; init; } = [];

    /// <summary>Whether changes carry new values.</summary>
    public bool Values { get; init; }

    internal RuvioCommand Subscribe(string cursor) => new("CHANGES",
    [
        "SUBSCRIBE", "FROM", cursor,
        .. Words.Option("MATCH", Match),
        .. Words.Option("TYPES", Types.Count == 0 ? null : string.Join(',', Types)),
        .. Words.Flag("VALUES", Values),
    ]);
}
