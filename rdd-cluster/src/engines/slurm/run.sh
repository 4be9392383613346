# shellcheck shell=sh
# run LINE ARGUMENT...: unpacks the executable that begins on that line of this file, runs it and
# exits. Both files are removed while it runs, as Slurm may kill the step at any moment.
run() {
    copy=$0.run
    (umask 077 && set -C && tail -n "+$1" "$0" >"$copy" && chmod 700 "$copy")
    unpacked=$?
    rm -f "$0"
    if [ "$unpacked" != 0 ]; then
        rm -f "$copy"
        echo "rdd: the executable cannot be unpacked; set RDD_SLURM_DIR to another folder" >&2
        exit 1
    fi
    shift

    export RDD_EXECUTOR_NAME="$RDD_EXECUTOR_NAME@$SLURMD_NODENAME"
    # By default the budget is half of the executor's share of the job's memory on this node.
    cpus=${SLURM_CPUS_ON_NODE:-1}
    megabytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * cpus))}
    if [ "$megabytes" -le $((2 * cpus)) ]; then
        # Slurm does not count memory here, so the share is that of the whole node.
        cpus=$(getconf _NPROCESSORS_ONLN)
        megabytes=$(awk '/^MemTotal:/ { print int($2 / 1024) }' /proc/meminfo)
    fi
    if [ -z "$RDD_EXECUTOR_MEMORY" ] && [ -n "$megabytes" ] && [ "${cpus:-0}" -ge "$RDD_EXECUTOR_CORES" ]; then
        export RDD_EXECUTOR_MEMORY="$((megabytes * RDD_EXECUTOR_CORES / cpus / 2))MiB"
    fi

    "$copy" "$@" &
    # Slurm signals the executor too, and kills it as soon as this shell has ended.
    trap '' HUP TERM
    # shellcheck disable=SC3013  # Every /bin/sh has -ef.
    while kill -0 $! 2>/dev/null && ! [ "/proc/$!/exe" -ef "$copy" ]; do
        sleep 0.02
    done
    rm -f "$copy"
    wait $!
    exit
}
