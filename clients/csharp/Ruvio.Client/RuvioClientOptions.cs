using System.Data.Common;
using System.Globalization;
using System.Security.Cryptography.X509Certificates;

namespace Ruvio.Client;

/// <summary>Where a server is and how to talk to it.</summary>
public sealed class RuvioClientOptions
{
    /// <summary>The client's own questions, such as COMMAND, need this much.</summary>
    private const int LeastReplyLimit = 1 << 20;

    /// <summary>The server's name or IP address.</summary>
    public string Host { get; set; } = "127.0.0.1";

    /// <summary>The port of any shard.</summary>
    public int Port { get; set; } = 6379;

    /// <summary>The database of <see cref="RuvioConnection.Default"/>.</summary>
    public int Database { get; set; }

    /// <summary>The ACL user, or null for the default one.</summary>
    public string? User { get; set; }

    /// <summary>The user's password.</summary>
    public string? Password { get; set; }

    /// <summary>The name that CLIENT LIST shows for every socket.</summary>
    public string? ClientName { get; set; }

    /// <summary>Whether to use TLS. Each of the other TLS options turns it on too.</summary>
    public bool Tls { get; set; }

    /// <summary>The name that the server's certificate must have, if not <see cref="Host"/>.</summary>
    public string? TlsServerName { get; set; }

    /// <summary>The issuers to trust in place of the system's.</summary>
    public X509Certificate2Collection? TlsIssuers { get; set; }

    /// <summary>The certificate, with its private key, to show to the server.</summary>
    public X509Certificate2? TlsClientCertificate { get; set; }

    /// <summary>The longest that opening a socket may take, with TLS and the login.</summary>
    public TimeSpan ConnectTimeout { get; set; } = TimeSpan.FromSeconds(10);

    /// <summary>The longest that the server may be silent while it owes a reply. Blocking commands are exempt.</summary>
    public TimeSpan CommandTimeout { get; set; } = TimeSpan.FromSeconds(30);

    /// <summary>The longest reply that is kept, 1 MiB at least. A longer one becomes a TOOLARGE error, though its command has run.</summary>
    public int MaxReplyBytes { get; set; } = 1 << 30;

    internal bool UsesTls => Tls || TlsServerName is not null || TlsIssuers is not null || TlsClientCertificate is not null;

    /// <summary>Reads <c>ruvio[s]://user:password@host:port/database?name=value</c>, <c>host:port</c> or <c>Host=h;Port=p</c>.</summary>
    /// <exception cref="FormatException">The string is malformed, or names an unknown option.</exception>
    public static RuvioClientOptions Parse(string connectionString)
    {
        ArgumentNullException.ThrowIfNull(connectionString);
        var options = new RuvioClientOptions();
        try
        {
            var hasScheme = connectionString.Contains("://", StringComparison.Ordinal);
            var pairs = connectionString.Split('=', 2) is [var name, _] && name.Trim().All(char.IsAsciiLetter)
                ? ReadPairs(connectionString)
                : ReadUrl(new Uri(hasScheme ? connectionString : $"ruvio://{connectionString}"));
            options.Apply(pairs.ToDictionary(pair => pair.Name.ToLowerInvariant(), pair => pair.Value));
            return options.CheckedCopy();
        }
        catch (Exception error) when (error is ArgumentException or UriFormatException)
        {
            throw Invalid(error is ArgumentOutOfRangeException range ? $"{range.ParamName} is out of range" : "it is malformed, or repeats an option");
        }
    }

    internal RuvioClientOptions CheckedCopy()
    {
        ArgumentException.ThrowIfNullOrWhiteSpace(Host);
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(Port);
        ArgumentOutOfRangeException.ThrowIfGreaterThan(Port, ushort.MaxValue);
        ArgumentOutOfRangeException.ThrowIfNegative(Database);
        ArgumentOutOfRangeException.ThrowIfLessThan(MaxReplyBytes, LeastReplyLimit);
        CheckTimeout(ConnectTimeout, nameof(ConnectTimeout));
        CheckTimeout(CommandTimeout, nameof(CommandTimeout));
        return (RuvioClientOptions)MemberwiseClone();
    }

