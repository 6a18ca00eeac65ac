using System.Globalization;

namespace Ruvio.Client;

/// <summary>The shapes of a reply in RESP2.</summary>
public enum RuvioReplyKind
{
    /// <summary>No value.</summary>
    Nil,
    /// <summary>A short text, such as OK.</summary>
    Status,
    /// <summary>A refusal.</summary>
    Error,
    /// <summary>A 64-bit integer.</summary>
    Number,
    /// <summary>Any bytes.</summary>
    Bulk,
    /// <summary>A list of replies.</summary>
    Array,
}

/// <summary>A reply of the server. Reading an error as any type throws that error.</summary>
public sealed class RuvioReply
{
    internal static readonly RuvioReply Nil = new(RuvioReplyKind.Nil, default);

    private readonly RuvioValue _value;
    private readonly long _number;
    private readonly IReadOnlyList<RuvioReply>? _items;

    internal RuvioReply(RuvioReplyKind kind, RuvioValue value) => (Kind, _value) = (kind, value);

    internal RuvioReply(long number) => (Kind, _number) = (RuvioReplyKind.Number, number);

    internal RuvioReply(IReadOnlyList<RuvioReply> items) => (Kind, _items) = (RuvioReplyKind.Array, items);

    /// <summary>The reply's shape.</summary>
    public RuvioReplyKind Kind { get; }

    /// <summary>Whether there is no value.</summary>
    public bool IsNil => Kind == RuvioReplyKind.Nil;

    /// <summary>An item of an array.</summary>
    public RuvioReply this[int index] => index < AsArray().Count ? AsArray()[index] : throw Mismatch("a longer array");

    /// <summary>The items of an array.</summary>
    public IReadOnlyList<RuvioReply> AsArray() => _items ?? throw Mismatch("an array");

    /// <summary>The bytes of a string or status, or the digits of an integer.</summary>
    public RuvioValue AsValue() => Kind switch
    {
        RuvioReplyKind.Bulk or RuvioReplyKind.Status => _value,
        RuvioReplyKind.Number => _number,
        _ => throw Mismatch("a string"),
    };

    /// <summary>As <see cref="AsValue"/>, with null for nil.</summary>
    public RuvioValue? AsOptionalValue() => IsNil ? default(RuvioValue?) : AsValue();

    /// <summary>An integer, or a string that holds one.</summary>
    public long AsInt64() =>
        Kind == RuvioReplyKind.Number ? _number
        : long.TryParse(AsValue().Bytes.Span, CultureInfo.InvariantCulture, out var number) ? number
        : throw Mismatch("an integer");

    /// <summary>A number, which may be infinite.</summary>
    public double AsDouble() => AsValue() switch
    {
        var text when text.Is("inf") => double.PositiveInfinity,
        var text when text.Is("-inf") => double.NegativeInfinity,
        var text when double.TryParse(text.Bytes.Span, CultureInfo.InvariantCulture, out var number) => number,
        _ => throw Mismatch("a number"),
    };

    /// <summary>The reply as text, for people to read.</summary>
    public override string ToString() => Kind switch
    {
        RuvioReplyKind.Nil => "nil",
        RuvioReplyKind.Array => $"[{string.Join(", ", AsArray())}]",
        RuvioReplyKind.Error => _value.ToString(),
        _ => AsValue().ToString(),
    };

    internal RuvioException? Error => Kind == RuvioReplyKind.Error ? RuvioServerException.From(ToString()) : null;

    internal RuvioReply OrThrow() => Error is { } error ? throw error : this;

    internal bool Is(string word) => Kind is RuvioReplyKind.Bulk or RuvioReplyKind.Status && _value.Is(word);

    /// <summary>The value after a name, in an array of names and values.</summary>
    internal RuvioReply Field(string name) =>
        AsArray().Chunk(2).FirstOrDefault(pair => pair[0].Is(name))?[^1] ?? throw Mismatch($"a map with {name}");

    private RuvioException Mismatch(string wanted) =>
        Error ?? new RuvioProtocolException($"Expected {wanted}, but the reply is of kind {Kind}.");
}
