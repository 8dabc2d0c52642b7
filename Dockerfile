FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=0.0.0-dev
RUN packaging/build --out /out "$VERSION" "linux/$TARGETARCH" && mv /out/warren-* /out/warren

# Alpine brings CA certificates for webhooks, and a shell for health checks.
FROM alpine:3.22
COPY --from=build /out/warren /usr/local/bin/warren
COPY packaging/image/rabbitmq-health-check /usr/local/bin/rabbitmq-diagnostics
COPY packaging/image/rabbitmq-health-check /usr/local/bin/rabbitmqctl
RUN install -d -o 10001 -g 10001 -m 700 /var/lib/warren
ENV WARREN_BIND=0.0.0.0 WARREN_DATA_DIR=/var/lib/warren container=oci
USER 10001:10001
VOLUME /var/lib/warren
EXPOSE 5672 5671 5671/udp 15672 61613
HEALTHCHECK --interval=5s --timeout=5s --start-period=5m CMD ["warren", "ready"]
ENTRYPOINT ["warren"]
CMD ["serve"]
