//! Feeds files, variables and flags to the layers, and keeps the generated files in step.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::*;

/// Merges a file with overrides, each of which is `VARIABLE=text` or `--flag=text`.
fn merge(file: &str, overrides: &[&str]) -> Result<(Settings, Vec<String>), InvalidSettings> {
    let overrides = overrides.iter().map(|entry| entry.split_once('=').unwrap());
    let mut layers = Layers::default();
    layers.apply_file(Path::new("ruvio.toml"), file);
    layers.apply_variables(overrides.clone().map(|(name, text)| (name.into(), text.into())));
    for (name, text) in overrides.filter_map(|(name, text)| Some((name.strip_prefix("--")?, text)))
    {
        layers.apply_flag(name, text);
    }
    layers.finish()
}

fn settings(file: &str, overrides: &[&str]) -> Settings {
    merge(file, overrides).unwrap().0
}

#[track_caller]
fn assert_refused(file: &str, overrides: &[&str], expected: &str) {
    let message = merge(file, overrides).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[track_caller]
fn assert_warns(overrides: &[&str], expected: &str) {
    let warnings = merge("", overrides).unwrap().1.join("\n");
    assert!(warnings.contains(expected), "{warnings}");
}

#[test]
fn metrics_ports_keep_clear_of_the_others() {
    let primary = ["RUVIO_REPLICATION_ROLE=primary", "RUVIO_REPLICATION_LISTEN=127.0.0.1:7000"];
    let with = |address| [&primary[..], &["--shards=4", "RUVIO_HOT_KEYS=a*", address]].concat();
    let resp = "metrics port range overlaps the RESP listener range";
    let replication = "replication port range overlaps the metrics listener range";
    assert_refused("", &with("--metrics-address=127.0.0.1:6376"), resp);
    assert_refused("", &with("--metrics-address=127.0.0.1:6382"), resp);
    assert_refused("", &with("--metrics-address=127.0.0.1:6997"), replication);
    assert_refused("", &with("--metrics-address=127.0.0.1:7004"), replication);
    assert_refused("", &with("--metrics-address=127.0.0.1:65533"), "past 65535");
    assert!(merge("", &with("--metrics-address=127.0.0.1:6375")).is_ok());
    assert!(merge("", &with("--metrics-address=127.0.0.1:7005")).is_ok());
    assert_eq!(settings("metrics_address = ''", &[]).metrics_address, None);
}

#[test]
fn public_metrics_need_a_token_that_can_be_sent() {
    let public = "RUVIO_METRICS_ADDR=0.0.0.0:9121";
    assert_refused("", &[public], "set security.metrics_token (RUVIO_METRICS_TOKEN)");
    assert_refused("", &[public, "RUVIO_METRICS_TOKEN=sesame\n"], "cannot be sent");
    assert!(merge("", &[public, "RUVIO_METRICS_TOKEN=sesame"]).is_ok());
    assert_warns(&["RUVIO_METRICS_TOKEN=sesame"], "guards nothing");
}

#[test]
fn each_layer_overrides_the_one_before() {
    assert_eq!(settings("", &[]).shards, 1);
    assert_eq!(settings("shards = 2", &["RUVIO_SHARDS="]).shards, 2);
    assert_eq!(settings("shards = 2", &["RUVIO_SHARDS=3"]).shards, 3);
    assert_eq!(settings("shards = 2", &["RUVIO_SHARDS=3", "--shards=4"]).shards, 4);
}

#[test]
fn an_older_variable_counts_only_when_the_newer_is_unset() {
    assert_eq!(settings("", &["RUVIO_CORE=1"]).cpu_set, CpuSet::List(vec![1]));
    assert_eq!(settings("", &["RUVIO_CORE=1", "RUVIO_CPUSET=none"]).cpu_set, CpuSet::None);
}

#[test]
fn values_are_read_as_people_write_them() {
    assert_eq!(settings("port_mode = ' Single '", &[]).port_mode, PortMode::Single);
    assert!(!settings("", &["RUVIO_PROTECTED_MODE=OFF\r"]).security.protected_mode);
    assert_eq!(settings("timeouts.idle_ms = 60_000", &[]).timeouts.idle_ms, 60_000);
    assert_eq!(settings("shards = 0x10", &[]).shards, 16);
    for list in ["'0, 2, 4-5'", "[0, 2, '4-5']"] {
        assert_eq!(
            settings(&format!("cpu_set = {list}"), &[]).cpu_set,
            CpuSet::List(vec![0, 2, 4, 5])
        );
    }
    for size in ["2097152", "'2mb'", "'2 MiB'", "'2048K'"] {
        assert_eq!(
            settings(&format!("protocol.max_key_bytes = {size}"), &[]).protocol.max_key_bytes,
            2 << 20
        );
    }
    for host in ["cache-1.example.com.", "app_ruvio_1", "::1", "10.0.0.7"] {
        assert_eq!(settings(&format!("advertised_host = '{host}'"), &[]).advertised_host, host);
    }
}

#[test]
fn a_bad_value_is_refused_with_its_source_and_the_fix() {
    assert_refused(
        "\nshards = 129",
        &[],
        "shards (ruvio.toml line 2) cannot be \"129\"; use a whole number from 1 to 128",
    );
    assert_refused(
        "",
        &["RUVIO_READ_TIMEOUT_MS=0"],
        "timeouts.read_ms (variable RUVIO_READ_TIMEOUT_MS) cannot be",
    );
    assert_refused(
        "",
        &["--max-command-bytes=3gb"],
        "(flag --max-command-bytes) cannot be \"3gb\"; use a size from 1B to 2GiB",
    );
    assert_refused("[shards]", &[], "shards (ruvio.toml line 1) cannot be this table");
    assert_refused("shards = 1\nshards = 2", &[], "ruvio.toml line 2 is not valid TOML");
    assert_refused("shards\u{a0}= 2", &[], "U+00A0");
    assert_refused("", &["--max-key-bytes=1.500"], "cannot be \"1.500\"");
    for list in ["", "3-1", "0,,1", "-1", "0-99999999999", "all"] {
        assert_refused("", &[&format!("--cpu-set={list}")], "cpu_set (flag --cpu-set) cannot be");
    }
    for host in ["", "a b", "a\r\nb", "cache:6379", "0.0.0.0", "10.0.0.256"] {
        assert_refused("", &[&format!("--advertised-host={host}")], &format!("cannot be {host:?}"));
    }
}

#[test]
fn an_unknown_name_gets_a_suggestion_when_one_is_near() {
    assert_refused(
        "shard = 2",
        &[],
        "shard (ruvio.toml line 1) is not a setting; did you mean shards",
    );
    assert_refused("idle-ms = 2", &[], "did you mean idle_ms under [timeouts]?");
    assert_refused("[memory]\nshards = 2", &[], "did you mean shards, above the first section?");
    assert_refused("[Timeout]", &[], "did you mean [timeouts]?");
    assert_refused("[[timeouts]]", &[], "write it as the section header [timeouts]");
    assert_refused("'timeouts.idle_ms' = 2", &[], "is not a setting");
    assert_refused("port = 7000", &[], "set both host and port with address");
    assert_refused("", &["--port=7000"], "use --address");
    assert_refused("colour = 2", &[], "is not a setting; remove it");
    assert_warns(&["RUVIO_ADDRESS=x"], "did you mean RUVIO_ADDR?");
}

#[test]
fn redis_flags_and_partial_users_are_refused() {
    for name in REDIS_ADDRESS_NAMES {
        assert_refused("", &[&format!("--{name}=1")], &format!("does not support flag --{name};"));
    }
    assert_refused("[[security.users]]\nname = 'app'", &[], "takes name and rules");
}

#[test]
fn the_sync_worker_and_prefill_follow_the_profile() {
    let resolve = |overrides: &[&str]| {
        let settings = settings("", overrides);
        (settings.sync_worker_active(), settings.prefills_wal())
    };
    let always = "--durability=always";
    assert_eq!(settings("", &[]).persistence.profile.to_string(), "everysec");
    assert_eq!(resolve(&[]), (false, false));
    assert_eq!(resolve(&["RUVIO_WAL_PREFILL=on"]), (false, true));
    assert_eq!(resolve(&["RUVIO_WAL_PREFILL=on", "--durability=snapshot"]), (false, false));
    assert_eq!(resolve(&[always]), (true, true));
    assert_eq!(resolve(&[always, "--shards=2"]), (false, true));
    assert_eq!(resolve(&[always, "--shards=2", "--sync-worker=on"]), (true, true));
    assert_eq!(resolve(&[always, "--wal-prefill=off", "--sync-worker=off"]), (false, false));
    assert_refused("", &["--sync-worker=on"], "does not go with persistence.profile = everysec");
}

#[test]
fn the_older_names_of_the_sync_worker_yield_to_the_newer() {
    let mode = |file: &str, overrides: &[&str]| {
        settings(&format!("[persistence]\nprofile = 'always'\n{file}"), overrides)
            .persistence
            .sync_worker
    };
    assert_eq!(mode("experimental_sync_worker = true", &[]), Mode::On);
    assert_eq!(mode("sync_worker = 'off'\nexperimental_sync_worker = true", &[]), Mode::Off);
    assert_eq!(mode("", &["RUVIO_EXPERIMENTAL_SYNC_WORKER=false"]), Mode::Off);
    assert_eq!(mode("", &["RUVIO_EXPERIMENTAL_SYNC_WORKER=0", "RUVIO_SYNC_WORKER=on"]), Mode::On);
}

#[test]
fn persistence_settings_have_bounds() {
    for size in ["65535", "4097mb"] {
        assert_refused("", &[&format!("--wal-segment-bytes={size}")], "from 64KiB to 4GiB");
    }
    for path in ["", "~/data", "a\nb", "caf\u{fffd}"] {
        assert_refused("", &[&format!("--data-dir={path}")], "(flag --data-dir) cannot be");
    }
    assert_refused("", &["--wal-sync-interval-ms=0"], "cannot be");
    assert_eq!(settings("", &["--snapshot-interval-ms=0"]).persistence.snapshot_interval_ms, 0);
}

#[test]
fn every_shard_needs_a_port() {
    let last_two = settings("address = '127.0.0.1:65534'\nshards = 2\nadvertised_port = 7000", &[]);
    assert_eq!((last_two.port_of(1), last_two.advertised_port_of(1)), (65535, 7001));
    assert_refused("address = '127.0.0.1:65534'", &["--shards=3"], "use port 65533 or lower");
    assert_refused(
        "advertised_port = 65535",
        &["--shards=2"],
        "advertised_port = 65535 (ruvio.toml line 1)",
    );

    let single = settings("address = '127.0.0.1:65535'\nshards = 2\nport_mode = 'single'", &[]);
    assert_eq!((single.port_of(1), single.advertised_port_of(1)), (65535, 65535));
    assert_warns(&["--port-mode=single"], "deprecated");
}

#[test]
fn a_chosen_size_must_fit_in_the_limits_around_it() {
    assert_refused(
        "",
        &["--max-value-bytes=1gb"],
        "does not fit in protocol.max_command_bytes = 67108864 (the default)",
    );
    assert_refused(
        "",
        &["--max-command-bytes=1gb"],
        "does not fit in protocol.max_connection_buffer_bytes",
    );
    assert_eq!(settings("", &["--max-command-bytes=1kb"]).protocol.max_command_bytes, 1024);
}

#[test]
fn an_unprotected_public_address_needs_consent() {
    let [public, unprotected] = ["--address=0.0.0.0:6379", "--protected-mode=no"];
    assert_refused("", &[public, unprotected], "RUVIO_ALLOW_UNAUTHENTICATED");
    assert_warns(&[public, unprotected, "RUVIO_ALLOW_UNAUTHENTICATED=1"], "without a password");
    assert_warns(&[public], "loopback clients only");
    let locked = settings("", &[public, unprotected, "RUVIO_REQUIREPASS=x"]);
    assert!(locked.shuts_out([192, 0, 2, 1].into()), "it would be open if the password went");
    assert!(merge("", &["--address=[::1]:6379", unprotected]).unwrap().1.is_empty());
}

#[test]
fn a_secret_is_kept_as_typed_and_never_shown() {
    let set = settings("security.requirepass = ' hunter2 '", &[]);
    assert_eq!(set.security.requirepass.expose(), " hunter2 ");
    assert!(set.config_entries().contains(&("requirepass", "(redacted)".to_owned())));
    assert!(Settings::default().config_entries().contains(&("requirepass", String::new())));
    assert!(!format!("{set:?}").contains("hunter2"));
    for value in ["hunter2", "'hunter2", "['hunter2']", "'hunter2\u{fffd}'", "hunter2\u{e9}", "2"] {
        let refusal = merge(&format!("security.requirepass = {value}"), &[]).unwrap_err();
        assert!(!["hunter2", "U+"].iter().any(|part| refusal.to_string().contains(part)));
    }
}

#[test]
fn config_get_spells_values_as_redis_does() {
    let entries = settings("", &["--databases=4"]).config_entries();
    for (name, value) in
        [("databases", "4"), ("protected-mode", "yes"), ("timeout", "300"), ("appendonly", "no")]
    {
        assert!(entries.contains(&(name, value.to_owned())), "{name}");
    }
}

#[test]
fn no_name_is_declared_twice() {
    let keys = SETTINGS.iter().map(|setting| setting.key);
    let variables = SETTINGS.iter().flat_map(|setting| setting.variables).copied();
    let flags = SETTINGS.iter().map(|setting| setting.name).chain(REDIS_ADDRESS_NAMES);
    let entries = Settings::default().config_entries().into_iter().map(|(name, _)| name);
    for names in [keys.collect::<Vec<_>>(), variables.collect(), flags.collect(), entries.collect()]
    {
        let mut seen = HashSet::new();
        assert_eq!(names.into_iter().find(|&name| !seen.insert(name)), None);
    }
}

#[test]
fn the_default_file_holds_the_defaults_however_it_is_saved() {
    let file = default_file();
    for saved in [format!("\u{feff}{file}"), file.replace('\n', "\r\n"), file] {
        assert_eq!(merge(&saved, &[]).unwrap(), (Settings::default(), Vec::new()));
    }
}

#[test]
fn spacing_and_line_ends_do_not_matter() {
    let clean = "shards = 2\n[persistence]\nprofile = 'always'\n";
    for saved in [
        "\u{feff}shards=2\r\n\r\n[persistence]\r\nprofile='always'",
        "\tshards\t=\t2 \n  [ persistence ]  # Café\n  profile = \" ALWAYS \"\n\n\n",
    ] {
        assert_eq!(merge(saved, &[]).unwrap(), merge(clean, &[]).unwrap());
    }
}

#[test]
fn a_file_that_was_pasted_or_meant_for_redis_is_called_so() {
    for (file, cause) in [
        ("# Redis\n\nbind 127.0.0.1 -::1\nport 6379", "redis.conf"),
        ("\u{feff}requirepass\ta=b", "redis.conf"),
        ("user default on nopass", "ACL file"),
        ("address = “127.0.0.1:7000”", "U+201C"),
        ("[security]\nrequirepass = “a”", "a curly quote"),
        ("[security]\nrequirepass\u{a0}= 'a'", "an invisible character"),
        ("shards = 1\n\u{feff}key_stats = true", "U+FEFF"),
        ("shards = 1\rkey_stats = true", "carriage return"),
        ("maxmemory = '2gb'", "max_process_bytes under [memory]"),
        ("appendonly = 'yes'", "profile under [persistence]"),
        ("RUVIO_ADDR = '127.0.0.1:7000'", "did you mean address"),
        ("[Security]", "did you mean [security]"),
    ] {
        assert_refused(file, &[], cause);
    }
}

#[test]
fn what_a_file_of_variables_adds_is_dropped_or_named() {
    let file = "security.acl_file = 'users.acl'";
    let saved = ["\u{feff}RUVIO_SHARDS=2\r", "RUVIO_ACL_FILE=\r", "RUVIO_DATABASES= "];
    assert_eq!(merge(file, &saved).unwrap(), merge(file, &["RUVIO_SHARDS=2"]).unwrap());
    for quoted in ["DATA_DIR=\"/data\"", "ACL_FILE=“a”", "HOT_KEYS=['a*']", "HOT_KEYS=\"a*,b*\""]
    {
        assert_refused("", &[&format!("RUVIO_{quoted}")], "quote");
    }
    assert_warns(&["ruvio_requirepass=a"], "did you mean RUVIO_REQUIREPASS?");
    for (password, stowaway) in
        [("a\n", "line break"), ("\r", "line break"), ("'a'", "quotes"), ("a\u{200b}", "invisible")]
    {
        let variable = format!("RUVIO_REQUIREPASS={password}");
        assert_warns(&[&variable], stowaway);
        assert_eq!(settings("", &[&variable]).security.requirepass.expose(), password);
    }
    assert!(merge("", &["RUVIO_REQUIREPASS=it's “é” – 1"]).unwrap().1.is_empty());
}

#[test]
fn generated_files_match_the_table() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let manual = fs::read_to_string(root.join("docs/configuration.md")).unwrap();
    let (prose, _) =
        manual.split_once(REFERENCE_HEADING).expect("the manual ends with its reference");
    for (name, text) in
        [("ruvio.toml", default_file()), ("docs/configuration.md", prose.to_owned() + &reference())]
    {
        if std::env::var_os("REGENERATE").is_some() {
            fs::write(root.join(name), &text).unwrap();
        }
        let committed = fs::read_to_string(root.join(name)).unwrap();
        assert!(
            committed == text,
            "{name} is out of date; run REGENERATE=1 cargo test -p ruvio-shared generated_files"
        );
    }
}

