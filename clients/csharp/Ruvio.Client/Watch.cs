namespace Ruvio.Client;

/// <summary>A borrowed socket with keys under WATCH. It is never reopened, since that would forget the watch.</summary>
internal sealed class Watch(IRuvioClient client, Router router, ShardSockets owner, Link link) : IRuvioWatch
{
    private int _ended;

    public Task<RuvioReply> ExecuteAsync(RuvioCommand command, CancellationToken cancellation = default) =>
        client.ExecuteAsync(command, cancellation);

    public async Task<IReadOnlyList<RuvioReply>?> CommitAsync(Action<IRuvioCommands> fill, CancellationToken cancellation = default)
    {
        ObjectDisposedException.ThrowIf(!TryEnd(), this);
        var clean = false;
        try
        {
            var results = await Batch.RunAsync(fill, batch => batch.TransactAsync(router, link, cancellation), cancellation).ConfigureAwait(false);
            clean = true;
            return results;
        }
        finally
        {
            owner.Return(link, clean);
        }
    }

    public async ValueTask DisposeAsync()
    {
        if (TryEnd())
        {
            var unwatch = link.SendAsync(Traits.None, new RuvioCommand("UNWATCH"));
            await ((Task)unwatch).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
            owner.Return(link, clean: unwatch.IsCompletedSuccessfully && unwatch.Result.Error is null);
        }
    }

    private bool TryEnd() => Interlocked.Exchange(ref _ended, 1) == 0;
}
