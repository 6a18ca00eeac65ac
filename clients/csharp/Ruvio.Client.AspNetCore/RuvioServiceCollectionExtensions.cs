using Microsoft.Extensions.Configuration;
using Microsoft.Extensions.DependencyInjection.Extensions;
using Microsoft.Extensions.Hosting;
using Ruvio.Client;

namespace Microsoft.Extensions.DependencyInjection;

/// <summary>
/// Registers a <see cref="RuvioConnection"/> and its default <see cref="IRuvioClient"/> as singletons.
/// The host connects as it starts, fails to start if it cannot, and closes the connection when it is disposed.
/// </summary>
public static class RuvioServiceCollectionExtensions
{
    /// <summary>Registers the server that the configuration has under <c>ConnectionStrings:Ruvio</c>.</summary>
    public static IServiceCollection AddRuvio(this IServiceCollection services) =>
        Add(services, provider => RuvioClientOptions.Parse(
            provider.GetRequiredService<IConfiguration>().GetConnectionString("Ruvio")
            ?? throw new InvalidOperationException("The configuration has no ConnectionStrings:Ruvio.")));

    /// <summary>Registers the server that a connection string names.</summary>
    public static IServiceCollection AddRuvio(this IServiceCollection services, string connectionString) =>
        Add(services, _ => RuvioClientOptions.Parse(connectionString));

    /// <summary>Registers the server that the options name.</summary>
    public static IServiceCollection AddRuvio(this IServiceCollection services, RuvioClientOptions options) => Add(services, _ => options);

    private static IServiceCollection Add(IServiceCollection services, Func<IServiceProvider, RuvioClientOptions> options)
    {
        // Factories cannot await. This one blocks once, during start-up, and the client needs no synchronization context.
        services.TryAddSingleton(provider => RuvioConnection.ConnectAsync(options(provider)).GetAwaiter().GetResult());
        services.TryAddSingleton(provider => provider.GetRequiredService<RuvioConnection>().Default);
        return services.AddHostedService<ConnectAtStart>();
    }

    private sealed class ConnectAtStart(IServiceProvider provider) : IHostedService
    {
        public Task StartAsync(CancellationToken cancellationToken) =>
            Task.Run(provider.GetRequiredService<RuvioConnection>, cancellationToken);

        public Task StopAsync(CancellationToken cancellationToken) => Task.CompletedTask;
    }
}
