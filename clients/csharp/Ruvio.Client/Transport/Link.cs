using System.Buffers;

namespace Ruvio.Client;

/// <summary>What a lost or late reply means for a request.</summary>
[Flags]
internal enum Traits
{
    None = 0,
    Writes = 1,
    Blocks = 2,
}

/// <summary>
/// Pipelines the requests of many tasks over one socket, from its opening to its first failure.
/// A request keeps its place in the queue until its replies have come, whether or not anybody still waits.
/// </summary>
internal sealed class Link : IThreadPoolWorkItem
{
    private const int MaxUnsentBytes = 512 * 1024 * 1024;
    private const int MaxKeptBufferBytes = 1024 * 1024;

    private readonly Lock _gate = new();
    private readonly Queue<Request> _requests = new();
    private readonly Target _target;
    private readonly Health? _health;
    private readonly Func<RuvioReply, bool>? _takePush;
    private ArrayBufferWriter<byte> _unsent = new();
    private ArrayBufferWriter<byte> _sending = new();
    private long _flushes;
    private bool _flushing = true;
    private Wire? _wire;
    private volatile Exception? _failure;

    /// <summary>Starts to connect. Requests are taken at once, so that they keep their order.</summary>
    public Link(Target target, Health? health = null, Func<RuvioReply, bool>? takePush = null)
    {
        (_target, _health, _takePush) = (target, health, takePush);
        Ended = Task.Run(RunAsync);
    }

    public bool IsOpen => _failure is null;

    /// <summary>Completes, never with an error, once the socket has closed.</summary>
    public Task Ended { get; }

    /// <summary>Sends commands with no other between them. Several get an array of their replies.</summary>
    public Task<RuvioReply> SendAsync(Traits traits, params ReadOnlySpan<RuvioCommand> commands)
    {
        long bytes = 0;
        foreach (var command in commands)
        {
            bytes += CommandWriter.MaxBytes(command);
        }
        var request = new Request(traits, commands.Length);
        bool alone;
        lock (_gate)
        {
            if (_failure is not null || _unsent.WrittenCount + bytes > MaxUnsentBytes)
            {
                request.SetException(_failure ?? new RuvioConnectionException($"Over {MaxUnsentBytes} bytes would wait for {_target}."));
                return request.Task;
            }
            foreach (var command in commands)
            {
                CommandWriter.Write(_unsent, command);
            }
            request.Flush = _flushes;
            _requests.Enqueue(request);
            if (_flushing)
            {
                return request.Task;
            }
            (_flushing, alone) = (true, _requests.Count == 1);
        }
        if (alone)
        {
            Execute();
        }
        else
        {
            // Behind the tasks that are ready to run, so that one write carries all their commands.
            ThreadPool.UnsafeQueueUserWorkItem(this, preferLocal: false);
        }
        return request.Task;
    }

    public void Execute() => _ = FlushAsync();

    public void Close() => Fail(new RuvioConnectionException($"The socket to {_target} was closed."), expected: true);

    private async Task RunAsync()
    {
        using var closing = _target.Closing.Register(Close);
        try
        {
            using var wire = await Wire.OpenAsync(_target, _target.Closing).ConfigureAwait(false);
            lock (_gate)
            {
                if (_failure is not null)
                {
                    return;
                }
                _wire = wire;
            }
            var timeout = _target.Options.CommandTimeout;
            var period = timeout == Timeout.InfiniteTimeSpan ? timeout : TimeSpan.FromMilliseconds(Math.Max(timeout.TotalMilliseconds / 8, 1));
            using var watchdog = new Timer(_ => FailIfSilent(wire), null, period, period);
            Execute();
            while (true)
            {
                Deliver(await wire.ReadAsync(CancellationToken.None).ConfigureAwait(false));
            }
        }
        catch (Exception error)
        {
            Fail(error, expected: _target.Closing.IsCancellationRequested);
        }
    }

    private async Task FlushAsync()
    {
        try
        {
            while (TakeUnsent() is { } wire)
            {
                await wire.WriteAsync(_sending.WrittenMemory).ConfigureAwait(false);
                _sending = _sending.Capacity > MaxKeptBufferBytes ? new() : _sending;
                _sending.ResetWrittenCount();
            }
        }
        catch (Exception error)
        {
            Fail(error);
        }
    }

    private Wire? TakeUnsent()
    {
        lock (_gate)
        {
            _flushing = _unsent.WrittenCount > 0 && _failure is null;
            if (!_flushing)
            {
                return null;
            }
            (_unsent, _sending) = (_sending, _unsent);
            _flushes++;
            return _wire;
        }
    }

    private void Deliver(RuvioReply reply)
    {
        if (_takePush?.Invoke(reply) == true)
        {
            return;
        }
        Request? request;
        lock (_gate)
        {
            if (!_requests.TryPeek(out request))
            {
                throw reply.Error ?? new RuvioProtocolException("The server sent a reply that nothing asked for.");
            }
            if (request.Replies is { } replies)
            {
                replies.Add(reply);
                if (replies.Count < request.Count)
                {
                    return;
                }
                reply = new(replies);
            }
            _requests.Dequeue();
            _health?.Up();
        }
        request.SetResult(reply);
    }

    private void FailIfSilent(Wire wire)
    {
        var timeout = _target.Options.CommandTimeout;
        lock (_gate)
        {
            if (!_requests.TryPeek(out var oldest) || oldest.Traits.HasFlag(Traits.Blocks)
                || Environment.TickCount64 - Math.Max(oldest.QueuedAt, wire.HeardAt) < timeout.TotalMilliseconds)
            {
                return;
            }
        }
        Fail(new RuvioTimeoutException($"{_target} sent no reply for {timeout}."));
    }

    private void Fail(Exception cause, bool expected = false)
    {
        lock (_gate)
        {
            if (_failure is not null)
            {
                return;
            }
            // Once the socket is open, a server's error would pass for the answer to a command.
            var failure = cause is RuvioConnectionException || (cause is RuvioException && _wire is null)
                ? cause
                : new RuvioConnectionException($"The connection to {_target} was lost: {cause.Message}", cause);
            if (!expected)
            {
                _health?.Down(failure);
            }
            _failure = failure;
            while (_requests.TryDequeue(out var request))
            {
                request.SetException(request.Traits.HasFlag(Traits.Writes) && request.Flush < _flushes
                    ? new RuvioOutcomeUnknownException($"The command may or may not have run. {failure.Message}", failure)
                    : failure);
            }
        }
        _wire?.Dispose();
    }

    private sealed class Request(Traits traits, int count) : TaskCompletionSource<RuvioReply>(TaskCreationOptions.RunContinuationsAsynchronously)
    {
        public Traits Traits => traits;

        public int Count { get; } = count;

        public List<RuvioReply>? Replies { get; } = count > 1 ? new(count) : null;

        public long QueuedAt { get; } = Environment.TickCount64;

        /// <summary>The number of the write that carries it.</summary>
        public long Flush { get; set; }
    }
}
