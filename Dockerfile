# For those who build with an engine. `make images` needs none, and its result is reproducible.
#   docker build -t node-readiness-controller .
#   docker build -t node-readiness-reporter --target reporter .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -tags=grpcnotrace -o /out/ \
    -ldflags "-s -w -X github.com/nodereadinesscontroller/node-readiness-controller/internal/version.release=$VERSION" \
    ./cmd/manager ./cmd/readiness-condition-reporter ./cmd/helm-hook

FROM scratch AS base
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 65532:65532

FROM base AS reporter
COPY --from=build /out/readiness-condition-reporter /reporter
ENTRYPOINT ["/reporter"]

FROM base AS manager
COPY --from=build /out/manager /manager
COPY --from=build /out/helm-hook /helm-hook
ENTRYPOINT ["/manager"]
