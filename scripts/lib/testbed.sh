# shellcheck shell=bash
# Machines for a suite: network, process and mount namespaces inside private ones, from which
# nothing can reach outside and nothing survives. Source it from the repository root.
#
# The suite itself runs on the machine `driver`, 10.77.0.1. Each machine has a /run/local that the
# others do not use; all share /run/suite, which holds the logs.

source scripts/lib/minio.sh

NETWORK=10.77.0
NETWORK6=fd77:
SUITE=/run/suite
# How many seconds anything may take. It only matters when something is broken.
PATIENCE=180
declare -A host_inits=()

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

say() {
    printf '%4ds  %s\n' "$SECONDS" "$*"
}

# await WHAT COMMAND...: waits until the command succeeds.
await() {
    local deadline=$((SECONDS + PATIENCE))
    until "${@:2}"; do
        ((SECONDS < deadline)) || fail "gave up waiting until $1"
        sleep 0.2
    done
}

# testbed_run INSTALL TEST [ARGUMENT...]: calls the function INSTALL, which may use the network, and
# builds the driver. Then it runs the suite's script again, with the arguments and in the namespaces,
# where it calls TEST.
testbed_run() {
    if [[ $$ == 1 && -n ${SUITE_PROGRAM:-} ]]; then
        testbed_start
        "$2"
        say "the $(basename "$0") suite passed"
        return
    fi
    ((EUID == 0)) || fail "this suite makes network namespaces, so it needs root"
    for tool in ip unshare nsenter pgrep curl jq strip; do
        command -v $tool >/dev/null ||
            fail "$tool is missing; install iproute2, util-linux, procps, curl, jq and binutils"
    done
    minio_find || fail "MinIO is missing; put minio on PATH, or micromamba to install it"
    "$1"
    # With the features of `scripts/test`, whose build it thus shares.
    SUITE_PROGRAM=$(cargo build --workspace --all-features --example suite-driver \
        --message-format=json-render-diagnostics | jq -r '.executable // empty')
    # Without the caller's variables, so that no setting, key or proxy of theirs gets in.
    exec env -i PATH="$PATH:/usr/sbin:/sbin" LANG=C.UTF-8 MINIO="$MINIO" SUITE_PROGRAM="$SUITE_PROGRAM" \
        unshare --net --pid --uts --fork --kill-child --mount-proc "$0" "${@:3}"
}

testbed_start() {
    mount -t tmpfs tmpfs /run
    mkdir -p $SUITE/{logs,gate} /run/local
    trap 'testbed_end $?' EXIT
    # The first process of a namespace ignores signals that it has no trap for.
    trap 'exit 1' INT TERM
    export HOME=$SUITE TMPDIR=/run/local RDD_SCRATCH_DIR=/run/local/scratch

    echo driver >/proc/sys/kernel/hostname
    printf '%s\n' "127.0.0.1 localhost" "$NETWORK.1 driver" >$SUITE/hosts
    mount --bind $SUITE/hosts /etc/hosts
    ip link set lo up
    ip link add switch address 02:00:00:00:00:01 up type bridge
    ip address add $NETWORK.1/24 dev switch
    ip address add $NETWORK6:1/64 dev switch nodad

    minio_start $NETWORK.1
    minio_bucket suite
    # Only the driver's machine has it. Stripped, it is quicker to send.
    strip -o /run/local/program "$SUITE_PROGRAM"
}

testbed_end() {
    (($1 == 0)) || { tail -n 60 $SUITE/logs/* && ps -eo pid,stat,time,args | cut -c-160; } >&2
}

# host_add NAME NUMBER: starts a machine with the addresses 10.77.0.NUMBER and fd77::NUMBER.
host_add() {
    echo "$NETWORK.$2 $1" >>$SUITE/hosts
    ip netns add "$1"
    ip link add "$1" master switch up type veth peer name eth0 netns "$1"
    ip -n "$1" address add "$NETWORK.$2/24" dev eth0
    ip -n "$1" address add "$NETWORK6:$2/64" dev eth0 nodad
    ip -n "$1" link set eth0 up
    ip -n "$1" link set lo up
    mkdir "$SUITE/$1"
    # shellcheck disable=SC2016  # For the inner shell, which stays to reap orphans.
    nsenter --net="/run/netns/$1" unshare --pid --uts --fork --kill-child --mount-proc bash -c '
        echo "$1" >/proc/sys/kernel/hostname && mount --bind "$2" /run/local && touch "$2/up" &&
            while :; do sleep infinity; done' init "$1" "$SUITE/$1" 2>"$SUITE/logs/$1" &
    await "$1 is up" test -e "$SUITE/$1/up"
    host_inits[$1]=$(pgrep --parent $!)
}

# host_run NAME COMMAND...
host_run() {
    nsenter --target "${host_inits[$1]}" --net --pid --uts --mount --wd=/ "${@:2}"
}

# host_filter NAME HOOK RULE: has nftables apply the rule to its input or output. A new one replaces it.
host_filter() {
    host_run "$1" nft "flush ruleset; table inet suite { chain rules { type filter hook $2 priority 0; $3; }; }"
}

# host_delay NAME MILLISECONDS: delays its link in both directions. Not every kernel has netem, so
# its packets pass through a process, between two tap devices.
host_delay() {
    ip link add "$1-bridge" up type bridge
    ip link set "$1" master "$1-bridge"
    ip tuntap add "$1-near" mode tap
    ip tuntap add "$1-far" mode tap
    ip link set "$1-near" master "$1-bridge" up
    ip link set "$1-far" master switch up
    vde_switch --daemon --hub --tap "$1-near" --sock "$SUITE/wire-$1" </dev/null >"$SUITE/logs/hub-$1" 2>&1
    sleep infinity | wirefilter -v "$SUITE/wire-$1:tap://$1-far" -d "$2" >"$SUITE/logs/wire-$1" 2>&1 &
}

# host_kill NAME: kills all of its processes at once, and wipes its disk.
host_kill() {
    kill -KILL "${host_inits[$1]}"
    await "$1 is dead" test ! -e "/proc/${host_inits[$1]}"
    rm -rf "${SUITE:?}/$1"
    say "killed $1"
}
