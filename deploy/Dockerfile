# From the top of a checkout, for amd64 or arm64:
#   docker build --file deploy/Dockerfile --tag redotap .
# The image holds Oracle Instant Client, which comes under Oracle's own licence.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
ARG TARGETARCH
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,id=redotap-$TARGETARCH \
    cargo build --locked --release --bin redotap && cp target/release/redotap /redotap

FROM scratch AS download-amd64
ADD --checksum=sha256:d6c79cbcf0ff209363e779855c690d4fc730aed847e9198a2c439bcf34760af5 \
    https://download.oracle.com/otn_software/linux/instantclient/2326000/instantclient-basic-linux.x64-23.26.0.0.0.zip /client.zip

FROM scratch AS download-arm64
ADD --checksum=sha256:9c9a32051e97f087016fb334b7ad5c0aea8511ca8363afd8e0dc6ec4fc515c32 \
    https://download.oracle.com/otn_software/linux/instantclient/2326000/instantclient-basic-linux.arm64-23.26.0.0.0.zip /client.zip

FROM download-$TARGETARCH AS download

# Basic rather than Basic Light, which knows only a few character sets.
FROM rust:1.95-bookworm AS client
COPY --from=download /client.zip /
RUN unzip -q /client.zip -x '*.jar' -d /unpacked && mv /unpacked/instantclient_* /instantclient

FROM debian:bookworm-slim
COPY --from=client /instantclient /opt/oracle/instantclient
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libaio1 \
    && rm -r /var/lib/apt/lists/* \
    && echo /opt/oracle/instantclient >/etc/ld.so.conf.d/oracle.conf && ldconfig \
    && useradd --uid 65532 --user-group --home-dir /tmp --shell /usr/sbin/nologin redotap \
    && install --directory --owner redotap /var/lib/redotap
COPY --from=build /redotap /usr/local/bin/
COPY LICENSE /usr/share/doc/redotap/
USER 65532:65532
# A redotap.toml that is mounted here is found without --config.
WORKDIR /etc/redotap
# The OpenSSL inside the binary does not know where Debian keeps its authorities.
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt \
    REDOTAP_HTTP_LISTEN=0.0.0.0:9464 \
    REDOTAP_BUFFER_SPILL_DIR=/var/lib/redotap
EXPOSE 9464
ENTRYPOINT ["redotap"]
CMD ["run"]