    /// <summary>Quotes nothing and keeps no cause, since any part of a mistyped string may be the password.</summary>
    private static FormatException Invalid(string why) => new($"The connection string is not valid: {why}.");

    private static void CheckTimeout(TimeSpan timeout, string name)
    {
        if (timeout != Timeout.InfiniteTimeSpan && timeout.TotalMilliseconds is < 1 or > int.MaxValue)
        {
            throw new ArgumentOutOfRangeException(name, timeout, "A timeout is infinite, or from 1 ms to 24 days.");
        }
    }

    private static IEnumerable<(string Name, string Value)> ReadPairs(string text)
    {
        var pairs = new DbConnectionStringBuilder { ConnectionString = text };
        return pairs.Keys.Cast<string>().Select(name => (name, (string)pairs[name]));
    }

    private static IEnumerable<(string Name, string Value)> ReadUrl(Uri url)
    {
        if (url.Scheme is not ("ruvio" or "ruvios" or "redis" or "rediss"))
        {
            throw Invalid("the scheme must be ruvio, ruvios, redis or rediss");
        }
        if (url.IdnHost.Length == 0)
        {
            throw Invalid("it names no host");
        }
        var login = url.UserInfo.Split(':', 2);
        (string Name, string Value)[] parts =
        [
            ("host", url.IdnHost),
            ("port", url.Port < 0 ? "" : url.Port.ToString(CultureInfo.InvariantCulture)),
            ("tls", url.Scheme is "ruvios" or "rediss" ? "true" : ""),
            ("user", login[0]),
            ("password", login.Length == 2 ? login[1] : ""),
            ("database", url.AbsolutePath.TrimStart('/')),
        ];
        var query = url.Query.TrimStart('?').Split('&', StringSplitOptions.RemoveEmptyEntries)
            .Select(pair => pair.Split('=', 2))
            .Select(pair => (Name: pair[0], Value: pair.Length == 2 ? pair[1] : ""));
        return parts.Where(part => part.Value.Length > 0).Concat(query)
            .Select(part => (part.Name, Uri.UnescapeDataString(part.Value)));
    }

    private void Apply(Dictionary<string, string> given)
    {
        string? Text(string name) => given.Remove(name, out var value) ? value : null;
        int? Number(string name) => Text(name) is not { } text ? null
            : int.TryParse(text, CultureInfo.InvariantCulture, out var number) ? number
            : throw Invalid($"{name} is not a number in range");
        TimeSpan? Time(string name) => Number(name) is { } count ? TimeSpan.FromMilliseconds(count) : null;

        Host = Text("host") ?? Host;
        Port = Number("port") ?? Port;
        Database = Number("database") ?? Database;
        User = Text("user");
        Password = Text("password");
        ClientName = Text("clientname");
        ConnectTimeout = Time("connecttimeout") ?? ConnectTimeout;
        CommandTimeout = Time("commandtimeout") ?? CommandTimeout;
        MaxReplyBytes = Number("maxreplybytes") ?? MaxReplyBytes;
        Tls = bool.TryParse(Text("tls") ?? "false", out var tls) ? tls : throw Invalid("tls is neither true nor false");
        TlsServerName = Text("tlsservername");
        if (Text("tlsca") is { } issuers)
        {
            TlsIssuers = [];
            TlsIssuers.ImportFromPemFile(issuers);
        }
        if (Text("tlscert") is { } certificate)
        {
            TlsClientCertificate = X509Certificate2.CreateFromPemFile(certificate, Text("tlskey"));
        }
        if (given.Count > 0)
        {
            throw Invalid("an option is unknown");
        }
    }
}
