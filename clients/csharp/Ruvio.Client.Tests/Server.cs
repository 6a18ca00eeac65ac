using System.Diagnostics;
using System.Globalization;
using System.Net.NetworkInformation;
using System.Text.RegularExpressions;

namespace Ruvio.Client.Tests;

/// <summary>A real server on free ports and in its own directory, with a connection. The runner stops both after each test.</summary>
internal sealed class Server
{
    private const int FirstPort = 23100;
    private static readonly List<Server> Running = [];

    private readonly DirectoryInfo _directory = Directory.CreateTempSubdirectory("ruvio-csharp-");
    private readonly string[] _arguments;
    private Process? _process;
    private RuvioConnection? _connection;

    private Server(int shards, string flags)
    {
        var taken = IPGlobalProperties.GetIPGlobalProperties().GetActiveTcpListeners().Select(listener => listener.Port).ToHashSet();
        Port = Enumerable.Range(FirstPort, 90).Shuffle().First(port => !Enumerable.Range(port, shards).Any(taken.Contains));
        _arguments =
        [
            "--config", "ruvio.toml", "--address", Address, "--shards", $"{shards}", "--cpu-set", "none",
            .. flags.Split(' ', StringSplitOptions.RemoveEmptyEntries).Select(flag => flag.StartsWith('@') ? Path.Join(Certificates, flag[1..]) : flag),
        ];
    }

    public static string Program { get; set; } = "";

    public static string Certificates { get; set; } = "";

    public int Port { get; }

    public string Address => $"127.0.0.1:{Port}";

    public RuvioConnection Connection => _connection ?? throw new InvalidOperationException("Not connected.");

    public IRuvioClient Db => Connection.Default;

    /// <summary>In the flags, @NAME is a file of the certificates. The options are the query of the connection's URL.</summary>
    public static async Task<Server> StartAsync(int shards, string flags = "", string options = "")
    {
        var server = new Server(shards, flags);
        Running.Add(server);
        await server.LaunchAsync();
        server._connection = await RuvioConnection.ConnectAsync($"ruvio://{server.Address}?{options}");
        return server;
    }

    public static async Task StopAllAsync()
    {
        foreach (var server in Running)
        {
            server._connection?.Dispose();
            await server.StopAsync();
            server._directory.Delete(recursive: true);
        }
        Running.Clear();
    }

    public static async Task SignalAsync(string signal, long process)
    {
        using var kill = Process.Start("sh", ["-c", $"kill -{signal} {process}"]);
        await kill.WaitForExitAsync();
    }

    public async Task LaunchAsync()
    {
        _process = Process.Start(new ProcessStartInfo(Program, _arguments) { WorkingDirectory = _directory.FullName, RedirectStandardError = true })!;
        var log = "";
        while (!log.Contains("ready to accept", StringComparison.Ordinal))
        {
            log += await _process.StandardError.ReadLineAsync() ?? throw new InvalidOperationException($"The server did not start: {log}");
        }
        _ = _process.StandardError.ReadToEndAsync();
    }

    public async Task StopAsync()
    {
        using var process = _process;
        _process = null;
        if (process is { HasExited: false })
        {
            await SignalAsync("TERM", process.Id);
            await process.WaitForExitAsync();
        }
    }

    /// <summary>The number that follows a label in INFO.</summary>
    public async Task<long> FigureAsync(string label) =>
        long.Parse(Regex.Match(await Db.InfoAsync("all"), $@"\n{label}(\d+)").Groups[1].Value, CultureInfo.InvariantCulture);

    public Task<long> WorkerAsync(int shard) => FigureAsync($"shard{shard}:pid=");

    public Task BlockedAsync(int clients) => Check.Eventually(async () => await FigureAsync("blocked_clients:") == clients);

    public async Task AssertNoForwardingAsync() => Check.Shows(0, await FigureAsync("forwarded_commands:"));

    public async Task KillWorkersAsync()
    {
        foreach (var worker in await Task.WhenAll(Enumerable.Range(0, Connection.ShardCount).Select(WorkerAsync)))
        {
            await SignalAsync("KILL", worker);
        }
    }
}
