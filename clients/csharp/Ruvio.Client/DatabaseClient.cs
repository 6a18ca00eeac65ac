namespace Ruvio.Client;

/// <summary>One database's sockets. Whatever could hold up or confuse other tasks runs on a borrowed one.</summary>
internal sealed class DatabaseClient(int database, Router router, ShardSockets[] shards, Subscriber[] subscribers) : IRuvioClient
{
    private readonly Func<int, Link> _shared = shard => shards[shard].Shared();

    public int Database => database;

    public async Task<RuvioReply> ExecuteAsync(RuvioCommand command, CancellationToken cancellation = default)
    {
        cancellation.ThrowIfCancellationRequested();
        CommandTable.RefuseIfStateful(command);
        if (!CommandTable.Blocks(command))
        {
            return (await router.SendAsync(command, _shared).WaitAsync(cancellation).ConfigureAwait(false)).OrThrow();
        }
        if (command.Is("WAIT") || command.Is("WAITAOF"))
        {
            throw new ArgumentException($"{command.Name} covers its own socket's writes, so put it in a pipeline with them.", nameof(command));
        }
        return (await BorrowingAsync(linkTo => router.SendAsync(command, linkTo).WaitAsync(cancellation)).ConfigureAwait(false)).OrThrow();
    }

    public Task<IReadOnlyList<RuvioReply>> PipelineAsync(Action<IRuvioCommands> fill, CancellationToken cancellation = default)
    {
        return Batch.RunAsync(fill, Run, cancellation);

        Task<IReadOnlyList<RuvioReply>> Run(Batch batch) => batch.Commands.Any(CommandTable.Blocks)
            ? BorrowingAsync(linkTo => batch.PipelineAsync(router, linkTo, cancellation))
            : batch.PipelineAsync(router, _shared, cancellation);
    }

    public Task<IReadOnlyList<RuvioReply>> TransactAsync(Action<IRuvioCommands> fill, CancellationToken cancellation = default)
    {
        return Batch.RunAsync(fill, Run, cancellation);

        async Task<IReadOnlyList<RuvioReply>> Run(Batch batch)
        {
            var shard = batch.Commands.Select(router.ShardOf).FirstOrDefault(owner => owner is not null) ?? 0;
            return await batch.TransactAsync(router, _shared(shard), cancellation).ConfigureAwait(false)
                ?? throw new RuvioProtocolException("EXEC answered nil, though no key was watched.");
        }
    }

    public async Task<IRuvioWatch> WatchAsync(RuvioValue[] keys, CancellationToken cancellation = default)
    {
        ArgumentOutOfRangeException.ThrowIfZero(keys.Length);
        var shard = router.Topology.ShardOf(keys[0]);
        var link = shards[shard].Borrow();
        try
        {
            (await link.SendAsync(Traits.None, new RuvioCommand("WATCH", keys)).WaitAsync(cancellation).ConfigureAwait(false)).OrThrow();
            return new Watch(this, router, shards[shard], link);
        }
        catch
        {
            link.Close();
            throw;
        }
    }

    public async Task<RuvioSubscription> SubscribeAsync(RuvioTopic topic, Func<RuvioMessage, Task> handler, CancellationToken cancellation = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        cancellation.ThrowIfCancellationRequested();
        var owner = topic.Kind == RuvioTopicKind.Sharded ? router.Topology.ShardOf(topic.Name) : 0;
        var sources = topic.IsKeyspace ? subscribers : [subscribers[owner]];
        var subscription = new RuvioSubscription(topic, sources, handler);
        try
        {
            await Task.WhenAll(sources.Select(source => source.AddAsync(subscription))).WaitAsync(cancellation).ConfigureAwait(false);
            return subscription;
        }
        catch
        {
            await subscription.DisposeAsync().ConfigureAwait(false);
            throw;
        }
    }

    /// <summary>Lends sockets to some work. If it fails or is cancelled they close, so that no abandoned wait takes an element.</summary>
    private async Task<T> BorrowingAsync<T>(Func<Func<int, Link>, Task<T>> work)
    {
        var links = new Dictionary<int, Link>();
        var clean = false;
        try
        {
            var result = await work(shard => links.TryGetValue(shard, out var link) ? link : links[shard] = shards[shard].Borrow()).ConfigureAwait(false);
            clean = true;
            return result;
        }
        finally
        {
            foreach (var (shard, link) in links)
            {
                shards[shard].Return(link, clean);
            }
        }
    }
}
