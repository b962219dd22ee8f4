# From the root of a checkout: docker build -f deploy/Dockerfile -t director .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
# .git comes too, as the version is read from it.
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOTOOLCHAIN=auto GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags='-s -w' -o /out/director ./cmd/director \
 && mkdir /out/empty

# Root certificates, /tmp and a user, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/director /usr/bin/director
# The config's folder is root's, so that a state cannot land in the container's own layer unnoticed.
COPY --from=build --chown=0:0 /out/empty /etc/director
COPY --from=build --chown=65532:65532 /out/empty /var/lib/director
USER 65532:65532
ENV HOME=/var/lib/director
WORKDIR /etc/director
VOLUME /var/lib/director
EXPOSE 9750
ENTRYPOINT ["/usr/bin/director"]
CMD ["run", "/etc/director", "--listen", ":9750"]
