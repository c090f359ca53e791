package probe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// This file makes the one call of grpc.health.v1 over net/http, because linking
// grpc-go takes the reporter past its memory target. The tests use grpc-go's server.

// frameHeader is the length of a gRPC message's prefix: a compression flag and a 32-bit size.
const frameHeader = 5

// servingStatuses names the values of HealthCheckResponse.ServingStatus.
var servingStatuses = map[uint64]string{0: "UNKNOWN", 1: "SERVING", 2: "NOT_SERVING", 3: "SERVICE_UNKNOWN"}

// GRPC passes while the standard health service at host:port says SERVING of a
// service; an empty one means the whole server. With a caFile it uses TLS.
func GRPC(address, service, caFile string) (Probe, error) {
	if !isHostPort(address) {
		return Probe{}, errors.New("must be host:port, such as 127.0.0.1:9090")
	}
	endpoint := url.URL{Scheme: "http", Host: address, Path: "/grpc.health.v1.Health/Check"}
	if caFile != "" {
		endpoint.Scheme = "https"
	}
	message := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), service)
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	target := "gRPC " + address
	if service != "" {
		target += " service " + service
	}
	return Probe{target: target, check: func(ctx context.Context) (Outcome, string) {
		return callHealth(ctx, endpoint.String(), caFile, frame)
	}}, nil
}

func callHealth(ctx context.Context, endpoint, caFile string, frame []byte) (Outcome, string) {
	transport, err := newTransport(ctx, caFile)
	if err != nil {
		return NoAnswer, err.Error()
	}
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(frame))
	if err != nil {
		return NoAnswer, withoutURL(err)
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "User-Agent": {userAgent}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return NoAnswer, err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRead))
	if err != nil {
		return NoAnswer, err.Error()
	}
	return judgeHealth(response, body)
}

func judgeHealth(response *http.Response, body []byte) (Outcome, string) {
	// A call that fails at once has its trailers among the headers.
	trailer := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	switch code := trailer("Grpc-Status"); code {
	case "0":
	case "":
		return Unhealthy, "not a gRPC health answer: HTTP " + response.Status
	case "12":
		return Unhealthy, "the server does not implement grpc.health.v1.Health"
	default:
		message, _ := url.PathUnescape(trailer("Grpc-Message")) // The code alone will do.
		return Unhealthy, withOutput("error code "+code, message)
	}
	// HealthCheckResponse has the wire form of UInt64Value: a varint in field 1.
	var status wrapperspb.UInt64Value
	if len(body) < frameHeader || body[0] != 0 || int(binary.BigEndian.Uint32(body[1:])) != len(body)-frameHeader ||
		proto.Unmarshal(body[frameHeader:], &status) != nil {
		return Unhealthy, "malformed gRPC health answer"
	}
	name := cmp.Or(servingStatuses[status.GetValue()], fmt.Sprintf("status %d", status.GetValue()))
	if name != "SERVING" {
		return Unhealthy, name
	}
	return Healthy, name
}
