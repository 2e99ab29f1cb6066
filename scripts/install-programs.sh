#!/bin/sh
# Installs the real programs that the compatibility tests and the benchmark run.
set -eu

missing=
command -v ip >/dev/null || missing="$missing iproute2"
command -v nft >/dev/null || missing="$missing nftables"
command -v busybox >/dev/null || missing="$missing busybox-static"
command -v dig >/dev/null || missing="$missing bind9-dnsutils"
command -v etcd >/dev/null || missing="$missing etcd-server"
command -v etcdctl >/dev/null || missing="$missing etcd-client"
for program in curl dnsperf git openssl wrk; do
    command -v $program >/dev/null || missing="$missing $program"
done
if [ -n "$missing" ]; then
    if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
        echo "Install these packages, or run this as root on Debian:$missing" >&2
        exit 1
    fi
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $missing
    # The tests start their own. Debian's package has just started one for the system, and enabled it.
    case $missing in *etcd-server*)
        if [ -d /run/systemd/system ]; then
            systemctl disable --now etcd
        else
            invoke-rc.d etcd stop && update-rc.d etcd disable
        fi || echo "The system's etcd service may still be on. The tests do not need it." >&2
        ;;
    esac
fi

from_conda_forge() {
    prefix=$1
    shift
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "Install micromamba, or put these on the PATH: $*" >&2
        exit 1
    }
    rm -rf "$prefix"
    "$conda" create --yes --quiet --prefix "$PWD/$prefix" --override-channels --channel conda-forge "$@"
}

for program in nomad consul prometheus traefik; do
    [ -x .programs/bin/$program ] ||
        from_conda_forge .programs nomad=1.11.3 consul=1.7.3 prometheus=2.34 traefik=3.7.1
done
[ -x .programs/old/bin/nomad ] || from_conda_forge .programs/old nomad=1.6.3
