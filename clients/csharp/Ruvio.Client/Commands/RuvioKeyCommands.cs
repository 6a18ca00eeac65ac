using System.Runtime.CompilerServices;
using static Ruvio.Client.Words;

namespace Ruvio.Client;

/// <summary>Commands on keys of any type, and on the whole database.</summary>
public static class RuvioKeyCommands
{
    /// <summary>DEL: whether the key existed.</summary>
    public static Task<bool> DeleteAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("DEL", key), Yes, cancellation);

    /// <summary>DEL: how many of the keys, which share a slot, existed.</summary>
    public static Task<long> DeleteAsync(this IRuvioCommands db, RuvioValue[] keys, CancellationToken cancellation = default) =>
        db.Call(new("DEL", keys), Number, cancellation);

    /// <summary>EXISTS: whether the key exists.</summary>
    public static Task<bool> ExistsAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("EXISTS", key), Yes, cancellation);

    /// <summary>PEXPIRE: whether the key exists.</summary>
    public static Task<bool> ExpireAsync(
        this IRuvioCommands db, RuvioValue key, TimeSpan after, CancellationToken cancellation = default) =>
        db.Call(new("PEXPIRE", key, Milliseconds(after)), Yes, cancellation);

    /// <summary>PERSIST: whether the key had a deadline.</summary>
    public static Task<bool> PersistAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("PERSIST", key), Yes, cancellation);

    /// <summary>RENAME: renames a key within its slot.</summary>
    public static Task RenameAsync(this IRuvioCommands db, RuvioValue key, RuvioValue newKey, CancellationToken cancellation = default) =>
        db.ExecuteAsync(new("RENAME", key, newKey), cancellation);

    /// <summary>TYPE: the value's type, or "none".</summary>
    public static Task<string> TypeAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call(new("TYPE", key), Text, cancellation);

    /// <summary>DBSIZE: the number of keys on all shards.</summary>
    public static Task<long> DatabaseSizeAsync(this IRuvioCommands db, CancellationToken cancellation = default) =>
        db.Call(new("DBSIZE"), Number, cancellation);

    /// <summary>FLUSHDB: empties this database on all shards.</summary>
    public static Task FlushDatabaseAsync(this IRuvioCommands db, CancellationToken cancellation = default) =>
        db.ExecuteAsync(new("FLUSHDB"), cancellation);

    /// <summary>FLUSHALL: empties every database on all shards.</summary>
    public static Task FlushAllAsync(this IRuvioCommands db, CancellationToken cancellation = default) =>
        db.ExecuteAsync(new("FLUSHALL"), cancellation);

    /// <summary>PING: checks that shard 0 answers.</summary>
    public static Task PingAsync(this IRuvioCommands db, CancellationToken cancellation = default) =>
        db.ExecuteAsync(new("PING"), cancellation);

    /// <summary>INFO: the state of the whole server.</summary>
    public static Task<string> InfoAsync(this IRuvioCommands db, string section = "default", CancellationToken cancellation = default) =>
        db.Call(new("INFO", section), Text, cancellation);

    /// <summary>FCALL: runs a library's function on the shard of its keys.</summary>
    public static Task<RuvioReply> CallFunctionAsync(
        this IRuvioCommands db, string name, RuvioValue[] keys, RuvioValue[] arguments, CancellationToken cancellation = default) =>
        db.ExecuteAsync(new("FCALL", [name, keys.Length, .. keys, .. arguments]), cancellation);

    /// <summary>PTTL: the time left, or null if the key is missing or has no deadline.</summary>
    public static Task<TimeSpan?> TimeToLiveAsync(this IRuvioCommands db, RuvioValue key, CancellationToken cancellation = default) =>
        db.Call<TimeSpan?>(new("PTTL", key), reply => reply.AsInt64() is >= 0 and var left ? TimeSpan.FromMilliseconds(left) : null, cancellation);

    /// <summary>SCAN: the keys of all shards that match a glob and a type. A key may come twice.</summary>
    public static async IAsyncEnumerable<RuvioValue> ScanAsync(
        this IRuvioClient db, string? match = null, string? type = null, [EnumeratorCancellation] CancellationToken cancellation = default)
    {
        const int keysPerStep = 1000;
        RuvioValue cursor = 0;
        do
        {
            var step = new RuvioCommand("SCAN", [cursor, "COUNT", keysPerStep, .. Option("MATCH", match), .. Option("TYPE", type)]);
            var page = await db.ExecuteAsync(step, cancellation).ConfigureAwait(false);
            foreach (var key in Values(page[1]))
            {
                yield return key;
            }
            cursor = page[0].AsValue();
        }
        while (!cursor.Is("0"));
    }

    /// <summary>Runs any command, given as its name and arguments.</summary>
    public static Task<RuvioReply> ExecuteAsync(this IRuvioCommands db, string name, params RuvioValue[] arguments) =>
        db.ExecuteAsync(new RuvioCommand(name, arguments));
}
