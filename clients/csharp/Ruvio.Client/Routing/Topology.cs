using System.Net;

namespace Ruvio.Client;

/// <summary>A server's shards, in the order of their slots, and the owner of each key.</summary>
internal sealed class Topology
{
    private const int Slots = 16384;
    private static readonly ushort[] Crc16Table = [.. Enumerable.Range(0, 256).Select(Crc16OfByte)];

    private readonly long[] _firstSlots;

    private Topology(long[] firstSlots, DnsEndPoint[] shards) => (_firstSlots, Shards) = (firstSlots, shards);

    public DnsEndPoint[] Shards { get; }

    public static async Task<Topology> DiscoverAsync(Link link, DnsEndPoint seed)
    {
        var slots = await link.SendAsync(Traits.None, new RuvioCommand("CLUSTER", "SLOTS")).ConfigureAwait(false);
        var standalone = slots.Error switch
        {
            // Without the slots, SCAN and its like would silently miss the other shards, if there are any.
            RuvioServerException { Code: "NOPERM" } =>
                (await link.SendAsync(Traits.None, new RuvioCommand("HELLO", 2)).ConfigureAwait(false)).Field("mode").Is("standalone"),
            { } error => error.Message.Contains("cluster support disabled", StringComparison.Ordinal),
            null => slots.AsArray().Count <= 1,
        };
        if (standalone)
        {
            return new([0], [seed]);
        }
        var ranges = slots.AsArray().OrderBy(range => range[0].AsInt64()).ToArray();
        return ranges[0][0].AsInt64() == 0
            ? new([.. ranges.Select(range => range[0].AsInt64())], [.. ranges.Select(range => AddressOf(range[2], seed))])
            : throw new RuvioProtocolException("CLUSTER SLOTS names no owner for slot 0.");
    }

    public int ShardOf(RuvioValue key)
    {
        var found = Array.BinarySearch(_firstSlots, SlotOf(key.Bytes.Span));
        return found >= 0 ? found : ~found - 1;
    }

    /// <summary>Shards share a machine, so the host that reached one reaches all, and the login goes to no other.</summary>
    private static DnsEndPoint AddressOf(RuvioReply node, DnsEndPoint seed) =>
        node[1].AsInt64() is > 0 and <= ushort.MaxValue and var port
            ? new(seed.Host, (int)port)
            : throw new RuvioProtocolException("CLUSTER SLOTS names a port that cannot exist.");

    private static long SlotOf(ReadOnlySpan<byte> key)
    {
        if (key.IndexOf((byte)'{') is >= 0 and var open && key[(open + 1)..].IndexOf((byte)'}') is > 0 and var length)
        {
            key = key.Slice(open + 1, length);
        }
        ushort crc = 0;
        foreach (var next in key)
        {
            crc = (ushort)((crc << 8) ^ Crc16Table[(crc >> 8) ^ next]);
        }
        return crc % Slots;
    }

    private static ushort Crc16OfByte(int value) =>
        (ushort)Enumerable.Range(0, 8).Aggregate(value << 8, (crc, _) => (crc << 1) ^ ((crc & 0x8000) == 0 ? 0 : 0x1021));
}
