namespace Ruvio.Client;

/// <summary>A shard's Pub/Sub socket. While it has topics it is kept open, and each new socket subscribes to them all.</summary>
internal sealed class Subscriber(Target target, Health health, Action<Exception> report)
{
    private readonly Lock _gate = new();
    private readonly Dictionary<RuvioTopic, List<RuvioSubscription>> _topics = [];
    private Link? _link;
    private int _failures;

    public void Report(Exception error) => report(error);

    public async Task AddAsync(RuvioSubscription subscription)
    {
        ObjectDisposedException.ThrowIf(target.Closing.IsCancellationRequested, typeof(RuvioConnection));
        Task<RuvioReply> confirmation;
        lock (_gate)
        {
            confirmation = OpenLink().SendAsync(Traits.None, subscription.Topic.Command("SUBSCRIBE"));
            _topics.TryAdd(subscription.Topic, []);
            _topics[subscription.Topic].Add(subscription);
        }
        (await confirmation.ConfigureAwait(false)).OrThrow();
    }

    public void Remove(RuvioSubscription subscription)
    {
        lock (_gate)
        {
            if (_topics.TryGetValue(subscription.Topic, out var holders) && holders.Remove(subscription) && holders.Count == 0)
            {
                _topics.Remove(subscription.Topic);
                _ = _link?.SendAsync(Traits.None, subscription.Topic.Command("UNSUBSCRIBE"));
            }
        }
    }

    private Link OpenLink()
    {
        if (_link is not { IsOpen: true })
        {
            _link = new Link(target, health, TakeMessage);
            _ = KeepAsync(_link, [.. _topics.Keys.Select(topic => topic.Command("SUBSCRIBE"))]);
        }
        return _link;
    }

    private async Task KeepAsync(Link link, RuvioCommand[] renewals)
    {
        if (renewals.Length > 0)
        {
            await RenewAsync(link, renewals).ConfigureAwait(false);
        }
        await link.Ended.ConfigureAwait(false);
        await Task.Delay(Health.Backoff(_failures++), target.Closing).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        lock (_gate)
        {
            if (_topics.Count > 0 && !target.Closing.IsCancellationRequested)
            {
                OpenLink();
            }
        }
    }

    /// <summary>They are one request, so that the socket counts as restored only when all have been answered.</summary>
    private async Task RenewAsync(Link link, RuvioCommand[] renewals)
    {
        try
        {
            var reply = await link.SendAsync(Traits.None, renewals).ConfigureAwait(false);
            _failures = 0;
            foreach (var refusal in (renewals.Length > 1 ? reply.AsArray() : [reply]).Select(each => each.Error).OfType<Exception>())
            {
                report(refusal);
            }
        }
        catch (RuvioException error)
        {
            // The link has ended and another follows. An outage is already known; a refused login is news.
            if (error is not RuvioConnectionException)
            {
                report(error);
            }
        }
    }

    private bool TakeMessage(RuvioReply frame)
    {
        if (frame.Kind != RuvioReplyKind.Array)
        {
            return false;
        }
        RuvioTopicKind? kind =
            frame[0].Is("message") ? RuvioTopicKind.Channel
            : frame[0].Is("pmessage") ? RuvioTopicKind.Pattern
            : frame[0].Is("smessage") ? RuvioTopicKind.Sharded
            : null;
        if (kind is null)
        {
            return false;
        }
        var message = new RuvioMessage(frame.AsArray()[^2].AsValue(), frame.AsArray()[^1].AsValue());
        lock (_gate)
        {
            _topics.GetValueOrDefault(new(frame[1].AsValue(), kind.Value))?.ForEach(holder => holder.Offer(this, message));
        }
        return true;
    }
}
