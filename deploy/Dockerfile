# One image for both containers. From the repository's root:
#   docker build -f deploy/Dockerfile -t deliver:0.1.0 .

# The engine links against glibc, so this stage and the last are the same Debian release.
FROM rust:1.95-bookworm AS engine
WORKDIR /src
COPY proto proto
COPY rust rust
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/cache/cargo,sharing=locked \
    cargo build --release --locked --manifest-path rust/flight-engine/Cargo.toml --target-dir /cache/cargo && \
    install -D /cache/cargo/release/flight-engine /out/flight-engine

FROM node:20-bookworm-slim AS pages
WORKDIR /src
COPY web web
RUN npm --prefix web ci && npm --prefix web run build

FROM golang:1.26-bookworm AS programs
WORKDIR /src
COPY go.mod go.sum ./
COPY cmd cmd
COPY internal internal
COPY --from=pages /src/internal/studio/assets internal/studio/assets
COPY examples/recipes examples/recipes
RUN --mount=type=cache,target=/go/pkg/mod \
    --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOTOOLCHAIN=auto go build -trimpath -o /out/ ./cmd/...

FROM debian:bookworm-slim
# curl is for health checks where there is no kubelet. A new Docker volume
# takes its owner from the folder that it covers.
RUN apt-get update && \
    apt-get install --yes --no-install-recommends ca-certificates curl && \
    rm -rf /var/lib/apt/lists/* && \
    groupadd --gid 65532 deliver && \
    useradd --uid 65532 --gid 65532 --no-log-init --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin deliver && \
    install -d -o 65532 -g 65532 -m 0700 /var/lib/deliver /run/deliver /srv/deliver
COPY --from=engine /out/ /usr/local/bin/
COPY --from=programs /out/ /usr/local/bin/
COPY LICENSE /usr/share/doc/deliver/LICENSE
# Kubernetes can tell that a user is not root only from a number.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["deliver"]
CMD ["serve", "--data", "/var/lib/deliver/data", "--listen", ":8080"]
