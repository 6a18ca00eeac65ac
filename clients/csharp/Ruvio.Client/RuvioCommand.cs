namespace Ruvio.Client;

/// <summary>A command's name and arguments. A subcommand is the first argument.</summary>
public sealed class RuvioCommand(string name, params RuvioValue[] arguments)
{
    /// <summary>The name, in any case.</summary>
    public string Name { get; } = name ?? throw new ArgumentNullException(nameof(name));

    /// <summary>What follows the name.</summary>
    public IReadOnlyList<RuvioValue> Arguments => Words;

    internal RuvioValue[] Words { get; } = arguments ?? throw new ArgumentNullException(nameof(arguments));

    internal bool Is(string word) => Name.Equals(word, StringComparison.OrdinalIgnoreCase);
}
