# shellcheck shell=bash
# Finds, starts and stops the MinIO server that the tests use. Source it from the repository root.

# Sets MINIO to the server's path: the one on PATH, or else conda-forge's, installed under target/.
minio_find() {
    local prefix=$PWD/target/minio installer
    MINIO=$(command -v minio) && return
    MINIO=$prefix/bin/minio
    [[ -x $MINIO ]] && return
    for installer in micromamba mamba conda; do
        if command -v "$installer" >/dev/null; then
            echo "Installing MinIO into $prefix with $installer"
            "$installer" create --quiet --yes --prefix "$prefix" \
                --override-channels --channel conda-forge minio-server >/dev/null && return
            echo "$installer could not install minio-server" >&2
            return 1
        fi
    done
    return 1
}

# minio_start [ADDRESS]: starts MINIO on a free port of ADDRESS (127.0.0.1 by default), and exports
# RDD_TEST_S3_ENDPOINT, RDD_TEST_S3_KEY_ID and RDD_TEST_S3_SECRET_KEY. Call minio_stop on exit.
minio_start() {
    local address=${1:-127.0.0.1} port
    minio_folder=$(mktemp -d)
    export RDD_TEST_S3_KEY_ID=rdd-tests RDD_TEST_S3_SECRET_KEY=secret-$RANDOM$RANDOM$RANDOM
    for _ in 1 2 3 4 5; do
        # Below the range from which the system hands out ports.
        port=$((20000 + RANDOM % 10000))
        export RDD_TEST_S3_ENDPOINT=http://$address:$port
        MINIO_ROOT_USER=$RDD_TEST_S3_KEY_ID MINIO_ROOT_PASSWORD=$RDD_TEST_S3_SECRET_KEY \
            MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off MINIO_SITE_REGION=us-east-1 \
            "$MINIO" server "$minio_folder/data" --address "$address:$port" \
            --certs-dir "$minio_folder/certs" >"$minio_folder/log" 2>&1 &
        minio_pid=$!
        minio_wait && return
        kill "$minio_pid" 2>/dev/null || true
    done
    echo "MinIO did not start:" >&2
    cat "$minio_folder/log" >&2
    return 1
}

# Waits until the server has said that it listens, and can serve.
minio_wait() {
    local deadline=$((SECONDS + 60))
    while ((SECONDS < deadline)) && kill -0 "$minio_pid" 2>/dev/null; do
        grep -q "$RDD_TEST_S3_ENDPOINT" "$minio_folder/log" &&
            curl --silent --fail --noproxy '*' --max-time 5 \
                "$RDD_TEST_S3_ENDPOINT/minio/health/cluster" && return
        sleep 0.2
    done
    return 1
}

# minio_bucket NAME: creates a bucket.
minio_bucket() {
    curl --silent --show-error --fail --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3 \
        --user "$RDD_TEST_S3_KEY_ID:$RDD_TEST_S3_SECRET_KEY" --request PUT "$RDD_TEST_S3_ENDPOINT/$1"
}

# Points the AWS_* variables, and so every program that is started from now on, at the server.
minio_export_aws() {
    export AWS_ENDPOINT_URL=$RDD_TEST_S3_ENDPOINT AWS_REGION=us-east-1 \
        AWS_ACCESS_KEY_ID=$RDD_TEST_S3_KEY_ID AWS_SECRET_ACCESS_KEY=$RDD_TEST_S3_SECRET_KEY
    unset AWS_ENDPOINT_URL_S3 AWS_SESSION_TOKEN
}

minio_stop() {
    if [[ -n ${minio_pid:-} ]]; then
        kill "$minio_pid" 2>/dev/null || true
        wait "$minio_pid" 2>/dev/null || true
    fi
    [[ -z ${minio_folder:-} ]] || rm -rf "$minio_folder"
    minio_pid='' minio_folder=''
}
