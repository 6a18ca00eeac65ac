using System.Net;
using System.Net.Sockets;
using System.Text;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Logging;
using static Ruvio.Client.Tests.Check;

namespace Ruvio.Client.Tests;

/// <summary>Opening connections: options, databases, logins, TLS and dependency injection.</summary>
internal static class ConnectionTests
{
    public static async Task OneClientForEachDatabase()
    {
        var server = await Server.StartAsync(1);
        await using var connection = await RuvioConnection.ConnectAsync(
            new RuvioClientOptions { Host = "127.0.0.1", Port = server.Port });

        IRuvioClient cache = await connection.GetDatabaseAsync(0);
        IRuvioClient sessions = await connection.GetDatabaseAsync(1);

        await sessions.SetAsync("k", "v");
        That(!await cache.ExistsAsync("k") && await sessions.ExistsAsync("k"));
        That(ReferenceEquals(sessions, await connection.GetDatabaseAsync(1)));
        await Throws<RuvioServerException>(() => connection.GetDatabaseAsync(16));
        var waiting = cache.ListWaitLeftAsync(["queue"], TimeSpan.Zero);
        await server.BlockedAsync(1);
        await connection.DisposeAsync();
        await Throws<RuvioOutcomeUnknownException>(() => waiting);
        await Throws<ObjectDisposedException>(() => cache.PingAsync());
    }

    public static async Task ShardsHaveOnlyDatabaseZero()
    {
        var server = await Server.StartAsync(4);
        await Throws<ArgumentOutOfRangeException>(() => server.Connection.GetDatabaseAsync(1));
        await Throws<ArgumentOutOfRangeException>(() => RuvioConnection.ConnectAsync($"{server.Address}/1"));
        Shows("CROSSSLOT", (await Throws<RuvioServerException>(() => server.Db.GetManyAsync(["a", "b"]))).Code);
        await using var other = await RuvioConnection.ConnectAsync($"127.0.0.1:{server.Port + 2}");
        Shows(4, other.ShardCount);
    }

    public static async Task ConnectionStrings()
    {
        foreach (var text in (string[])["ruvios://ada:p%40%3B@[::1]:7/2?commandTimeout=50", "Host=::1;Port=7;Database=2;User=ada;Password='p@;';Tls=true;CommandTimeout=50"])
        {
            var options = RuvioClientOptions.Parse(text);
            That(options is { Host: "::1", Port: 7, Database: 2, User: "ada", Password: "p@;", Tls: true, CommandTimeout.TotalMilliseconds: 50 });
        }
        That(RuvioClientOptions.Parse("cache") is { Host: "cache", Port: 6379, Tls: false, Password: null });
        foreach (var text in (string[])["", "http://h", "h:99999", "h/x", "Host=h;Colour=red", "Port=0", "CommandTimeout=0", "MaxReplyBytes=1"])
        {
            await Throws<FormatException>(() => Task.FromResult(RuvioClientOptions.Parse(text)));
        }
    }

    public static async Task AMistypedStringDoesNotShowThePassword()
    {
        foreach (var text in (string[])["ruvio://u:1/secret@h", "ruvio://u:1?secret@h", "Password=a;secret=b", "Port=1 Password=secret", "Tls=true Password=secret"])
        {
            var error = await Throws<FormatException>(() => Task.FromResult(RuvioClientOptions.Parse(text)));
            That(!error.ToString().Contains("secret", StringComparison.Ordinal));
        }
    }

    public static async Task OnlyTheGivenHostIsDialled()
    {
        var server = await Server.StartAsync(4, "--advertised-host elsewhere.invalid");
        Shows("1 1 1 1", await Task.WhenAll("abcd".Select(key => server.Db.IncrementAsync($"{key}"))));
        await server.AssertNoForwardingAsync();
    }

