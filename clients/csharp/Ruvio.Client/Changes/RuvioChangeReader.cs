using System.Runtime.CompilerServices;
using System.Threading.Channels;

namespace Ruvio.Client;

/// <summary>The change streams of all shards and of the hot keys, each in order, resumed after any outage. It is for one task.</summary>
public sealed class RuvioChangeReader : IAsyncDisposable
{
    private const int MaxQueuedRecords = 1024;

    private readonly Channel<(int Stream, RuvioChangeRecord Record)> _records = Channel.CreateBounded<(int, RuvioChangeRecord)>(MaxQueuedRecords);
    private readonly CancellationTokenSource _stopping;
    private readonly string[] _cursors;
    private readonly Task _following;

    private RuvioChangeReader(List<(ChangeStream Stream, Wire Wire)> streams, CancellationToken closing)
    {
        _stopping = CancellationTokenSource.CreateLinkedTokenSource(closing);
        _cursors = [.. streams.Select(each => each.Stream.Cursor)];
        _following = Task.WhenAll(streams.Select((each, index) => FollowAsync(each.Stream, each.Wire, index)));
    }

    /// <summary>For each stream, the cursor after the last record handed over. Store them for <see cref="RuvioChangeOptions.From"/>.</summary>
    public IReadOnlyList<string> Cursors => [.. _cursors];

    /// <summary>Hands over whole records until the reader or its connection is disposed.</summary>
    /// <exception cref="RuvioResyncException">A log no longer has the reader's place.</exception>
    public async IAsyncEnumerable<RuvioChangeRecord> ReadAllAsync([EnumeratorCancellation] CancellationToken cancellation = default)
    {
        await foreach (var (stream, record) in _records.Reader.ReadAllAsync(cancellation).ConfigureAwait(false))
        {
            _cursors[stream] = record.Cursor;
            if (record.Changes.Count > 0)
            {
                yield return record;
            }
        }
    }

    /// <summary>Closes the streams.</summary>
    public async ValueTask DisposeAsync()
    {
        if (!_stopping.IsCancellationRequested)
        {
            await _stopping.CancelAsync().ConfigureAwait(false);
        }
        await _following.ConfigureAwait(false);
        _stopping.Dispose();
    }

    internal static async Task<RuvioChangeReader> OpenAsync(Target[] shards, Func<int, Health> healthOf, RuvioChangeOptions options, CancellationToken cancellation)
    {
        var from = options.From.ToDictionary(cursor => cursor.Split(':')[0]);
        var streams = new List<(ChangeStream Stream, Wire Wire)>();
        try
        {
            // Hot keys have one more stream, which follows the shards in number and is served by shard 0.
            for (var number = 0; number <= shards.Length; number++)
            {
                var shard = number % shards.Length;
                var stored = from.Remove($"{number}", out var cursor);
                var stream = new ChangeStream(shards[shard], healthOf(shard), options, cursor ?? (number == shard ? "NOW" : $"{number}:NOW"));
                try
                {
                    streams.Add((stream, await stream.SubscribeAsync(cancellation).ConfigureAwait(false)));
                }
                catch (RuvioServerException error) when (number != shard && !stored && error.Message.Contains("cursor is of shard", StringComparison.Ordinal))
                {
                    break;
                }
            }
            return from.Count == 0
                ? new(streams, shards[0].Closing)
                : throw new RuvioResyncException($"The server has no stream for the cursor {from.Values.First()}.");
        }
        catch
        {
            streams.ForEach(each => each.Wire.Dispose());
            throw;
        }
    }

    private async Task FollowAsync(ChangeStream stream, Wire wire, int index)
    {
        try
        {
            await stream.FollowAsync(wire, index, _records.Writer, _stopping.Token).ConfigureAwait(false);
        }
        catch (Exception error)
        {
            _records.Writer.TryComplete(_stopping.IsCancellationRequested ? null : error);
            await _stopping.CancelAsync().ConfigureAwait(false);
        }
    }
}
