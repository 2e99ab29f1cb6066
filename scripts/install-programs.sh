#!/bin/sh
# Installs the real programs that the compatibility tests and the benchmark run.
set -eu

missing=
command -v ip >/dev/null || missing="$missing iproute2"
command -v busybox >/dev/null || missing="$missing busybox-static"
command -v git >/dev/null || missing="$missing git"
if [ -n "$missing" ]; then
    if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
        echo "Install these packages, or run this as root on Debian:$missing" >&2
        exit 1
    fi
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $missing
fi

if [ ! -x .programs/bin/nomad ]; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "Nomad comes from conda-forge: install micromamba, or put nomad 1.11.3 on the PATH." >&2
        exit 1
    }
    "$conda" create --yes --quiet --prefix "$PWD/.programs" --override-channels --channel conda-forge nomad=1.11.3
fi