    public static async Task AReplyOverTheLimitSpoilsNoOther()
    {
        var db = (await Server.StartAsync(1, options: "maxReplyBytes=1048576")).Db;
        await db.ExecuteAsync("SETRANGE", "long", 3_000_000, "x");
        var nested = "local text = string.rep('x', 400000) return {text, {text, {text, 1}, text}, 2}";
        var (text, items, length) = (db.GetAsync("long"), db.ExecuteAsync("EVAL", nested, 0), db.ExecuteAsync("STRLEN", "long"));
        Shows("TOOLARGE", (await Throws<RuvioServerException>(() => text)).Code);
        Shows("TOOLARGE", (await Throws<RuvioServerException>(() => items)).Code);
        Shows(3_000_001, (await length).AsInt64());
    }

    public static async Task Logins(int shards)
    {
        var server = await Server.StartAsync(shards, "--requirepass secret", "password=secret");
        await Throws<RuvioAuthenticationException>(() => RuvioConnection.ConnectAsync(server.Address));
        await Throws<RuvioAuthenticationException>(() => RuvioConnection.ConnectAsync($":wrong@{server.Address}"));
        await server.Db.ExecuteAsync("ACL", "SETUSER", "ada", "on", ">pw", "~*", "+get", shards > 1 ? "+cluster|slots" : "+ping");
        await using var ada = await RuvioConnection.ConnectAsync($"ada:pw@{server.Address}");
        Shows("null", await ada.Default.GetAsync("a"));
        Shows("NOPERM", (await Throws<RuvioServerException>(() => ada.Default.SetAsync("a", 1))).Code);
        await server.AssertNoForwardingAsync();
    }

    public static async Task Tls(int shards)
    {
        var files = Uri.EscapeDataString(Server.Certificates);
        var identity = $"tlsCert={files}/client.crt&tlsKey={files}/client.key";
        var trust = $"tlsCa={files}/ca.crt";
        var server = await Server.StartAsync(
            shards, "--tls-cert @server.crt --tls-key @server.key --tls-client-ca @ca.crt --tls-client-auth true", $"{trust}&{identity}");
        Shows("1 1 1 1", await Task.WhenAll("abcd".Select(key => server.Db.IncrementAsync($"{key}"))));
        await server.AssertNoForwardingAsync();
        foreach (var options in (string[])[identity, trust, $"{trust}&{identity}&tlsServerName=other"])
        {
            await Throws<RuvioConnectionException>(() => RuvioConnection.ConnectAsync($"ruvios://{server.Address}?{options}"));
        }
    }

    public static async Task MalformedRepliesAreErrors()
    {
        using var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        foreach (var reply in (string[])["HTTP/1.1 400\r\n", "\r\n", "$-7\r\n", "$1\r\nabc", ":x\r\n", "*9999999999\r\n$9999999999\r\n", string.Concat(Enumerable.Repeat("*1\r\n", 2000))])
        {
            var connecting = RuvioConnection.ConnectAsync($"{listener.LocalEndpoint}");
            using var peer = await listener.AcceptSocketAsync();
            await peer.SendAsync(Encoding.ASCII.GetBytes(reply));
            peer.Shutdown(SocketShutdown.Send);
            await Throws<RuvioConnectionException>(() => connecting);
        }
    }

    public static async Task AspNetCoreRegistration()
    {
        var server = await Server.StartAsync(1);
        var builder = WebApplication.CreateSlimBuilder(["--urls=http://127.0.0.1:0", $"--ConnectionStrings:Ruvio={server.Address}/3"]);
        builder.Logging.ClearProviders();
        builder.Services.AddRuvio();
        await using var app = builder.Build();
        app.MapGet("/visit", (IRuvioClient client) => client.IncrementAsync("visits"));
        await app.StartAsync();

        using var http = new HttpClient(new SocketsHttpHandler { UseProxy = false });
        Shows(1, await http.GetStringAsync($"{app.Urls.Single()}/visit"));
        var db = app.Services.GetRequiredService<IRuvioClient>();
        That(ReferenceEquals(db, await app.Services.GetRequiredService<RuvioConnection>().GetDatabaseAsync(3)));
        await app.StopAsync();
        await app.DisposeAsync();
        await Throws<ObjectDisposedException>(() => db.PingAsync());
    }
}
