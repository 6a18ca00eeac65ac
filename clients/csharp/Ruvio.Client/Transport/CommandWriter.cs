using System.Buffers;
using System.Buffers.Text;
using System.Text;

namespace Ruvio.Client;

/// <summary>Encodes commands as arrays of bulk strings.</summary>
internal static class CommandWriter
{
    private const int MaxHeadBytes = 16;

    /// <summary>A size that the encoded command does not exceed.</summary>
    public static long MaxBytes(RuvioCommand command)
    {
        var bytes = (2L + command.Words.Length) * MaxHeadBytes + Encoding.UTF8.GetMaxByteCount(command.Name.Length);
        foreach (var word in command.Words)
        {
            bytes += word.Bytes.Length;
        }
        return bytes;
    }

    public static void Write(ArrayBufferWriter<byte> output, RuvioCommand command)
    {
        WriteHead(output, '*', 1 + command.Words.Length);
        WriteHead(output, '$', Encoding.UTF8.GetByteCount(command.Name));
        Encoding.UTF8.GetBytes(command.Name, output);
        output.Write("\r\n"u8);
        foreach (var word in command.Words)
        {
            WriteHead(output, '$', word.Bytes.Length);
            output.Write(word.Bytes.Span);
            output.Write("\r\n"u8);
        }
    }

    private static void WriteHead(ArrayBufferWriter<byte> output, char kind, int count)
    {
        var head = output.GetSpan(MaxHeadBytes);
        head[0] = (byte)kind;
        Utf8Formatter.TryFormat(count, head[1..], out var digits);
        "\r\n"u8.CopyTo(head[(1 + digits)..]);
        output.Advance(digits + 3);
    }
}
