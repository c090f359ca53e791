package settings

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

type env = map[string]string

// parse starts from the three variables of an existing manifest.
func parse(changes env, args ...string) (Settings, error) {
	all := env{"NODE_NAME": "n1", "CONDITION_TYPE": "example.com/Up", "CHECK_ENDPOINT": "http://127.0.0.1:1/up"}
	maps.Copy(all, changes)
	return Parse(args, func(name string) string { return all[name] })
}

func TestGoodSettings(t *testing.T) {
	for name, tc := range map[string]struct {
		env    env
		args   []string
		change func(*Settings)
	}{
		"defaults":     {change: func(*Settings) {}},
		"klog's flags": {args: []string{"-v=0", "--logtostderr"}, change: func(*Settings) {}},
		"variables": {
			env: env{
				"NODE_NAME": "n2\r\n", "CHECK_INTERVAL": "1s", "HEARTBEAT_PERIOD": "1m",
				"CHECK_TIMEOUT": "2s", "IMPERSONATE_NODE": "true",
				"METRICS_BIND_ADDRESS": "0", "FAILURE_THRESHOLD": "3", "SUCCESS_THRESHOLD": "2", "REPORT_ONCE": "true",
			},
			change: func(s *Settings) {
				s.Node, s.Impersonate = "n2", true
				s.Interval, s.Heartbeat, s.Timeout = time.Second, time.Minute, 2*time.Second
				s.MetricsAddress, s.FailureThreshold, s.SuccessThreshold, s.Once = "", 3, 2, true
			},
		},
		"flags win": {
			env:    env{"IMPERSONATE_NODE": "true"},
			args:   []string{"--node-name", "n3", "--impersonate-node=false", "--once"},
			change: func(s *Settings) { s.Node, s.Once = "n3", true },
		},
		"bad periods give way to the defaults": {
			env: env{"CHECK_INTERVAL": "30", "HEARTBEAT_PERIOD": "0s", "IMPERSONATE_NODE": "no"},
			change: func(s *Settings) {
				s.Warnings = []string{
					`CHECK_INTERVAL (--check-interval) is "30", ` +
						`but must be a positive duration, such as 30s; using 30s`,
					`HEARTBEAT_PERIOD (--heartbeat-period) is "0s", ` +
						`but must be a positive duration, such as 30s; using 5m0s`,
					`IMPERSONATE_NODE (--impersonate-node) is "no", but must be true or false; using false`,
				}
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := Settings{
				Node: "n1", ConditionType: "example.com/Up",
				Interval: 30 * time.Second, Timeout: 10 * time.Second, Heartbeat: 5 * time.Minute,
				FailureThreshold: 1, SuccessThreshold: 1, MetricsAddress: ":9445",
			}
			tc.change(&want)
			got, err := parse(tc.env, tc.args...)
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Settings{}, "Probe")); err != nil || diff != "" {
				t.Errorf("error %v, settings (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestEachProbeCanBeChosen(t *testing.T) {
	for want, args := range map[string][]string{
		"GET https://[::1]:1/up":       {"--check-endpoint=https://me:pw@[::1]:1/up?key=k"},
		"TCP localhost:1":              {"--check-tcp=localhost:1"},
		"gRPC 127.0.0.1:1 service cni": {"--check-grpc=127.0.0.1:1", "--check-grpc-service=cni"},
		"exec /bin/check":              {`--check-exec=["/bin/check", "--key=k"]`},
		"file /run/up":                 {"--check-file=/run/up"},
	} {
		if got, err := parse(env{"CHECK_ENDPOINT": ""}, args...); err != nil || got.Probe.String() != want {
			t.Errorf("%v gave %q, %v; want %q", args, got.Probe, err, want)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	const noURL = "--check-endpoint= "
	for args, want := range map[string]string{
		"--node-name=":                                 "NODE_NAME (--node-name) is required",
		"--node-name=$(NODE_NAME)":                     "NODE_NAME",
		"--node-name=../pods":                          "NODE_NAME",
		"--condition-type=":                            "CONDITION_TYPE (--condition-type) is required",
		"--condition-type=Ready":                       "belongs to Kubernetes",
		"--condition-type=DiskPressure":                "belongs to Kubernetes",
		"--condition-type=a\x1bb":                      "CONDITION_TYPE",
		"--condition-type=" + strings.Repeat("t", 317): "at most 316",
		"--check-endpoint=":                            "a probe is required: set CHECK_ENDPOINT",
		"--check-file=/up": "CHECK_ENDPOINT (--check-endpoint) " +
			"and CHECK_FILE (--check-file) are both set",
		"--check-endpoint=localhost:80":               "CHECK_ENDPOINT (--check-endpoint) must be a URL",
		"--check-endpoint=http://me:s3cret@h:port":    "CHECK_ENDPOINT (--check-endpoint) must be a URL",
		noURL + "--check-tcp=8080":                    "CHECK_TCP (--check-tcp) must be host:port",
		noURL + "--check-tcp=h:70000":                 "CHECK_TCP",
		noURL + "--check-grpc=me@h:1":                 "CHECK_GRPC",
		noURL + "--check-exec=check,s3cret":           "CHECK_EXEC (--check-exec) must be a JSON list",
		noURL + "--check-exec=[]":                     "CHECK_EXEC (--check-exec) must name a program",
		noURL + "--check-file=/up --check-ca-file=/c": "CHECK_CA_FILE (--check-ca-file) needs",
		"--check-ca-file=settings.go": "CHECK_CA_FILE (--check-ca-file): " +
			"settings.go holds no PEM certificate",
		"--check-grpc-service=cni": "CHECK_GRPC_SERVICE",
		"--check-timeout=0":        "CHECK_TIMEOUT",
		"--failure-threshold=0":    "FAILURE_THRESHOLD",
		"--success-threshold=two":  "SUCCESS_THRESHOLD",
		"--once=maybe":             "REPORT_ONCE",
		"--once s3cret":            "no flag",
		"--nope":                   "-nope",
	} {
		_, err := parse(nil, strings.Fields(args)...)
		got := fmt.Sprint(err)
		if !strings.Contains(got, want) || strings.Contains(got, "s3cret") || strings.Contains(got, "\n") {
			t.Errorf("%q gave %q, want one line with %q", args, got, want)
		}
	}
}

func TestTheDocsListEverySetting(t *testing.T) {
	code := func(s string) string {
		if s == "" {
			return ""
		}
		return "`" + s + "`"
	}
	table := "| Variable | Flag | Default | Meaning |\n|---|---|---|---|\n"
	for _, s := range All() {
		table += fmt.Sprintf("| %s | %s | %s | %s |\n", code(s.Variable), code("--"+s.Flag), code(s.Default), s.Usage)
	}
	page, err := os.ReadFile("../../../docs/reporter.md")
	if err != nil || !strings.Contains(string(page), table+"\n") {
		t.Errorf("docs/reporter.md (read error: %v) must hold this table:\n%s", err, table)
	}
}
