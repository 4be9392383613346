# One image for the driver and its executors. Build it in your crate's folder:
#   docker build --build-arg PROGRAM=your-binary --tag registry.example/job:1 .
FROM rust:1-bookworm AS build
ARG PROGRAM
WORKDIR /source
COPY . .
RUN cargo build --release --bin "$PROGRAM" && cp "target/release/$PROGRAM" /job

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /job /usr/local/bin/job
USER 65534
WORKDIR /tmp
ENTRYPOINT ["/usr/local/bin/job"]
