# shellcheck shell=bash
# Stands in for the kubelet of one node, since a real one needs a container runtime and changes the
# host's settings. It runs each pod that is bound to the node as a machine of the testbed, with its
# arguments, variables and volumes, and reports its status. It enforces no limits.
#
# The image `program` is the suite's driver, `other-build` is a changed copy, and no other can be
# pulled. SIGKILL stands for the end of memory. The suite defines `api METHOD PATH [BODY]`, and
# PODS as the path of the pods.

kubelet_register() {
    local room='{"cpu": "3", "memory": "16Gi", "pods": "20"}'
    api POST /api/v1/nodes "{\"metadata\": {\"name\": \"node\"}, \"status\": {\"capacity\": $room,
        \"allocatable\": $room, \"conditions\": [{\"type\": \"Ready\", \"status\": \"True\"}]}}" >/dev/null
}

# pod_report POD PHASE STATE: STATE is that of its container.
pod_report() {
    api PATCH "$PODS/$1/status" "{\"status\": {\"phase\": \"$2\",
        \"containerStatuses\": [{\"name\": \"executor\", \"state\": $3}]}}" >/dev/null || true
}

# pod_run POD NUMBER: returns when its container has ended.
pod_run() {
    local pod image secret words host=pod$2 code=0 reason=Error
    pod=$(api GET "$PODS/$1")
    image=$SUITE/images/$(jq -r '.spec.containers[0].image' <<<"$pod")
    if [[ ! -e $image ]]; then
        pod_report "$1" Pending '{"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}'
        return
    fi
    host_add "$host" "$2"
    echo "$1" >"$SUITE/$host/pod"
    mkdir "$SUITE/$host"/{scratch,secret}
    secret=$(jq -r '.spec.volumes[].secret.secretName // empty' <<<"$pod")
    api GET "${PODS%pods}secrets/$secret" | jq -j '.data.secret | @base64d' >"$SUITE/$host/secret/secret"
    while read -r volume path; do
        mkdir -p "$path"
        host_run "$host" mount --bind "/run/local/${volume#rdd-}" "$path"
    done < <(jq -r '.spec.containers[0].volumeMounts[] | "\(.name) \(.mountPath)"' <<<"$pod")
    # shellcheck disable=SC2016  # For jq.
    mapfile -d '' words < <(jq -j --arg image "$image" '.spec.containers[0] |
        ((.env[] | "\(.name)=\(.value)"), $image, .args[]) | gsub("[$][$]"; "$") + "\u0000"' <<<"$pod")

    pod_report "$1" Running '{"running": {}}'
    host_run "$host" env -i "${words[@]}" >"$SUITE/logs/executor-$host" 2>&1 || code=$?
    ((code == 137)) && reason=OOMKilled
    pod_report "$1" "$( ((code == 0)) && echo Succeeded || echo Failed)" "$(tail -n 5 "$SUITE/logs/executor-$host" |
        jq -Rs "{terminated: {exitCode: $code, reason: \"$reason\", message: .}}")"
    kill -KILL "${host_inits[$host]}"
}

# pod_signal POD SIGNAL: fails if its container does not run.
pod_signal() {
    local file
    file=$(grep -lszx "RDD_EXECUTOR_NAME=$1" /proc/[0-9]*/environ | head -n 1) || true
    [[ $file ]] && kill "-$2" "${file//[^0-9]/}"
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
