# One image for the driver and its executors. Build it in your crate's folder:
#   docker build --build-arg PROGRAM=your-binary --build-context rdd=PATH_OF_RDD --tag registry.example/job:1 .
# Leave out --build-context if you did not add rdd-rs by its path. This empty stage then stands in.
FROM scratch AS rdd
WORKDIR /

FROM rust:1-bookworm AS build
ARG PROGRAM
COPY --from=rdd . /rdd/
WORKDIR /source
COPY . .
# This changes only the path, and keeps the features.
RUN if [ -e /rdd/Cargo.toml ]; then cargo add rdd-rs --path /rdd; fi
RUN cargo build --release --bin "$PROGRAM" && cp "target/release/$PROGRAM" /job

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /job /usr/local/bin/job
USER 65534
WORKDIR /tmp
ENTRYPOINT ["/usr/local/bin/job"]
