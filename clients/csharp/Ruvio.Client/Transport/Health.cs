namespace Ruvio.Client;

/// <summary>Follows one socket through its reopenings, and announces each outage and its end once.</summary>
internal sealed class Health(Action<Exception> lost, Action restored)
{
    private readonly Lock _gate = new();
    private volatile State _state;

    private enum State
    {
        NeverUp,
        Up,
        Down,
    }

    public void Up()
    {
        if (_state == State.Up)
        {
            return;
        }
        lock (_gate)
        {
            if (_state == State.Down)
            {
                restored();
            }
            _state = State.Up;
        }
    }

    public void Down(Exception cause)
    {
        lock (_gate)
        {
            if (_state == State.Up)
            {
                _state = State.Down;
                lost(cause);
            }
        }
    }

    /// <summary>The pause before another try at reopening: from 25 ms, doubling to 1.6 s, with jitter.</summary>
    public static TimeSpan Backoff(int failures) =>
        TimeSpan.FromMilliseconds((25 << Math.Min(failures, 6)) * (0.75 + (Random.Shared.NextDouble() / 2)));
}
