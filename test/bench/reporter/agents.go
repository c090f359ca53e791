package main

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

// benchCase is one way to run the reporter.
type benchCase struct {
	name        string
	impersonate bool
	args        []string
}

// startAgents starts healthy agents, and returns the cases that probe them.
func startAgents(dir string) (cases []benchCase, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	rpc := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(rpc, health.NewServer())
	go func() { _ = rpc.Serve(listener) }() // If it fails, so does its case.
	healthy := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	plain, secure := httptest.NewServer(healthy), httptest.NewTLSServer(healthy)
	stop = func() {
		rpc.Stop()
		plain.Close()
		secure.Close()
	}
	caFile := filepath.Join(dir, "agent-ca.pem")
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	if err := os.WriteFile(caFile, ca, 0o600); err != nil {
		stop()
		return nil, nil, err
	}
	return []benchCase{
		{name: "HTTP", args: []string{"--check-endpoint", plain.URL}},
		{
			name: "HTTP, impersonating", impersonate: true,
			args: []string{"--check-endpoint", plain.URL, "--impersonate-node"},
		},
		{name: "HTTPS", args: []string{"--check-endpoint", secure.URL, "--check-ca-file", caFile}},
		{name: "gRPC", args: []string{"--check-grpc", listener.Addr().String()}},
		{name: "exec (without the command's own memory)", args: []string{"--check-exec", `["true"]`}},
	}, stop, nil
}
