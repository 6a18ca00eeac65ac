namespace Ruvio.Client;

/// <summary>Whatever takes commands: a client, a watch, or a pipeline or transaction that is being filled.</summary>
public interface IRuvioCommands
{
    /// <summary>Runs any command on the shard that owns its key. An error reply is thrown.</summary>
    /// <remarks>Cancellation ends the wait. A command that has been queued may still run.</remarks>
    Task<RuvioReply> ExecuteAsync(RuvioCommand command, CancellationToken cancellation = default);
}

/// <summary>One database of a server. Tasks may share it, and their commands are pipelined.</summary>
public interface IRuvioClient : IRuvioCommands
{
    /// <summary>The database's number.</summary>
    int Database { get; }

    /// <summary>Sends the commands that <paramref name="fill"/> queues, each shard's in order, and returns their replies, errors included.</summary>
    /// <remarks>The tasks of the queued commands complete with the pipeline, so await none inside <paramref name="fill"/>.</remarks>
    Task<IReadOnlyList<RuvioReply>> PipelineAsync(Action<IRuvioCommands> fill, CancellationToken cancellation = default);

    /// <summary>As <see cref="PipelineAsync"/>, between MULTI and EXEC. The keys must share a slot.</summary>
    Task<IReadOnlyList<RuvioReply>> TransactAsync(Action<IRuvioCommands> fill, CancellationToken cancellation = default);

    /// <summary>Watches keys of one slot, on a socket that no other task uses meanwhile.</summary>
    Task<IRuvioWatch> WatchAsync(RuvioValue[] keys, CancellationToken cancellation = default);

    /// <summary>Hands a topic's messages to a handler, one at a time, until the subscription is disposed.</summary>
    Task<RuvioSubscription> SubscribeAsync(RuvioTopic topic, Func<RuvioMessage, Task> handler, CancellationToken cancellation = default);
}

/// <summary>Keys under WATCH, for one task. Its own commands run at once.</summary>
public interface IRuvioWatch : IRuvioCommands, IAsyncDisposable
{
    /// <summary>Runs a transaction and ends the watch. If a watched key has changed, nothing runs and the result is null.</summary>
    Task<IReadOnlyList<RuvioReply>?> CommitAsync(Action<IRuvioCommands> fill, CancellationToken cancellation = default);
}
