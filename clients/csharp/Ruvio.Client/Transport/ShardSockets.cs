namespace Ruvio.Client;

/// <summary>A database's sockets to one shard: one that all tasks share, and others that are lent to one task each.</summary>
internal sealed class ShardSockets(Target target, Health health)
{
    private const int MaxIdleLinks = 16;

    private readonly Lock _gate = new();
    private readonly Stack<Link> _idle = new();
    private volatile Link? _shared;

    public Link Shared()
    {
        ObjectDisposedException.ThrowIf(target.Closing.IsCancellationRequested, typeof(RuvioConnection));
        if (_shared is { IsOpen: true } open)
        {
            return open;
        }
        lock (_gate)
        {
            return _shared is { IsOpen: true } reopened ? reopened : _shared = new Link(target, health);
        }
    }

    public Link Borrow()
    {
        ObjectDisposedException.ThrowIf(target.Closing.IsCancellationRequested, typeof(RuvioConnection));
        lock (_gate)
        {
            while (_idle.TryPop(out var link))
            {
                if (link.IsOpen)
                {
                    return link;
                }
            }
        }
        return new Link(target);
    }

    /// <summary>Takes a link back. It is clean if it neither blocks nor watches.</summary>
    public void Return(Link link, bool clean)
    {
        lock (_gate)
        {
            if (clean && _idle.Count < MaxIdleLinks)
            {
                _idle.Push(link);
                return;
            }
        }
        link.Close();
    }
}
