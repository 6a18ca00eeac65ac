using System.Collections;
using System.Runtime.CompilerServices;

namespace Ruvio.Client.Tests;

/// <summary>The assertions.</summary>
internal static class Check
{
    public static void That(bool condition, [CallerArgumentExpression(nameof(condition))] string text = "")
    {
        if (!condition)
        {
            throw new InvalidOperationException($"Not true: {text}");
        }
    }

    /// <summary>Compares as text, with a collection's items joined by spaces and null as "null".</summary>
    public static void Shows(object expected, object? actual) => That(Show(expected) == Show(actual), $"{Show(expected)} == {Show(actual)}");

    public static async Task<T> Throws<T>(Func<Task> action)
        where T : Exception
    {
        try
        {
            await action();
        }
        catch (T error)
        {
            return error;
        }
        throw new InvalidOperationException($"No {typeof(T).Name} was thrown.");
    }

    public static async Task Eventually(Func<Task<bool>> condition, [CallerArgumentExpression(nameof(condition))] string text = "")
    {
        var deadline = Environment.TickCount64 + 15_000;
        while (!await condition())
        {
            That(Environment.TickCount64 < deadline, text);
            await Task.Delay(5);
        }
    }

    public static Task Eventually(Func<bool> condition, [CallerArgumentExpression(nameof(condition))] string text = "") =>
        Eventually(() => Task.FromResult(condition()), text);

    private static string Show(object? value) => value switch
    {
        null => "null",
        IEnumerable items and not string => string.Join(' ', items.Cast<object?>().Select(Show)),
        _ => FormattableString.Invariant($"{value}"),
    };
}
