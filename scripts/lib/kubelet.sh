# shellcheck shell=bash
# Stands in for the kubelet of one node, since a real one needs a container runtime and changes the
# host's settings. It runs each pod that is bound to the node as a machine of the testbed, with its
# name, arguments, variables, volumes and service account, and reports its status. It enforces no limits.
# As in a real pod, the command is process 1, has the pod's user, and its first connections are refused.
#
# The image `program` is the suite's driver, `other-build` is a changed copy, `as-root` names no user,
# and `slow` is pulled until the file $SUITE/pulled exists. No other can be pulled. SIGKILL stands for
# the end of memory. The suite defines `api METHOD PATH [BODY]`, CORE as the path of the namespace,
# and AUTHORITY as the API server's certificate.

PODS=$CORE/pods
# That is two attempts to connect.
NOT_READY_YET='tcp flags syn quota until 150 bytes reject with tcp reset'

kubelet_register() {
    local room='{"cpu": "8", "memory": "64Gi", "pods": "20"}'
    api POST /api/v1/nodes "{\"metadata\": {\"name\": \"node\"}, \"status\": {\"capacity\": $room,
        \"allocatable\": $room, \"conditions\": [{\"type\": \"Ready\", \"status\": \"True\"}]}}" >/dev/null
}

# pod_report POD PHASE CONTAINER STATE [FIELDS]: FIELDS are more of the pod's status.
pod_report() {
    api PATCH "$PODS/$1/status" "{\"status\": {\"phase\": \"$2\", ${5:+$5,}
        \"containerStatuses\": [{\"name\": \"$3\", \"state\": $4}]}}" >/dev/null || true
}

# pod_waits POD CONTAINER REASON MESSAGE
pod_waits() {
    pod_report "$1" Pending "$2" "{\"waiting\": {\"reason\": \"$3\", \"message\": \"$4\"}}"
}

# volume_fill FOLDER KIND SOURCE POD
volume_fill() {
    mkdir --mode=777 "$1"
    case $2 in
    secret) api GET "$CORE/secrets/$3" | jq -j '.data.secret | @base64d' >"$1/secret" ;;
    account)
        api POST "$CORE/serviceaccounts/$3/token" \
            "{\"spec\": {\"boundObjectRef\": {\"apiVersion\": \"v1\", \"kind\": \"Pod\", \"name\": \"$4\"}}}" |
            jq -j .status.token >"$1/token"
        printf %s "${CORE##*/}" >"$1/namespace"
        cp "$AUTHORITY" "$1/ca.crt"
        ;;
    esac
}

# pod_run POD NUMBER: returns when its container has ended.
pod_run() {
    local pod container image name user no_root words host=pod$2 log=$SUITE/logs/$1
    local code=0 phase=Failed reason=Error eviction=
    pod=$(api GET "$PODS/$1")
    # shellcheck disable=SC2016  # For jq.
    read -r container image name user no_root < <(jq -r '.spec.containers[0] as $first |
        (.spec.securityContext + $first.securityContext) as $security |
        [$first.name, $first.image, .spec.hostname // .metadata.name,
            $security.runAsUser // if $first.image == "as-root" then 0 else 65534 end,
            $security.runAsNonRoot // false] | @tsv' <<<"$pod")
    if [[ ! -e $SUITE/images/$image ]]; then
        pod_waits "$1" "$container" ImagePullBackOff "no such image"
        return
    elif ((user == 0)) && $no_root; then
        pod_waits "$1" "$container" CreateContainerConfigError "container has runAsNonRoot and image will run as root"
        return
    elif [[ $image == slow ]]; then
        pod_waits "$1" "$container" ContainerCreating "pulling the image"
        await "the image is pulled" test -e "$SUITE/pulled"
    fi
    host_add "$host" "$2"
    host_run "$host" tee /proc/sys/kernel/hostname <<<"$name" >/dev/null
    # shellcheck disable=SC2016  # For jq.
    while read -r volume path kind source; do
        volume_fill "$SUITE/$host/${volume#rdd-}" "$kind" "$source" "$1"
        mkdir -p "${path#/var}"
        host_run "$host" mount --bind "/run/local/${volume#rdd-}" "$path"
    done < <(jq -r '.spec as $spec | $spec.containers[0].volumeMounts[] as $mount | $spec.volumes[] |
        select(.name == $mount.name) | "\(.name) \($mount.mountPath) " + if .secret then "secret \(.secret.secretName)"
        elif .projected then "account \($spec.serviceAccountName)" else "empty" end' <<<"$pod")
    # shellcheck disable=SC2016  # For jq.
    mapfile -d '' words < <(jq -j --arg image "$SUITE/images/$image" '.spec.containers[0] |
        ((.env[] | "\(.name)=\(.value)"), $image, .args[]) | gsub("[$][$]"; "$") + "\u0000"' <<<"$pod")

    pod_report "$1" Running "$container" '{"running": {}}'
    host_filter "$host" output "$NOT_READY_YET"
    # A shell is its parent, since `unshare --fork` does not tell when its child was killed.
    # shellcheck disable=SC2016  # For that shell.
    host_run "$host" unshare --pid sh -c '"$@"; exit' container unshare --mount-proc \
        setpriv --reuid="$user" --regid="$user" --clear-groups env -i --default-signal SUITE_POD="$1" HOSTNAME="$name" \
        KUBERNETES_SERVICE_HOST="$NETWORK.1" KUBERNETES_SERVICE_PORT=6443 "${words[@]}" >"$log" 2>&1 || code=$?
    if [[ -e $SUITE/evicted-$1 ]]; then
        eviction='"reason": "Evicted", "message": "The node is short of disk."'
    elif ((code == 137)); then
        reason=OOMKilled
    elif ((code == 0)); then
        phase=Succeeded
    fi
    pod_report "$1" $phase "$container" "$(tail -n 5 "$log" |
        jq -Rs "{terminated: {exitCode: $code, reason: \"$reason\", message: .}}")" "$eviction"
    kill -KILL "${host_inits[$host]}"
    # An emptyDir goes with its pod. What a process left that could tidy up should still show.
    ((code != 137)) || rm -rf "$SUITE/$host/scratch"
}

# pod_process POD: prints its process, and fails if it has none.
pod_process() {
    { grep -lszx "SUITE_POD=$1" /proc/[0-9]*/environ || true; } | head -n 1 | grep -o '[0-9]\+'
}

# pod_signal POD SIGNAL: fails if its container does not run.
pod_signal() {
    local process
    process=$(pod_process "$1") && kill "-$2" "$process"
}

# pod_evict POD: as a node does that is short of something, without notice.
pod_evict() {
    touch "$SUITE/evicted-$1"
    pod_signal "$1" KILL
}

kubelet_run() {
    local -A runs=() terminated=()
    local pod deleted number=10
    while sleep 0.5; do
        while read -r pod deleted; do
            if [[ $deleted == null ]]; then
                [[ ${runs[$pod]:-} ]] && continue
                number=$((number + 1))
                pod_run "$pod" $number &
                runs[$pod]=$!
            elif [[ ! -e /proc/${runs[$pod]:-none} ]]; then
                api DELETE "$PODS/$pod?gracePeriodSeconds=0" >/dev/null || true
            elif [[ -z ${terminated[$pod]:-} ]] && pod_signal "$pod" TERM; then
                terminated[$pod]=true
            fi
        done < <(api GET "$PODS?fieldSelector=spec.nodeName=node" |
            jq -r '.items[].metadata | "\(.name) \(.deletionTimestamp)"')
    done
}
