namespace Ruvio.Client;

/// <summary>The ways to subscribe.</summary>
public enum RuvioTopicKind
{
    /// <summary>SUBSCRIBE: a channel.</summary>
    Channel,
    /// <summary>PSUBSCRIBE: the channels that match a glob.</summary>
    Pattern,
    /// <summary>SSUBSCRIBE: a channel that belongs to a shard, as a key does.</summary>
    Sharded,
}

/// <summary>What a subscription listens to. A string alone names a channel.</summary>
public readonly record struct RuvioTopic(RuvioValue Name, RuvioTopicKind Kind = RuvioTopicKind.Channel)
{
    /// <summary>Each shard publishes only its own keys' events, so these need a subscription on all.</summary>
    internal bool IsKeyspace => Name.Bytes.Span.StartsWith("__key"u8) || Name.Bytes.Span.StartsWith("__subkey"u8);

    /// <summary>Names a channel.</summary>
    public static implicit operator RuvioTopic(string channel) => new(channel);

    internal RuvioCommand Command(string verb) =>
        new(Kind switch { RuvioTopicKind.Pattern => $"P{verb}", RuvioTopicKind.Sharded => $"S{verb}", _ => verb }, Name);
}

/// <summary>A published message. On the expired and evicted channels the payload is the key.</summary>
public sealed record RuvioMessage(RuvioValue Channel, RuvioValue Payload);
