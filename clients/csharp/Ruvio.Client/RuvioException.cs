namespace Ruvio.Client;

/// <summary>The base of every failure of the server or the network.</summary>
public abstract class RuvioException(string message, Exception? cause = null) : Exception(message, cause);

/// <summary>The server answered with an error.</summary>
public class RuvioServerException(string message) : RuvioException(message)
{
    /// <summary>The error's first word, such as WRONGTYPE or CROSSSLOT.</summary>
    public string Code { get; } = message.Split(' ', 2)[0];

    internal static RuvioException From(string message) => message.Split(' ', 2)[0] switch
    {
        "NOAUTH" or "WRONGPASS" => new RuvioAuthenticationException(message),
        "ERR" or "MISCONF" when message.EndsWith("the outcome of the command is unknown", StringComparison.Ordinal) =>
            new RuvioOutcomeUnknownException(message),
        _ => new RuvioServerException(message),
    };
}

/// <summary>The server wants a login, or refused the one given.</summary>
public sealed class RuvioAuthenticationException(string message) : RuvioServerException(message);

/// <summary>A socket failed. The command was not sent or only reads, so it is safe to repeat.</summary>
public class RuvioConnectionException(string message, Exception? cause = null) : RuvioException(message, cause);

/// <summary>The server was silent for too long. The command was not sent or only reads.</summary>
public sealed class RuvioTimeoutException(string message) : RuvioConnectionException(message);

/// <summary>A write was sent and no reply came. It may have run, and the client never repeats it.</summary>
public sealed class RuvioOutcomeUnknownException(string message, Exception? cause = null) : RuvioException(message, cause);

/// <summary>A reply is malformed, or not of the type that was asked for.</summary>
public sealed class RuvioProtocolException(string message) : RuvioException(message);

/// <summary>The server's log does not continue from a change stream's cursor.</summary>
public sealed class RuvioResyncException(string message) : RuvioException(message);
