// Runs every public static method of the classes named *Tests. One that takes a number of shards runs with 1 and with 4.
// Arguments: the server's program, the directory of the test certificates, and optionally a part of the names to run.
using System.Reflection;
using Ruvio.Client.Tests;

(Server.Program, Server.Certificates) = (Path.GetFullPath(args[0]), Path.GetFullPath(args[1]));
var (passed, failed) = (0, 0);
var tests = typeof(Server).Assembly.GetTypes()
    .Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
    .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
    .Where(test => test.Name.Contains(args.ElementAtOrDefault(2) ?? "", StringComparison.Ordinal));
foreach (var test in tests)
{
    object[][] cases = test.GetParameters().Length == 0 ? [[]] : [[1], [4]];
    foreach (var arguments in cases)
    {
        var name = $"{test.DeclaringType?.Name}.{test.Name}({string.Join(", ", arguments)})";
        try
        {
            await (test.Invoke(null, arguments) as Task ?? Task.CompletedTask).WaitAsync(TimeSpan.FromSeconds(30));
            Console.WriteLine($"ok      {name}");
            passed++;
        }
        catch (Exception error)
        {
            Console.WriteLine($"FAILED  {name}\n{error}");
            failed++;
        }
        await Server.StopAllAsync();
    }
}
Console.WriteLine($"{passed} passed, {failed} failed");
return failed == 0 && passed > 0 ? 0 : 1;
