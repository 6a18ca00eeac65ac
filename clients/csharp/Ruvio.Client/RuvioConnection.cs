using System.Collections.Concurrent;
using System.Net;

namespace Ruvio.Client;

/// <summary>Something that happened to a shard's socket, or to a subscription on it.</summary>
public sealed class RuvioConnectionEventArgs(int shard, Exception? error) : EventArgs
{
    /// <summary>The shard's number.</summary>
    public int Shard => shard;

    /// <summary>What went wrong, if anything.</summary>
    public Exception? Error => error;
}

/// <summary>A server and all sockets to it. Open one at start-up and share it.</summary>
public sealed class RuvioConnection : IAsyncDisposable, IDisposable
{
    private readonly ConcurrentDictionary<int, DatabaseClient> _databases = new();
    private readonly Lock _eventGate = new();
    private readonly CancellationTokenSource _closing;
    private readonly RuvioClientOptions _options;
    private readonly Router _router;
    private readonly Subscriber[] _subscribers;
    private Task _lastEvent = Task.CompletedTask;

    private RuvioConnection(RuvioClientOptions options, Router router, CancellationTokenSource closing)
    {
        (_options, _router, _closing) = (options, router, closing);
        _subscribers = ForEachShard(0, (shard, target) => new Subscriber(target, HealthOf(shard), error => Raise(SubscriptionFailed, shard, error)));
        Default = ClientOf(options.Database);
    }

    /// <summary>A shared, Pub/Sub or change-stream socket that had worked has failed.</summary>
    public event EventHandler<RuvioConnectionEventArgs>? ConnectionLost;

    /// <summary>A lost socket works again, with its login, database and subscriptions.</summary>
    public event EventHandler<RuvioConnectionEventArgs>? ConnectionRestored;

    /// <summary>A message handler has thrown, or the server has refused to renew a subscription.</summary>
    public event EventHandler<RuvioConnectionEventArgs>? SubscriptionFailed;

    /// <summary>The client of the database that the options name.</summary>
    public IRuvioClient Default { get; }

    /// <summary>How many shards the server has.</summary>
    public int ShardCount => _router.Topology.Shards.Length;

    /// <summary>Connects as a <see cref="RuvioClientOptions.Parse">connection string</see> says.</summary>
    public static Task<RuvioConnection> ConnectAsync(string connectionString, CancellationToken cancellation = default) =>
        ConnectAsync(RuvioClientOptions.Parse(connectionString), cancellation);

    /// <summary>Logs in and learns the server's shards and commands.</summary>
    public static async Task<RuvioConnection> ConnectAsync(RuvioClientOptions options, CancellationToken cancellation = default)
    {
        options = options.CheckedCopy();
        var seed = new DnsEndPoint(options.Host, options.Port);
        var link = new Link(new(options, seed, 0, cancellation));
        try
        {
            var topology = await Topology.DiscoverAsync(link, seed).ConfigureAwait(false);
            var table = new CommandTable(await link.SendAsync(Traits.None, new RuvioCommand("COMMAND")).ConfigureAwait(false));
            CheckDatabase(options.Database, topology);
            if (options.Database != 0)
            {
                (await link.SendAsync(Traits.None, new RuvioCommand("SELECT", options.Database)).ConfigureAwait(false)).OrThrow();
            }
            return new(options, new(topology, table), new());
        }
        catch (RuvioConnectionException) when (cancellation.IsCancellationRequested)
        {
            throw new OperationCanceledException(cancellation);
        }
        finally
        {
            link.Close();
        }
    }

    /// <summary>The one client of a database. A sharded server has only database 0.</summary>
    public async Task<IRuvioClient> GetDatabaseAsync(int database, CancellationToken cancellation = default)
    {
        ObjectDisposedException.ThrowIf(_closing.IsCancellationRequested, this);
        CheckDatabase(database, _router.Topology);
        if (database != 0 && !_databases.ContainsKey(database))
        {
            // Only the server knows whether the database exists.
            (await Wire.OpenAsync(TargetOf(0, database), cancellation).ConfigureAwait(false)).Dispose();
        }
        return ClientOf(database);
    }

    /// <summary>Subscribes to the change streams of all shards. Every later write reaches the reader.</summary>
    public Task<RuvioChangeReader> OpenChangesAsync(RuvioChangeOptions? options = null, CancellationToken cancellation = default)
    {
        ObjectDisposedException.ThrowIf(_closing.IsCancellationRequested, this);
        return RuvioChangeReader.OpenAsync(ForEachShard(0, (_, target) => target), HealthOf, options ?? new(), cancellation);
    }

    /// <summary>Closes every socket. Commands that still wait fail as they do when a socket is lost.</summary>
    public void Dispose() => _closing.Cancel();

    /// <inheritdoc cref="Dispose"/>
    public async ValueTask DisposeAsync() => await _closing.CancelAsync().ConfigureAwait(false);

    private static void CheckDatabase(int database, Topology topology)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(database);
        if (database != 0 && topology.Shards.Length > 1)
        {
            throw new ArgumentOutOfRangeException(nameof(database), database, "A sharded server has only database 0.");
        }
    }

    private DatabaseClient ClientOf(int database) => _databases.GetOrAdd(
        database,
        _ => new(database, _router, ForEachShard(database, (shard, target) => new ShardSockets(target, HealthOf(shard))), _subscribers));

    private Target TargetOf(int shard, int database) => new(_options, _router.Topology.Shards[shard], database, _closing.Token);

    private T[] ForEachShard<T>(int database, Func<int, Target, T> make) =>
        [.. Enumerable.Range(0, ShardCount).Select(shard => make(shard, TargetOf(shard, database)))];

    private Health HealthOf(int shard) => new(error => Raise(ConnectionLost, shard, error), () => Raise(ConnectionRestored, shard, null));

    /// <summary>Handlers run in order on the thread pool, where they can neither stall nor break a socket.</summary>
    private void Raise(EventHandler<RuvioConnectionEventArgs>? handler, int shard, Exception? error)
    {
        lock (_eventGate)
        {
            _lastEvent = _lastEvent.ContinueWith(_ => handler?.Invoke(this, new(shard, error)), TaskScheduler.Default);
        }
    }
}
