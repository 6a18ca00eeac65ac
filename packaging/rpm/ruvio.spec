# Wraps the tree that build-rpm has staged, whose programs are stripped already.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

Name: ruvio
Version: %{ruvio_version}
Release: %{ruvio_revision}
Summary: Redis-compatible server with one process a shard
License: MIT OR Apache-2.0
Requires(pre): shadow-utils
Requires(post): coreutils
Provides: user(ruvio) group(ruvio)

%description
A supervisor holds the ports, and one worker process a shard holds the data.
Clients see one server. A worker can die and return with its data while the
others serve on. Writes are logged by default, and checkpoints need no fork.

%install
mkdir -p %{buildroot}
cp -a %{tree}/. %{buildroot}

%pre
getent group ruvio >/dev/null || groupadd --system ruvio
getent passwd ruvio >/dev/null ||
    useradd --system --gid ruvio --home-dir /var/lib/ruvio --shell /usr/sbin/nologin ruvio

%post
# Not in the list of files, so that rpm never removes it.
[ -e /var/lib/ruvio ] || install -d -m 700 -o ruvio -g ruvio /var/lib/ruvio
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl disable --now ruvio.service || :
fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" = 0 ] || systemctl try-restart ruvio.service || :
fi

%files
%dir %attr(750, root, ruvio) /etc/ruvio
%config(noreplace) %attr(600, ruvio, ruvio) /etc/ruvio/ruvio.toml
/usr/bin/*
/usr/lib/systemd/system/*
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
/usr/share/ruvio
%doc /usr/share/doc/ruvio
%doc /usr/share/man/man1/*
