package probe

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

func serveGRPC(t *testing.T, service *health.Server, options ...grpc.ServerOption) string {
	server, listener := grpc.NewServer(options...), listen(t)
	if service != nil {
		grpc_health_v1.RegisterHealthServer(server, service)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func TestGRPC(t *testing.T) {
	service := health.NewServer()
	address := serveGRPC(t, service)
	expect(t, must(GRPC(address, "", "")), patience, Healthy, "gRPC "+address+": SERVING")
	expect(t, must(GRPC(address, "absent", "")), patience, Unhealthy, "error code 5: unknown service")

	name := strings.Repeat("n", 200) // Its length takes two bytes on the wire.
	for number, status := range grpc_health_v1.HealthCheckResponse_ServingStatus_name {
		service.SetServingStatus(name, grpc_health_v1.HealthCheckResponse_ServingStatus(number))
		outcome := Unhealthy
		if status == "SERVING" {
			outcome = Healthy
		}
		expect(t, must(GRPC(address, name, "")), patience, outcome, ": "+status)
	}
	expect(t, must(GRPC(serveGRPC(t, nil), "", "")), patience, Unhealthy, "does not implement")

	silent := listen(t)
	p := must(GRPC(silent.Addr().String(), "", ""))
	expect(t, p, brief, NoAnswer, "no answer within")
	silent.Close()
	expect(t, p, patience, NoAnswer, "connection refused")
}

func TestGRPCOverTLS(t *testing.T) {
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	web.EnableHTTP2 = true
	web.StartTLS()
	defer web.Close()
	caFile := writeFile(t, caOf(web))
	address := serveGRPC(t, health.NewServer(), grpc.Creds(credentials.NewServerTLSFromCert(&web.TLS.Certificates[0])))
	expect(t, must(GRPC(address, "", caFile)), patience, Healthy, "SERVING")
	expect(t, must(GRPC(address, "", "")), patience, NoAnswer, address)
	expect(t, must(GRPC(web.Listener.Addr().String(), "", caFile)), patience,
		Unhealthy, "not a gRPC health answer: HTTP 200")
}

func TestAMalformedGRPCAnswerFails(t *testing.T) {
	response := &http.Response{Trailer: http.Header{"Grpc-Status": {"0"}}}
	for _, body := range []string{
		"", "\x00\x00", "\x01\x00\x00\x00\x02\x08\x01", "\x00\x00\x00\x00\x09\x08\x01", "\x00\x00\x00\x00\x01\x08",
	} {
		outcome, seen := judgeHealth(response, []byte(body))
		if outcome != Unhealthy || !strings.Contains(seen, "malformed") {
			t.Errorf("%q gave %s: %s", body, outcome, seen)
		}
	}
}
