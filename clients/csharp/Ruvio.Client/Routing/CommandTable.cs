using System.Collections.Frozen;
using System.Globalization;

namespace Ruvio.Client;

/// <summary>Where each command has its first key and whether it writes, as the server's COMMAND tells.</summary>
internal sealed class CommandTable
{
    /// <summary>The guess for a command that the table lacks, as all are for a user who may not run COMMAND.</summary>
    private static readonly Entry Unknown = new(ReadOnly: false, HasSubcommands: false, new(1, null, null));

    private static readonly FrozenSet<string> Harmless = Names("PING ECHO TIME INFO");
    private static readonly FrozenSet<string> AlwaysBlocking =
        Names("BLPOP BRPOP BLMPOP BLMOVE BRPOPLPUSH BZPOPMIN BZPOPMAX BZMPOP WAIT WAITAOF");
    private static readonly FrozenSet<string> Stateful = Names(
        "AUTH HELLO SELECT RESET QUIT MULTI EXEC DISCARD WATCH UNWATCH MONITOR SYNC PSYNC REPLCONF "
        + "SUBSCRIBE PSUBSCRIBE SSUBSCRIBE UNSUBSCRIBE PUNSUBSCRIBE SUNSUBSCRIBE");

    private readonly Dictionary<string, Entry> _entries = new(StringComparer.OrdinalIgnoreCase);

    public CommandTable(RuvioReply reply)
    {
        if (reply.Error is not RuvioServerException { Code: "NOPERM" })
        {
            Add(reply);
        }
    }

    public static FrozenSet<string> Names(string names) => names.Split(' ').ToFrozenSet(StringComparer.OrdinalIgnoreCase);

    public static void RefuseIfStateful(RuvioCommand command)
    {
        if (Stateful.Contains(command.Name) || (command.Words is [var first, ..]
            && ((command.Is("CLIENT") && first.Is("REPLY")) || (command.Is("CHANGES") && first.Is("SUBSCRIBE")))))
        {
            throw new ArgumentException(
                $"{command.Name} would change a socket that tasks share. Use the client's option or method for it.", nameof(command));
        }
    }

    public static bool Blocks(RuvioCommand command) =>
        AlwaysBlocking.Contains(command.Name)
        || ((command.Is("XREAD") || command.Is("XREADGROUP")) && command.Words.Take(StreamsAt(command)).Any(word => word.Is("BLOCK")));

    public Traits TraitsOf(RuvioCommand command) =>
        (Find(command).ReadOnly ? Traits.None : Traits.Writes) | (Blocks(command) ? Traits.Blocks : Traits.None);

    public RuvioValue? FirstKey(RuvioCommand command) => Find(command).Key?.Find(command.Words);

    /// <summary>Where the options of XREAD or XREADGROUP end. A group or consumer may be called "streams" too.</summary>
    private static int StreamsAt(RuvioCommand command)
    {
        var at = 0;
        while (at < command.Words.Length && !command.Words[at].Is("STREAMS"))
        {
            at += command.Words[at].Is("GROUP") ? 3 : 1;
        }
        return at;
    }

    private Entry Find(RuvioCommand command)
    {
        var entry = _entries.GetValueOrDefault(command.Name, Unknown);
        return entry.HasSubcommands && command.Words is [var first, ..]
            ? _entries.GetValueOrDefault($"{command.Name}|{first}", entry)
            : entry;
    }

    private void Add(RuvioReply commands)
    {
        foreach (var command in commands.AsArray())
        {
            var (name, flags, keySpecs, subcommands) = (command[0].ToString(), command[2], command[8], command[9]);
            var readOnly = Harmless.Contains(name) || flags.AsArray().Any(flag => flag.Is("readonly"));
            _entries[name] = new(readOnly, subcommands.AsArray().Count > 0, keySpecs.AsArray() is [var spec, ..] ? KeySpec.From(spec) : null);
            Add(subcommands);
        }
    }

    private sealed record Entry(bool ReadOnly, bool HasSubcommands, KeySpec? Key);

    /// <summary>Keys begin at a position or after a keyword, perhaps behind their count. The name is position 0.</summary>
    private sealed record KeySpec(int Start, string? Keyword, (int CountAt, int KeyAt)? Counted)
    {
        public static KeySpec? From(RuvioReply spec)
        {
            static int Number(RuvioReply part, string name) => (int)part.Field("spec").Field(name).AsInt64();
            var (begin, find) = (spec.Field("begin_search"), spec.Field("find_keys"));
            (int, int)? counted = find.Field("type").Is("keynum") ? (Number(find, "keynumidx"), Number(find, "firstkey")) : null;
            return begin.Field("type").ToString() switch
            {
                "index" => new(Number(begin, "index"), null, counted),
                "keyword" => new(Number(begin, "startfrom"), begin.Field("spec").Field("keyword").ToString(), counted),
                _ => null,
            };
        }

        public RuvioValue? Find(RuvioValue[] words)
        {
            var at = Math.Max(Start - 1, 0);
            if (Keyword is not null)
            {
                while (at < words.Length && !words[at].Is(Keyword))
                {
                    at++;
                }
                at++;
            }
            if (Counted is var (countAt, keyAt))
            {
                if (!long.TryParse(words.ElementAtOrDefault(at + countAt).Bytes.Span, CultureInfo.InvariantCulture, out var count) || count < 1)
                {
                    return default;
                }
                at += keyAt;
            }
            return (uint)at < words.Length ? words[at] : default(RuvioValue?);
        }
    }
}
