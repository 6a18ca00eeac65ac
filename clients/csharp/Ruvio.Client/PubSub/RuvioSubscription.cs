using System.Threading.Channels;

namespace Ruvio.Client;

/// <summary>A handler's hold on a topic, which is renewed after a lost socket. A slow handler delays only itself.</summary>
public sealed class RuvioSubscription : IAsyncDisposable
{
    private const int MaxQueuedMessages = 65_536;

    private readonly Subscriber[] _sources;
    private readonly Channel<(Subscriber Source, RuvioMessage Message)> _queue =
        Channel.CreateBounded<(Subscriber, RuvioMessage)>(MaxQueuedMessages);
    private long _dropped;
    private volatile bool _ended;

    internal RuvioSubscription(RuvioTopic topic, Subscriber[] sources, Func<RuvioMessage, Task> handler)
    {
        (Topic, _sources) = (topic, sources);
        _ = HandleAsync(handler);
    }

    /// <summary>What it listens to.</summary>
    public RuvioTopic Topic { get; }

    /// <summary>How many messages were dropped because 65,536 already waited for the handler.</summary>
    public long Dropped => Interlocked.Read(ref _dropped);

    /// <summary>Unsubscribes and drops the messages that wait. A handler may call this.</summary>
    public ValueTask DisposeAsync()
    {
        _ended = true;
        Array.ForEach(_sources, source => source.Remove(this));
        _queue.Writer.TryComplete();
        return ValueTask.CompletedTask;
    }

    internal void Offer(Subscriber source, RuvioMessage message)
    {
        if (!_queue.Writer.TryWrite((source, message)))
        {
            Interlocked.Increment(ref _dropped);
        }
    }

    private async Task HandleAsync(Func<RuvioMessage, Task> handler)
    {
        await foreach (var (source, message) in _queue.Reader.ReadAllAsync().ConfigureAwait(false))
        {
            if (_ended)
            {
                return;
            }
            try
            {
                await handler(message).ConfigureAwait(false);
            }
            catch (Exception error)
            {
                source.Report(error);
            }
        }
    }
}
