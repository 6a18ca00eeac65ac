using System.Diagnostics.CodeAnalysis;
using System.Security.Cryptography;
using System.Text;

namespace Ruvio.Client;

/// <summary>A Lua script, which is sent whole only when the server does not know its digest.</summary>
public sealed class RuvioScript(string source)
{
    private readonly RuvioValue _source = source;
    private readonly RuvioValue _digest = Digest(source);

    /// <summary>Runs it on the shard that owns its keys.</summary>
    public async Task<RuvioReply> RunAsync(IRuvioCommands db, RuvioValue[] keys, RuvioValue[] arguments, CancellationToken cancellation = default)
    {
        RuvioValue[] words = [keys.Length, .. keys, .. arguments];
        // A pipeline or transaction would learn of NOSCRIPT too late to keep its order.
        if (db is not Batch)
        {
            try
            {
                return await db.ExecuteAsync(new("EVALSHA", [_digest, .. words]), cancellation).ConfigureAwait(false);
            }
            catch (RuvioServerException error) when (error.Message.StartsWith("NOSCRIPT No matching", StringComparison.Ordinal))
            {
                // Nothing ran, so sending the source repeats nothing. The code alone could be a script's own error.
            }
        }
        return await db.ExecuteAsync(new("EVAL", [_source, .. words]), cancellation).ConfigureAwait(false);
    }

    [SuppressMessage("Security", "CA5350", Justification = "The protocol names scripts by their SHA-1.")]
    private static string Digest(string source) => Convert.ToHexStringLower(SHA1.HashData(Encoding.UTF8.GetBytes(source)));
}
