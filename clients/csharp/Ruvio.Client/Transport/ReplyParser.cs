using System.Globalization;

namespace Ruvio.Client;

/// <summary>
/// Parses RESP2 as it arrives. Memory grows with the bytes received, never with a length that they claim.
/// A reply over the limit is read to its end but not kept, and an error takes its place.
/// </summary>
internal sealed class ReplyParser(int maxReplyBytes)
{
    private const int InitialBytes = 32 * 1024;
    private const int MaxBufferBytes = 1 << 30;
    private const int MaxDepth = 1024;
    private const int MaxPresizedItems = 256;

    private readonly Stack<(List<RuvioReply> Items, long Missing)> _openArrays = new();
    private byte[] _buffer = new byte[InitialBytes];
    private int _start;
    private int _end;
    private long _replyBytes;
    private long _bytesToSkip;

    private bool IsTooLarge => _replyBytes > maxReplyBytes;

    /// <summary>Room for the next read, whose length goes to <see cref="Advance"/>.</summary>
    public Memory<byte> Room()
    {
        var unread = _buffer.AsSpan(_start.._end);
        if (unread.Length == MaxBufferBytes)
        {
            throw new RuvioProtocolException($"A string in a reply is longer than {MaxBufferBytes} bytes.");
        }
        if (unread.Length == _buffer.Length)
        {
            Array.Resize(ref _buffer, _buffer.Length * 2);
        }
        else if (unread.IsEmpty && _buffer.Length > InitialBytes)
        {
            _buffer = new byte[InitialBytes];
        }
        else if (_start > 0)
        {
            unread.CopyTo(_buffer);
        }
        (_start, _end) = (0, unread.Length);
        return _buffer.AsMemory(_end);
    }

    public void Advance(int count) => _end += count;

    /// <summary>The next whole reply, or null until more has been read.</summary>
    public RuvioReply? Next()
    {
        while (TryReadElement(out var reply))
        {
            while (reply is not null)
            {
                if (!_openArrays.TryPop(out var array))
                {
                    return Finish(reply);
                }
                if (!IsTooLarge)
                {
                    array.Items.Add(reply);
                }
                reply = array.Missing == 1 ? new RuvioReply(array.Items) : null;
                if (reply is null)
                {
                    _openArrays.Push((array.Items, array.Missing - 1));
                }
            }
        }
        return null;
    }

    private RuvioReply Finish(RuvioReply reply)
    {
        var finished = IsTooLarge
            ? new RuvioReply(RuvioReplyKind.Error, $"TOOLARGE the reply exceeds the client's limit of {maxReplyBytes} bytes")
            : reply;
        _replyBytes = 0;
        return finished;
    }

    /// <summary>Consumes a scalar, or the head of an array, which leaves the reply null.</summary>
    private bool TryReadElement(out RuvioReply? reply)
    {
        reply = null;
        var skipped = (int)Math.Min(_bytesToSkip, _end - _start);
        _start += skipped;
        _bytesToSkip -= skipped;
        var unread = _buffer.AsSpan(_start.._end);
        var lineEnd = unread.IndexOf("\r\n"u8);
        if (lineEnd < 0)
        {
            return false;
        }
        var line = lineEnd > 0 ? unread[1..lineEnd] : throw Malformed();
        var used = lineEnd + 2;
        switch ((char)unread[0])
        {
            case '+':
                reply = new(RuvioReplyKind.Status, line.ToArray());
                break;
            case '-':
                reply = new(RuvioReplyKind.Error, line.ToArray());
                break;
            case ':':
                reply = new(Number(line));
                break;
            case '$' or '*' when line.SequenceEqual("-1"u8):
                reply = RuvioReply.Nil;
                break;
            case '$' when Number(line) is >= 0 and <= int.MaxValue and var excess && _replyBytes + excess > maxReplyBytes:
                reply = RuvioReply.Nil;
                _bytesToSkip = excess + 2;
                _replyBytes += _bytesToSkip;
                break;
            case '$' when Number(line) is >= 0 and <= int.MaxValue and var length:
                if (unread.Length - used - 2 < length)
                {
                    return false;
                }
                reply = new(RuvioReplyKind.Bulk, unread.Slice(used, (int)length).ToArray());
                used += (int)length;
                used += unread[used..].StartsWith("\r\n"u8) ? 2 : throw Malformed();
                break;
            case '*' when line.SequenceEqual("0"u8):
                reply = new(Array.Empty<RuvioReply>());
                break;
            case '*' when Number(line) is > 0 and var count && _openArrays.Count < MaxDepth:
                _openArrays.Push((new((int)Math.Min(count, MaxPresizedItems)), count));
                break;
            default:
                throw Malformed();
        }
        _start += used;
        _replyBytes += used;
        return true;
    }

    private static long Number(ReadOnlySpan<byte> digits) =>
        long.TryParse(digits, NumberStyles.AllowLeadingSign, CultureInfo.InvariantCulture, out var number) ? number : throw Malformed();

    private static RuvioProtocolException Malformed() => new("The server sent something that is not RESP2.");
}
