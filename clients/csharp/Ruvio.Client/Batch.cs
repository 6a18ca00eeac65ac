namespace Ruvio.Client;

/// <summary>The commands of a pipeline or transaction. However it ends, the task of each is completed.</summary>
internal sealed class Batch : IRuvioCommands
{
    private readonly List<RuvioCommand> _commands = [];
    private readonly List<TaskCompletionSource<RuvioReply>> _results = [];
    private bool _sent;

    public IReadOnlyList<RuvioCommand> Commands => _commands;

    /// <summary>Fills a batch and runs it. Commands left without a reply fail as the run does, or are cancelled.</summary>
    public static async Task<T> RunAsync<T>(Action<IRuvioCommands> fill, Func<Batch, Task<T>> run, CancellationToken cancellation)
    {
        var batch = new Batch();
        try
        {
            fill(batch);
            batch._sent = true;
            cancellation.ThrowIfCancellationRequested();
            return await run(batch).ConfigureAwait(false);
        }
        catch (Exception error) when (error is not OperationCanceledException)
        {
            batch._results.ForEach(result => result.TrySetException(error));
            throw;
        }
        finally
        {
            batch._results.ForEach(result => result.TrySetCanceled(cancellation));
        }
    }

    public Task<RuvioReply> ExecuteAsync(RuvioCommand command, CancellationToken cancellation = default)
    {
        if (_sent)
        {
            throw new InvalidOperationException("The pipeline or transaction has already been sent.");
        }
        cancellation.ThrowIfCancellationRequested();
        CommandTable.RefuseIfStateful(command);
        _commands.Add(command);
        _results.Add(new(TaskCreationOptions.RunContinuationsAsynchronously));
        return _results[^1].Task;
    }

    public async Task<IReadOnlyList<RuvioReply>> PipelineAsync(Router router, Func<int, Link> linkTo, CancellationToken cancellation)
    {
        var sent = _commands.ConvertAll(command => router.SendAsync(command, linkTo));
        await ((Task)Task.WhenAll(sent)).WaitAsync(cancellation).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        cancellation.ThrowIfCancellationRequested();
        var failures = new List<Exception>();
        foreach (var (task, result) in sent.Zip(_results))
        {
            if (task.Exception?.InnerException is { } failure)
            {
                failures.Add(failure);
                result.SetException(failure);
            }
            else
            {
                Complete(result, task.Result);
            }
        }
        if (failures.Count > 0)
        {
            var wrote = sent.Zip(_commands).Any(pair => pair.First.IsCompletedSuccessfully && router.Table.TraitsOf(pair.Second).HasFlag(Traits.Writes));
            throw Router.FailureOfWhole(failures, wrote);
        }
        return sent.ConvertAll(task => task.Result);
    }

    /// <summary>The results of EXEC, or null if a watched key has changed.</summary>
    public async Task<IReadOnlyList<RuvioReply>?> TransactAsync(Router router, Link link, CancellationToken cancellation)
    {
        if (_commands.Find(router.CoversAllShards) is { } wide)
        {
            throw new ArgumentException($"{wide.Name} covers every shard, and a transaction runs on one.");
        }
        var sent = link.SendAsync(Traits.Writes, [new("MULTI"), .. _commands, new("EXEC")]);
        var replies = (await sent.WaitAsync(cancellation).ConfigureAwait(false)).AsArray();
        if (replies[0].Error is { } refusal)
        {
            throw new RuvioOutcomeUnknownException($"MULTI was refused, so its commands may have run singly: {refusal.Message}", refusal);
        }
        if (replies[^1].Error is RuvioServerException { Code: "EXECABORT" } abort
            && replies.SkipLast(1).FirstOrDefault(reply => reply.Kind == RuvioReplyKind.Error) is { } cause)
        {
            throw new RuvioServerException($"{abort.Message} The first was: {cause}");
        }
        if (replies[^1].IsNil)
        {
            return null;
        }
        foreach (var (result, reply) in _results.Zip(replies[^1].AsArray()))
        {
            Complete(result, reply);
        }
        return replies[^1].AsArray();
    }

    private static void Complete(TaskCompletionSource<RuvioReply> result, RuvioReply reply) =>
        _ = reply.Error is { } error ? result.TrySetException(error) : result.TrySetResult(reply);
}
