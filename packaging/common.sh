# shellcheck shell=bash
# What the package commands share. Sourcing it makes $work, which is removed on exit.
set -euo pipefail
umask 022

packaging=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
checkout=$(dirname "$packaging")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Lays out below $1 what every package installs. The programs come from the directory $2, or from
# a release build if that is empty. Sets $version.
stage() {
    local tree=$1 binaries=$2 programs program
    local doc=$tree/usr/share/doc/ruvio
    mapfile -t programs <"$packaging/programs"
    if [[ -z $binaries ]]; then
        (cd "$checkout" && cargo build --release --locked --target-dir target "${programs[@]/#/--bin=}")
        binaries=$checkout/target/release
    fi
    for program in "${programs[@]}"; do
        install -D --strip -t "$tree/usr/bin" "$binaries/$program"
        "$binaries/$program" --generate "$tree/usr/share"
    done
    gzip -9n "$tree"/usr/share/man/man1/*

    install -D -m 644 -t "$tree/usr/lib/systemd/system" "$packaging/ruvio.service"
    install -D -m 644 -t "$tree/usr/share/ruvio" "$packaging/alerts.yml"
    install -D -m 644 -t "$doc" "$checkout/README.md"
    cp -r --no-preserve=mode "$checkout/docs" "$doc"
    "$binaries/ruvio" --licenses >"$doc/NOTICES"

    install -d -m 750 "$tree/etc/ruvio"
    sed 's|^data_dir = .*|data_dir = "/var/lib/ruvio"|' "$checkout/ruvio.toml" >"$tree/etc/ruvio/ruvio.toml"
    chmod 600 "$tree/etc/ruvio/ruvio.toml"

    version=$("$binaries/ruvio" --version)
    version=${version#ruvio }
    # To dpkg and rpm, a tilde marks what comes before a release.
    version=${version//-/\~}
}

# Sets $binaries, $output and $revision from the arguments of build-deb or build-rpm.
# shellcheck disable=SC2034
read_options() {
    binaries='' output=$checkout/target/packages revision=1
    while (($#)); do
        case $1:${2:+given} in
        --binaries:given) binaries=$2 ;;
        --output:given) output=$2 ;;
        --revision:given) revision=$2 ;;
        *)
            echo "usage: $0 [--binaries DIR] [--output DIR] [--revision N]" >&2
            exit 2
            ;;
        esac
        shift 2
    done
    mkdir -p "$output"
}