const REFERENCE_HEADING: &str = "## Reference\n\n";

fn reference() -> String {
    let mut table = REFERENCE_HEADING.to_owned();
    table += "| File key | Default | Variable | Flag | Meaning | Values |\n| --- | --- | --- | --- | --- | --- |\n";
    for setting in SETTINGS {
        let Setting { key, name, .. } = setting;
        let default = (setting.get)(&Settings::default())
            .map_or("unset".to_owned(), |value| format!("`{value}`"));
        let variables = setting.variables.join("`, formerly `");
        let (help, accepts) = (setting.help(), (setting.accepts)());
        table +=
            &format!("| `{key}` | {default} | `{variables}` | `--{name}` | {help} | {accepts} |\n");
    }
    table
}

#[test]
fn hot_keys_add_a_partition_to_several_shards() {
    let chosen = settings("shards = 2\nhot_keys = ['lock:*', 'a?']", &[]);
    assert_eq!((chosen.partitions(), chosen.hot_partition()), (3, Some(2)));
    assert_eq!(settings("", &["RUVIO_HOT_KEYS=lock:*, a?"]).hot_keys, chosen.hot_keys);
    assert_eq!(settings("hot_keys = ['lock:*']", &[]).partitions(), 1);
    assert_eq!(settings("shards = 2\nhot_keys = []", &[]).partitions(), 2);
    assert_refused("hot_keys = ['']", &[], "none of them empty");
    assert_refused("", &["RUVIO_HOT_KEYS=a,,b"], "none of them empty");
    let forced = ["--durability=always", "--sync-worker=on"];
    assert_refused("hot_keys = ['a']", &forced, "does not go with hot_keys");
}
