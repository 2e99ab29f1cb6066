#!/bin/sh
# Process 1 of new namespaces. Runs the unit in FOLDER/units under systemd, and prints the pids that it sees.
# systemd is a user's manager with no other unit, so it sets up nothing of the machine's.
# usage: under_systemd.sh FOLDER MUSTER
set -eu
folder=$1 muster=$2
ip link set lo up
mount -t tmpfs none /run
mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /run/systemd/system /run/manager
printf '[Unit]\n' | tee "$folder/units/default.target" >"$folder/units/basic.target"
export HOME="$folder" XDG_RUNTIME_DIR=/run/manager SYSTEMD_UNIT_PATH="$folder/units"
export SYSTEMD_GENERATOR_PATH=/run/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/run/none
/lib/systemd/systemd --user --log-target=console >&2 &

soon() { until "$@" >/dev/null 2>&1; do sleep 0.1; done; }
control() { systemctl --user "$@" muster.service; }
main_pid() { control show --value -p MainPID; }
has_come_back() { [ "$(main_pid)" != "$1" ] && "$muster" job status; }
show() { echo "$1 $(main_pid) $(pgrep -f supervisor.main || echo none) $(pgrep -xf 'sleep 900' || echo none)"; }

soon test -S /run/manager/systemd/private
control start
soon "$muster" job run -detach -json "$folder/job.json"
soon pgrep -xf 'sleep 900'
show start
control reload
soon grep -qi reload "$folder/agent.log"
show reload
control restart
soon "$muster" job status
show restart
kill -KILL "${crashed:=$(main_pid)}"
soon has_come_back "$crashed"
show crash
control stop
show stop
