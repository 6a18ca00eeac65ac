using static Ruvio.Client.Words;

namespace Ruvio.Client;

/// <summary>Commands on JSON documents, which travel as text.</summary>
public static class RuvioJsonCommands
{
    /// <summary>JSON.SET: whether the path could be set.</summary>
    public static Task<bool> JsonSetAsync(
        this IRuvioCommands db, RuvioValue key, RuvioValue json, string path = "$", CancellationToken cancellation = default) =>
        db.Call(new("JSON.SET", key, path, json), Done, cancellation);

    /// <summary>JSON.GET: the JSON at a path, or null if the key is missing.</summary>
    public static Task<string?> JsonGetAsync(
        this IRuvioCommands db, RuvioValue key, string path = ".", CancellationToken cancellation = default) =>
        db.Call(new("JSON.GET", key, path), OptionalText, cancellation);

    /// <summary>JSON.DEL: how many values were removed.</summary>
    public static Task<long> JsonDeleteAsync(
        this IRuvioCommands db, RuvioValue key, string path = "$", CancellationToken cancellation = default) =>
        db.Call(new("JSON.DEL", key, path), Number, cancellation);
}
