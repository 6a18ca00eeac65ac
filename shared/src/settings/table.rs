//! Declares every setting. To add one, add its entry here.
//!
//! ```text
//! /// What the setting does, for --help, the sample file and the manual.
//! key: Type = default, Syntax(least, most),
//!     "VARIABLE" or "OLDER_VARIABLE", "flag-and-config-get-name";
//! ```

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use super::cpu_set::Cores;
use super::declare::declare_settings;
use super::event_classes::Letters;
use super::hot_keys::Globs;
use super::replication::{HostAndPort, Remote, Role};
use super::secret::{Hidden, Secret};
use super::syntax::{
    Address, AutoSwitch, Bytes, Choice, FilePath, HostName, Number, Optional, Ruled, Switch, Syntax,
};
use super::{CpuSet, EventClasses, EvictionPolicy, MAX_SHARDS, Mode, PortMode, Profile, Setting};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

/// The longest wait is a year, so that adding one to a clock reading cannot overflow.
const MILLISECONDS: Number<u64> = Number(1, 365 * 24 * 60 * 60 * 1000);
const COUNT: Number<usize> = Number(1, i32::MAX as usize);
const SIZE: Bytes = Bytes(1, 2 * GIB);
const BUDGET: Bytes = Bytes(0, MIB * GIB);
const LARGE_SIZE: Bytes = Bytes(1, KIB * GIB);

