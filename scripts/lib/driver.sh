# shellcheck shell=bash
# Runs tests/suites/driver.rs on a testbed, and holds the checks that the suites share.

source scripts/lib/testbed.sh

ODD_ARGUMENTS=('' ' two  words ' : -- --nodes=9 "it's \"\$HOME\" \`id\` \\ %j *;" $'line\nbreak' $'\xff\xfe' 日本)
# A command for driver_start to run the driver under, such as salloc.
driver_wrapper=()
DRIVER_VARIABLES=(SUITE_DATA=s3://suite/data "SUITE_GATE=$SUITE/gate"
    RDD_CHECKPOINT_DIR=s3://suite/checkpoints "RDD_EXECUTOR_WAIT=$PATIENCE")

# driver_start NAME STEPS [VARIABLE=VALUE...]: starts a driver, with the log NAME and a closed gate.
driver_start() {
    say "$1"
    rm -f $SUITE/gate/*
    driver_log=$SUITE/logs/driver-${1//[^a-zA-Z0-9]/-}
    : >"$driver_log"
    (
        minio_export_aws
        # A shell makes what it starts in the background ignore Ctrl-C.
        exec env --default-signal=INT "${DRIVER_VARIABLES[@]}" "${@:3}" \
            "${driver_wrapper[@]}" /run/local/program "$2" "${ODD_ARGUMENTS[@]}"
    ) >>"$driver_log" 2>&1 &
    driver_pid=$!
}

driver_has_ended() {
    ! kill -0 "$driver_pid" 2>/dev/null
}

# driver_await WHAT COMMAND...: as await, but fails as soon as the driver has ended.
driver_await() {
    await "$1" while_driver_runs "$@"
}

while_driver_runs() {
    local ended=false
    driver_has_ended && ended=true
    "${@:2}" && return
    $ended && fail "the driver ended before $1"
    return 1
}

# driver_said PATTERN [TIMES]
driver_said() {
    (($(grep -acE -- "$1" "$driver_log") >= ${2:-1}))
}

driver_passes() {
    await "the driver has ended" driver_has_ended
    wait "$driver_pid" || fail "the driver exited with $?"
}

# driver_fails PATTERN...: its error must match all of them.
driver_fails() {
    await "the driver has ended" driver_has_ended
    ! wait "$driver_pid" || fail "the driver should have failed"
    for pattern; do
        driver_said "$pattern" || fail "the driver did not say '$pattern'"
    done
}

# Prints the hosts that have a task at the gate, and fails if there is none.
held_hosts() {
    find $SUITE/gate -type f -printf '%f\n' | sort | grep .
}

# is_held_on COUNT: whether that many hosts have a task at the gate.
is_held_on() {
    (($(held_hosts | wc -l) >= $1))
}

gate_open() {
    touch $SUITE/gate/open
}

# Prints the executors of all machines, and fails if there is none.
executors() {
    { grep -lsz ^RDD_JOIN= /proc/[0-9]*/environ || true; } | grep .
}

# Prints them, and fails if there is none. Files may vanish while `find` runs.
scratch_files() {
    { find $SUITE/*/scratch -mindepth 1 2>/dev/null || true; } | grep .
}

is_clean() {
    ! executors >/dev/null && ! scratch_files >/dev/null
}

# The suite defines engine_is_idle.
await_nothing_left() {
    await "no executor or scratch file is left" is_clean
    await "the engine has its resources back" engine_is_idle
}

# check_node_loss NAME [VARIABLE=VALUE...]: runs the jobs on two hosts or more, of which one is
# killed in the middle of PageRank, and waits for its executors to be replaced.
check_node_loss() {
    driver_start "$1" arguments,spread,local-paths,words,ranks,spread "${@:2}"
    driver_await "two hosts are in the middle of PageRank" is_held_on 2
    host_kill "$(held_hosts | tail -n 1)"
    gate_open
    driver_passes
    driver_said '^lost ' || fail "no executor was lost"
    await_nothing_left
}

# check_signal SIGNAL [VARIABLE=VALUE...]: ends a driver whose executors have tasks and files.
check_signal() {
    driver_start "SIG$1 gives everything back" hold "${@:2}"
    driver_await "a task runs" is_held_on 1
    if ! executors >/dev/null || ! scratch_files >/dev/null || engine_is_idle; then
        fail "what is in use does not show"
    fi
    kill "-$1" "$driver_pid"
    driver_fails 2>/dev/null
    await_nothing_left
}
