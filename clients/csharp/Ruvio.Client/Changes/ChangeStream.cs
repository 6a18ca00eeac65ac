using System.Threading.Channels;

namespace Ruvio.Client;

/// <summary>Follows one log. Its cursor moves only past whole records, so resuming neither loses nor repeats a change.</summary>
internal sealed class ChangeStream(Target target, Health health, RuvioChangeOptions options, string cursor)
{
    public string Cursor { get; private set; } = cursor;

    public async Task<Wire> SubscribeAsync(CancellationToken cancellation)
    {
        var wire = await Wire.OpenAsync(target, cancellation).ConfigureAwait(false);
        try
        {
            var reply = await wire.CallAsync(options.Subscribe(Cursor), cancellation)
                .WaitAsync(target.Options.CommandTimeout, cancellation).ConfigureAwait(false);
            Cursor = ThrowIfResync(reply).AsValue().ToString();
            health.Up();
            return wire;
        }
        catch (Exception error)
        {
            wire.Dispose();
            if (error is IOException or TimeoutException)
            {
                throw new RuvioConnectionException($"Cannot subscribe to the changes of {target}: {error.Message}", error);
            }
            throw;
        }
    }

    /// <summary>Passes records on until it is cancelled or cannot resume. One without changes only moves the cursor.</summary>
    public async Task FollowAsync(Wire? wire, int index, ChannelWriter<(int, RuvioChangeRecord)> output, CancellationToken cancellation)
    {
        for (var failures = 0; ; failures++, wire = null)
        {
            try
            {
                using var open = wire ?? await SubscribeAsync(cancellation).ConfigureAwait(false);
                failures = 0;
                await ReadAsync(open, index, output, cancellation).ConfigureAwait(false);
            }
            catch (Exception error) when (error is IOException or RuvioConnectionException
                or RuvioServerException { Code: "LOADING" or "TRYAGAIN" or "CLUSTERDOWN" })
            {
                health.Down(error);
                await Task.Delay(Health.Backoff(failures), cancellation).ConfigureAwait(false);
            }
        }
    }

    private async Task ReadAsync(Wire wire, int index, ChannelWriter<(int, RuvioChangeRecord)> output, CancellationToken cancellation)
    {
        var (changes, theirCursor) = (new List<RuvioChange>(), Cursor);
        while (true)
        {
            var frame = ThrowIfResync(await wire.ReadAsync(cancellation).ConfigureAwait(false));
            var (isChange, at) = (frame[0].Is("change"), frame[1].ToString());
            if (changes.Count > 0 && (!isChange || at != theirCursor))
            {
                await PassAsync(new(theirCursor, changes)).ConfigureAwait(false);
                changes = [];
            }
            theirCursor = at;
            if (isChange)
            {
                changes.Add(new((int)frame[2].AsInt64(), frame[3].ToString(), frame[4].AsOptionalValue(), frame[5].AsOptionalValue()));
            }
            else if (at != Cursor)
            {
                await PassAsync(new(at, [])).ConfigureAwait(false);
            }
        }

        ValueTask PassAsync(RuvioChangeRecord record)
        {
            Cursor = record.Cursor;
            return output.WriteAsync((index, record), cancellation);
        }
    }

    private RuvioReply ThrowIfResync(RuvioReply frame) => frame.Kind == RuvioReplyKind.Array && frame[0].Is("resync")
        ? throw new RuvioResyncException($"The log does not continue from {Cursor}: {frame[1]}")
        : frame;
}