declare_settings! {
    /// Where shard 0 listens for clients.
    address: SocketAddr = (Ipv4Addr::LOCALHOST, 6379).into(), Address,
        "RUVIO_ADDR", "address";
    /// How many worker processes share the keys.
    shards: u16 = 1, Number(1, MAX_SHARDS),
        "RUVIO_SHARDS", "shards";
    /// With per-shard, each further shard listens on the next port. With single, which is
    /// deprecated, all shards share one port.
    port_mode: PortMode = PortMode::PerShard, Choice,
        "RUVIO_PORT_MODE", "port-mode";
    /// The host that CLUSTER replies tell clients to connect to.
    advertised_host: String = Ipv4Addr::LOCALHOST.to_string(), HostName,
        "RUVIO_ADVERTISE_HOST", "advertised-host";
    /// The port that CLUSTER replies give for shard 0, when it is not the one it listens on.
    advertised_port: Option<u16> = None, Optional(Number(1, u16::MAX)),
        "RUVIO_ADVERTISE_PORT", "advertised-port";
    /// The cores that shards are pinned to, one each. A list that is too short starts over.
    cpu_set: CpuSet = CpuSet::Auto, Cores,
        "RUVIO_CPUSET" or "RUVIO_CORE", "cpu-set";
    /// Globs of the string keys that every shard reads from shared memory, such as "lock:*".
    hot_keys: Vec<String> = Vec::new(), Globs,
        "RUVIO_HOT_KEYS", "hot-keys";
    /// Whether the keys that are asked for most, and the biggest strings, are noted for RUVIO HOTKEYS
    /// and RUVIO BIGKEYS.
    key_stats: bool = true, Switch,
        "RUVIO_KEY_STATS", "key-stats";
    /// How long a shutdown waits for the workers before it kills them.
    shutdown_grace_ms: u64 = 30_000, MILLISECONDS,
        "RUVIO_SHUTDOWN_GRACE_MS", "shutdown-grace-ms";
    /// Where shard 0's metrics are served over HTTP, such as 127.0.0.1:9121. Each further shard
    /// takes the next port. Unless it is set, they are not served.
    metrics_address: Option<SocketAddr> = None, Optional(Address),
        "RUVIO_METRICS_ADDR", "metrics-address";
    /// SLOWLOG and LATENCY record what takes this long. 0 logs every command, and a negative
    /// number none.
    slowlog_threshold_micros: i64 = 10_000, Number(i32::MIN as i64, i32::MAX as i64),
        "RUVIO_SLOWLOG_THRESHOLD_MICROS", "slowlog-threshold-micros";
    /// How many slow commands each shard keeps.
    slowlog_max_len: usize = 128, Number(0, 10_000),
        "RUVIO_SLOWLOG_MAX_LEN", "slowlog-max-len";
    /// Whether each command has a histogram of its times, for INFO latencystats and LATENCY
    /// HISTOGRAM.
    latency_histograms: bool = true, Switch,
        "RUVIO_LATENCY_HISTOGRAMS", "latency-histograms";
    /// Which keyspace events are published, in Redis's letters: KEA for the usual ones, Ex for
    /// expired keys alone.
    notify_keyspace_events: EventClasses = EventClasses::empty(), Letters,
        "RUVIO_NOTIFY_KEYSPACE_EVENTS", "notify-keyspace-events";

    [protocol] Protocol {
        /// The most arguments in one command.
        max_arguments: usize = 1 << 20, COUNT,
            "RUVIO_MAX_ARGUMENTS", "max-arguments";
        /// The longest key.
        max_key_bytes: usize = MIB, SIZE,
            "RUVIO_MAX_KEY_BYTES", "max-key-bytes";
        /// The longest value.
        max_value_bytes: usize = 16 * MIB, SIZE,
            "RUVIO_MAX_VALUE_BYTES", "max-value-bytes";
        /// The longest command, with all its arguments.
        max_command_bytes: usize = 64 * MIB, SIZE,
            "RUVIO_MAX_COMMAND_BYTES", "max-command-bytes";
        /// How many pipelined commands of one connection run before reading pauses for their
        /// replies.
        max_pipeline_commands: usize = 1024, COUNT,
            "RUVIO_MAX_PIPELINE_COMMANDS", "max-pipeline-commands";
        /// The most input that is held for one connection.
        max_connection_buffer_bytes: usize = 64 * MIB, SIZE,
            "RUVIO_MAX_CONNECTION_BUFFER_BYTES", "max-connection-buffer-bytes";
        /// How many logical databases SELECT offers. A server of several shards has only
        /// database 0.
        databases: usize = 16, Number(1, 256),
            "RUVIO_DATABASES", "databases";
    }

    [timeouts] Timeouts {
        /// How long a connection may do nothing before it is closed.
        idle_ms: u64 = 300_000, MILLISECONDS,
            "RUVIO_IDLE_TIMEOUT_MS", "idle-timeout-ms";
        /// How long a client may leave a command half sent.
        read_ms: u64 = 30_000, MILLISECONDS,
            "RUVIO_READ_TIMEOUT_MS", "read-timeout-ms";
        /// How long a client may leave its replies unread.
        write_ms: u64 = 30_000, MILLISECONDS,
            "RUVIO_WRITE_TIMEOUT_MS", "write-timeout-ms";
    }

    [connections] Connections {
        /// The most clients of the whole server.
        max_global: usize = 10_000, COUNT,
            "RUVIO_MAX_CONNECTIONS", "max-connections";
        /// The most clients from one IP address.
        max_per_ip: usize = 4096, COUNT,
            "RUVIO_MAX_CONNECTIONS_PER_IP", "max-connections-per-ip";
        /// The most clients that are signed in as one user. With 0, there is no such cap.
        max_per_user: usize = 0, Number(0, COUNT.1),
            "RUVIO_MAX_CONNECTIONS_PER_USER", "max-connections-per-user";
        /// A connection that sends more commands than this in a second is slowed down. With 0, none
        /// is.
        max_commands_per_second: u32 = 0, Number(0, 1_000_000_000),
            "RUVIO_MAX_COMMANDS_PER_SECOND", "max-commands-per-second";
    }

    [requests] Requests {
        /// How many commands of one connection may wait for a reply before reading pauses.
        max_queued_requests: usize = 1024, COUNT,
            "RUVIO_MAX_QUEUED_REQUESTS", "max-queued-requests";
        /// The most unsent replies that are held for one connection.
        max_output_buffer_bytes: usize = 64 * MIB, LARGE_SIZE,
            "RUVIO_MAX_OUTPUT_BUFFER_BYTES", "max-output-buffer-bytes";
    }

    [persistence] Persistence {
        /// What survives a crash: nothing with memory, the last checkpoint with snapshot, all but
        /// the last sync interval with everysec, and every acknowledged write with always.
        profile: Profile = Profile::Everysec, Choice,
            "RUVIO_DURABILITY", "durability";
        /// Where the log and the checkpoints are kept. It is created if it is missing, and a
        /// relative path starts at the working directory.
        data_dir: PathBuf = "./data".into(), FilePath,
            "RUVIO_DATA_DIR", "data-dir";
        /// The size of one file of the log, and so of the largest write or transaction.
        wal_segment_bytes: usize = 256 * MIB, Bytes(64 * KIB, 4 * GIB),
            "RUVIO_WAL_SEGMENT_BYTES", "wal-segment-bytes";
        /// How often everysec syncs the log, which is how much a power cut can take.
        sync_interval_ms: u64 = 1000, MILLISECONDS,
            "RUVIO_WAL_SYNC_INTERVAL_MS", "wal-sync-interval-ms";
        /// Whether always syncs on a helper thread while the shard goes on serving. With auto, it
        /// does on a server of one shard.
        sync_worker: Mode = Mode::Auto, AutoSwitch,
            "RUVIO_SYNC_WORKER" or "RUVIO_EXPERIMENTAL_SYNC_WORKER", "sync-worker";
        /// Whether the log is filled with zeros ahead of use, which makes a sync cheaper but
        /// writes each byte twice. With auto, it is under always.
        wal_prefill: Mode = Mode::Auto, AutoSwitch,
            "RUVIO_WAL_PREFILL", "wal-prefill";
        /// The largest checkpoint that one shard may write.
        snapshot_max_bytes: usize = 16 * GIB, LARGE_SIZE,
            "RUVIO_SNAPSHOT_MAX_BYTES", "snapshot-max-bytes";
        /// The most memory that a shard's running checkpoint holds for the old values of keys
        /// that change meanwhile.
        snapshot_journal_bytes: usize = 64 * MIB, LARGE_SIZE,
            "RUVIO_SNAPSHOT_JOURNAL_BYTES", "snapshot-journal-bytes";
        /// The time between a shard's scheduled checkpoints. With 0, none is scheduled.
        snapshot_interval_ms: u64 = 60_000, Number(0, MILLISECONDS.1),
            "RUVIO_SNAPSHOT_INTERVAL_MS", "snapshot-interval-ms";
        /// How many writes a scheduled checkpoint waits for. With 0, any write is enough.
        snapshot_min_mutations: u64 = 0, Number(0, i64::MAX as u64),
            "RUVIO_SNAPSHOT_MIN_MUTATIONS", "snapshot-min-mutations";
        /// How much of the log before a checkpoint is kept for the change stream, in whole segments.
        cdc_retain_bytes: usize = 0, BUDGET,
            "RUVIO_CDC_RETAIN_BYTES", "cdc-retain-bytes";
        /// The most log that a primary keeps for a connected replica that lags. With 0, there is no
        /// limit.
        replica_retain_max_bytes: usize = GIB, BUDGET,
            "RUVIO_REPLICA_RETAIN_MAX_BYTES", "replica-retain-max-bytes";
    }

    [replication] Replication {
        /// A primary feeds replicas. A replica follows a primary, and serves only reads.
        role: Role = Role::Off, Ruled(Choice, "replication role must be off, primary, or replica"),
            "RUVIO_REPLICATION_ROLE", "replication-role";
        /// Where shard 0 of a primary listens for replicas. Each further shard takes the next port.
        listen: Option<SocketAddr> = None,
            Ruled(Optional(Address), "replication.listen must be a numeric socket address"),
            "RUVIO_REPLICATION_LISTEN", "replication-listen";
        /// The `listen` address of a replica's primary. A name is looked up at each attempt.
        primary: Option<Remote> = None, Optional(HostAndPort),
            "RUVIO_REPLICATION_PRIMARY", "replication-primary";
    }

    [security] Security {
        /// The password of the user `default`. While it is empty, that user needs none.
        requirepass: Secret = Secret::default(), Hidden,
            "RUVIO_REQUIREPASS", "requirepass";
        /// What a primary and its replicas must both know. While it is empty, requirepass is used.
        replication_password: Secret = Secret::default(), Hidden,
            "RUVIO_REPLICATION_PASSWORD", "replication-password";
        /// The bearer token that a scrape must send. It is required unless metrics_address is loopback.
        metrics_token: Secret = Secret::default(), Hidden,
            "RUVIO_METRICS_TOKEN", "metrics-token";
        /// The file for ACL SAVE and ACL LOAD. If it exists at startup, it is the list of users.
        acl_file: Option<PathBuf> = None, Optional(FilePath),
            "RUVIO_ACL_FILE", "acl-file";
        /// Turns away clients that do not connect over loopback, while the user `default` needs no
        /// password.
        protected_mode: bool = true, Switch,
            "RUVIO_PROTECTED_MODE", "protected-mode";
        /// Lets the server start on a public address with protected mode off and no password.
        /// Only for a network that is already private.
        allow_unauthenticated_public: bool = false, Switch,
            "RUVIO_ALLOW_UNAUTHENTICATED", "allow-unauthenticated";
        /// A PEM file with the server's certificate, then its issuers. With it, every port speaks
        /// only TLS.
        tls_cert: Option<PathBuf> = None, Optional(FilePath),
            "RUVIO_TLS_CERT", "tls-cert";
        /// A PEM file with that certificate's private key.
        tls_key: Option<PathBuf> = None, Optional(FilePath),
            "RUVIO_TLS_KEY", "tls-key";
        /// A PEM file with the issuers that a client's certificate must chain to, if it shows one.
        tls_client_ca: Option<PathBuf> = None, Optional(FilePath),
            "RUVIO_TLS_CLIENT_CA", "tls-client-ca";
        /// Turns away TLS clients that show no certificate.
        tls_client_auth: bool = false, Switch,
            "RUVIO_TLS_CLIENT_AUTH", "tls-client-auth";
    }

    [memory] Memory {
        /// The most memory that one shard may hold. With 0, there is no such budget.
        max_shard_bytes: usize = 0, BUDGET,
            "RUVIO_MAX_SHARD_BYTES", "max-shard-bytes";
        /// The most memory that all shards may hold together. With 0, there is no such budget.
        max_process_bytes: usize = 0, BUDGET,
            "RUVIO_MAXMEMORY", "maxmemory";
        /// The part of a budget that writes may not fill. It never takes more than half.
        reserved_headroom_bytes: usize = 16 * MIB, BUDGET,
            "RUVIO_MEMORY_HEADROOM_BYTES", "memory-headroom-bytes";
        /// Which keys make way for a write that does not fit. With noeviction, it is refused.
        maxmemory_policy: EvictionPolicy = EvictionPolicy::Noeviction, Choice,
            "RUVIO_MAXMEMORY_POLICY", "maxmemory-policy";
        /// How many keys are looked at for each one that is evicted.
        maxmemory_samples: usize = 16, Number(1, 64),
            "RUVIO_MAXMEMORY_SAMPLES", "maxmemory-samples";
        /// The most expired keys that are removed ahead of one command.
        active_expire_keys: usize = 16, Number(1, 1024),
            "RUVIO_ACTIVE_EXPIRE_KEYS", "active-expire-keys";
        /// How many expired keys the background sweep removes between two looks at the clock.
        active_expire_maintenance_keys: usize = 16, Number(1, 1024),
            "RUVIO_ACTIVE_EXPIRE_MAINTENANCE_KEYS", "active-expire-maintenance-keys";
        /// A hash with more fields than this moves from a packed list into a table.
        hash_max_compact_entries: usize = 64, Number(0, 4096),
            "RUVIO_HASH_MAX_COMPACT_ENTRIES", "hash-max-compact-entries";
        /// So does a hash with a field or value longer than this.
        hash_max_compact_value_bytes: usize = 64, Number(0, 4096),
            "RUVIO_HASH_MAX_COMPACT_VALUE_BYTES", "hash-max-compact-value-bytes";
        /// A set of up to this many integers is a sorted array. 0 turns that encoding off.
        set_max_intset_entries: usize = 512, Number(0, 65536),
            "RUVIO_SET_MAX_INTSET_ENTRIES", "set-max-intset-entries";
        /// A list with more items than this moves from one packed buffer into a chain of nodes.
        list_max_compact_entries: usize = 128, Number(0, 4096),
            "RUVIO_LIST_MAX_COMPACT_ENTRIES", "list-max-compact-entries";
        /// So does a list with an item longer than this.
        list_max_compact_value_bytes: usize = 64, Number(0, 4096),
            "RUVIO_LIST_MAX_COMPACT_VALUE_BYTES", "list-max-compact-value-bytes";
    }

    [scripts] Scripts {
        /// The longest script or function library.
        max_bytes: usize = MIB, SIZE,
            "RUVIO_SCRIPT_MAX_BYTES", "script-max-bytes";
        /// How many scripts are cached. One more evicts a script that has not been used lately.
        max_cached: usize = 1024, COUNT,
            "RUVIO_SCRIPT_MAX_CACHED", "script-max-cached";
        /// The most commands that a script may call. One that passes this limit or either of the
        /// next two is stopped and undone.
        max_calls: u64 = 10_000_000, Number(1, i64::MAX as u64),
            "RUVIO_SCRIPT_MAX_CALLS", "script-max-calls";
        /// The most Lua instructions that a script may run.
        max_instructions: u64 = 1_000_000_000, Number(1, i64::MAX as u64),
            "RUVIO_SCRIPT_MAX_INSTRUCTIONS", "script-max-instructions";
        /// How long a script may run, up to an hour. Its shard serves nobody else meanwhile.
        max_time_ms: u64 = 5000, Number(1, i64::MAX as u64),
            "RUVIO_SCRIPT_MAX_TIME_MS", "script-max-time-ms";
    }
}
