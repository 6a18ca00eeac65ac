using System.Buffers;
using System.Net;
using System.Net.Security;
using System.Net.Sockets;
using System.Security.Authentication;
using System.Security.Cryptography.X509Certificates;

namespace Ruvio.Client;

/// <summary>Everything needed to open a socket, and to open it again in the same state.</summary>
internal sealed record Target(RuvioClientOptions Options, DnsEndPoint Address, int Database, CancellationToken Closing)
{
    public override string ToString() => $"{Address.Host}:{Address.Port}";
}

/// <summary>A socket that has logged in and selected its database, for one reader and one writer.</summary>
internal sealed class Wire(Stream stream, int maxReplyBytes) : IDisposable
{
    private const int KeepAliveSeconds = 15;
    private const int KeepAliveProbes = 3;

    private readonly ReplyParser _parser = new(maxReplyBytes);
    private long _heardAt;

    /// <summary>When bytes last came, by <see cref="Environment.TickCount64"/>.</summary>
    public long HeardAt => Volatile.Read(ref _heardAt);

    public static async Task<Wire> OpenAsync(Target target, CancellationToken cancellation)
    {
        using var deadline = CancellationTokenSource.CreateLinkedTokenSource(cancellation);
        deadline.CancelAfter(target.Options.ConnectTimeout);
        var socket = new Socket(SocketType.Stream, ProtocolType.Tcp) { NoDelay = true };
        try
        {
            KeepAlive(socket);
            await socket.ConnectAsync(target.Address, deadline.Token).ConfigureAwait(false);
            Stream stream = new NetworkStream(socket, ownsSocket: true);
            if (target.Options.UsesTls)
            {
                var tls = new SslStream(stream);
                await tls.AuthenticateAsClientAsync(TlsOptions(target.Options), deadline.Token).ConfigureAwait(false);
                stream = tls;
            }
            var wire = new Wire(stream, target.Options.MaxReplyBytes);
            foreach (var command in Greeting(target))
            {
                (await wire.CallAsync(command, deadline.Token).ConfigureAwait(false)).OrThrow();
            }
            return wire;
        }
        catch (Exception error)
        {
            socket.Dispose();
            cancellation.ThrowIfCancellationRequested();
            if (error is OperationCanceledException)
            {
                throw new RuvioTimeoutException($"Connecting to {target} took over {target.Options.ConnectTimeout}.");
            }
            if (error is SocketException or IOException or AuthenticationException)
            {
                throw new RuvioConnectionException($"Cannot connect to {target}: {error.Message}", error);
            }
            throw;
        }
    }

    public async Task<RuvioReply> CallAsync(RuvioCommand command, CancellationToken cancellation)
    {
        var bytes = new ArrayBufferWriter<byte>();
        CommandWriter.Write(bytes, command);
        await stream.WriteAsync(bytes.WrittenMemory, cancellation).ConfigureAwait(false);
        return await ReadAsync(cancellation).ConfigureAwait(false);
    }

    public ValueTask WriteAsync(ReadOnlyMemory<byte> bytes) => stream.WriteAsync(bytes);

    public async ValueTask<RuvioReply> ReadAsync(CancellationToken cancellation)
    {
        RuvioReply? reply;
        while ((reply = _parser.Next()) is null)
        {
            var count = await stream.ReadAsync(_parser.Room(), cancellation).ConfigureAwait(false);
            _parser.Advance(count > 0 ? count : throw new EndOfStreamException("The server closed the connection."));
            Volatile.Write(ref _heardAt, Environment.TickCount64);
        }
        return reply;
    }

    public void Dispose() => stream.Dispose();

    /// <summary>Subscribers and blocked commands send nothing, so only probes can find that the peer has vanished.</summary>
    private static void KeepAlive(Socket socket)
    {
        socket.SetSocketOption(SocketOptionLevel.Socket, SocketOptionName.KeepAlive, true);
        socket.SetSocketOption(SocketOptionLevel.Tcp, SocketOptionName.TcpKeepAliveTime, KeepAliveSeconds);
        socket.SetSocketOption(SocketOptionLevel.Tcp, SocketOptionName.TcpKeepAliveInterval, KeepAliveSeconds);
        socket.SetSocketOption(SocketOptionLevel.Tcp, SocketOptionName.TcpKeepAliveRetryCount, KeepAliveProbes);
    }

    private static SslClientAuthenticationOptions TlsOptions(RuvioClientOptions options)
    {
        var tls = new SslClientAuthenticationOptions { TargetHost = options.TlsServerName ?? options.Host };
        if (options.TlsIssuers is { } issuers)
        {
            tls.CertificateChainPolicy = new() { TrustMode = X509ChainTrustMode.CustomRootTrust, RevocationMode = X509RevocationMode.NoCheck };
            tls.CertificateChainPolicy.CustomTrustStore.AddRange(issuers);
        }
        if (options.TlsClientCertificate is { } certificate)
        {
            tls.ClientCertificateContext = SslStreamCertificateContext.Create(certificate, null, offline: true);
        }
        return tls;
    }

    private static IEnumerable<RuvioCommand> Greeting(Target target)
    {
        var options = target.Options;
        if (options.User is not null || options.Password is not null)
        {
            yield return new("AUTH", options.User ?? "default", options.Password ?? "");
        }
        if (target.Database != 0)
        {
            yield return new("SELECT", target.Database);
        }
        if (options.ClientName is { } name)
        {
            yield return new("CLIENT", "SETNAME", name);
        }
    }
}
