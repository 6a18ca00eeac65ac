// Prints how many commands a second some tasks complete on one shared client, each awaiting a SET and a GET in turn.
// Arguments: the server's address, the number of tasks, and the seconds to measure.
using System.Diagnostics;
using System.Globalization;
using Ruvio.Client;

var tasks = int.Parse(args[1], CultureInfo.InvariantCulture);
var duration = TimeSpan.FromSeconds(double.Parse(args[2], CultureInfo.InvariantCulture));
RuvioValue value = new byte[64];
await using var connection = await RuvioConnection.ConnectAsync(args[0]);

await MeasureAsync(duration / 2);
Console.WriteLine((await MeasureAsync(duration)).ToString(CultureInfo.InvariantCulture));

async Task<double> MeasureAsync(TimeSpan length)
{
    var clock = Stopwatch.StartNew();
    var counts = await Task.WhenAll(Enumerable.Range(0, tasks).Select(async task =>
    {
        RuvioValue key = $"key:{task}";
        var commands = 0L;
        for (; clock.Elapsed < length; commands += 2)
        {
            await connection.Default.SetAsync(key, value);
            if (await connection.Default.GetAsync(key) != value)
            {
                throw new InvalidDataException($"{key} does not hold what was set.");
            }
        }
        return commands;
    }));
    return counts.Sum() / clock.Elapsed.TotalSeconds;
}
