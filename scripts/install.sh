#!/bin/sh
# Installs the checkout into a virtual environment, with uv if it is there.
# usage: install.sh FOLDER REQUIREMENT
set -eu
venv=$1
requirement=$2

python=
for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11 python3.14}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        python=$(command -v "$candidate")
        break
    fi
done

echo "Setting up $venv ..."
if uv --version >/dev/null 2>&1; then
    [ -x "$venv/bin/python" ] || uv venv --quiet --no-project --python "${python:->=3.11}" "$venv"
    uv pip install --quiet --compile-bytecode --python "$venv/bin/python" -c constraints.txt -e "$requirement"
else
    if [ -z "$python" ]; then
        echo "Muster needs Python 3.11 or later. Install it, or name one: make PYTHON=/path/to/python" >&2
        exit 1
    fi
    if [ ! -x "$venv/bin/pip" ] && ! "$python" -m venv "$venv"; then
        echo "Python cannot make a virtual environment. On Debian and Ubuntu, install python3-venv." >&2
        exit 1
    fi
    "$venv/bin/pip" install --quiet --disable-pip-version-check -c constraints.txt -e "$requirement"
fi
