using System.Globalization;
using System.Text;

namespace Ruvio.Client;

/// <summary>A key, value or argument: any bytes. Text is UTF-8, and numbers are written in decimal.</summary>
/// <param name="Bytes">The bytes, which are not copied.</param>
public readonly record struct RuvioValue(ReadOnlyMemory<byte> Bytes)
{
    /// <summary>Encodes text.</summary>
    public static implicit operator RuvioValue(string text) => new(Encoding.UTF8.GetBytes(text));

    /// <summary>Wraps bytes.</summary>
    public static implicit operator RuvioValue(byte[] bytes) => new(bytes ?? throw new ArgumentNullException(nameof(bytes)));

    /// <summary>Writes an integer.</summary>
    public static implicit operator RuvioValue(long number) => number.ToString(CultureInfo.InvariantCulture);

    /// <summary>Writes an integer.</summary>
    public static implicit operator RuvioValue(int number) => number.ToString(CultureInfo.InvariantCulture);

    /// <summary>Writes an integer.</summary>
    public static implicit operator RuvioValue(uint number) => number.ToString(CultureInfo.InvariantCulture);

    /// <summary>Writes an integer, which as a double would lose digits.</summary>
    public static implicit operator RuvioValue(ulong number) => number.ToString(CultureInfo.InvariantCulture);

    /// <summary>Writes a number so that it reads back exactly.</summary>
    public static implicit operator RuvioValue(double number) => number switch
    {
        double.PositiveInfinity => "+inf",
        double.NegativeInfinity => "-inf",
        _ => number.ToString(CultureInfo.InvariantCulture),
    };

    /// <summary>Compares the bytes.</summary>
    public bool Equals(RuvioValue other) => Bytes.Span.SequenceEqual(other.Bytes.Span);

    /// <inheritdoc/>
    public override int GetHashCode()
    {
        var hash = new HashCode();
        hash.AddBytes(Bytes.Span);
        return hash.ToHashCode();
    }

    /// <summary>Decodes the bytes as UTF-8, replacing any that are not.</summary>
    public override string ToString() => Encoding.UTF8.GetString(Bytes.Span);

    internal bool Is(string word) => Ascii.EqualsIgnoreCase(Bytes.Span, word);
}
