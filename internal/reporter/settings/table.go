package settings

import (
	"flag"
	"fmt"
	"io"

	"k8s.io/klog/v2"
)

// Setting is a flag and the environment variable behind it.
type Setting struct {
	Flag, Variable string
	// Value names the kind of value, and is empty for a switch.
	Value          string
	Default, Usage string
}

// String names the setting in an error.
func (s Setting) String() string {
	if s.Variable == "" {
		return "--" + s.Flag
	}
	return fmt.Sprintf("%s (--%s)", s.Variable, s.Flag)
}

var (
	nodeName      = Setting{"node-name", "NODE_NAME", "name", "", "The Node to write to. Required."}
	conditionType = Setting{"condition-type", "CONDITION_TYPE", "type", "",
		"The condition to write, such as example.com/CNIReady. Required."}
	checkEndpoint = Setting{"check-endpoint", "CHECK_ENDPOINT", "url", "",
		"Probe: a GET of this HTTP or HTTPS URL is answered with 2xx."}
	checkTCP = Setting{"check-tcp", "CHECK_TCP", "host:port", "",
		"Probe: this address accepts a TCP connection."}
	checkGRPC = Setting{"check-grpc", "CHECK_GRPC", "host:port", "",
		"Probe: the gRPC health service at this address says SERVING."}
	checkExec = Setting{"check-exec", "CHECK_EXEC", "json", "",
		"Probe: this command exits with 0. A JSON list of the program and its arguments; no shell runs it."}
	checkFile        = Setting{"check-file", "CHECK_FILE", "path", "", "Probe: this path exists."}
	checkGRPCService = Setting{"check-grpc-service", "CHECK_GRPC_SERVICE", "name", "",
		"The service that a gRPC probe asks about. Empty means the whole server."}
	checkCAFile = Setting{"check-ca-file", "CHECK_CA_FILE", "path", "",
		"PEM certificates to trust for HTTPS, in place of the system's. Turns on TLS for gRPC."}
	checkInterval = Setting{"check-interval", "CHECK_INTERVAL", "duration", DefaultInterval.String(),
		"The time between probes."}
	checkTimeout     = Setting{"check-timeout", "CHECK_TIMEOUT", "duration", "10s", "The time limit of one probe."}
	failureThreshold = Setting{"failure-threshold", "FAILURE_THRESHOLD", "count", "1",
		"Failures in a row that turn the condition False."}
	successThreshold = Setting{"success-threshold", "SUCCESS_THRESHOLD", "count", "1",
		"Passes in a row that turn the condition True."}
	heartbeatPeriod = Setting{"heartbeat-period", "HEARTBEAT_PERIOD", "duration", DefaultHeartbeat.String(),
		"The longest time between writes."}
	impersonateNode = Setting{"impersonate-node", "IMPERSONATE_NODE", "", "false",
		"Act as the user system:node:NAME, with get and update only."}
	metricsAddress = Setting{"metrics-bind-address", "METRICS_BIND_ADDRESS", "address", ":9445",
		"Where to serve /metrics and /healthz. 0 turns them off."}
	once = Setting{"once", "REPORT_ONCE", "", "false",
		"Probe, write and exit: with 0 if the condition is True, with 3 if it is False."}
	kubeconfig = Setting{"kubeconfig", "", "path", "",
		"The cluster to use. Without it: $KUBECONFIG, ~/.kube/config, then the pod's service account."}
	showVersion = Setting{"version", "", "", "false", "Print the version and exit."}
)

// All returns the settings in the order of the help text.
func All() []Setting {
	return []Setting{
		nodeName, conditionType, checkEndpoint, checkTCP, checkGRPC, checkExec, checkFile,
		checkGRPCService, checkCAFile, checkInterval, checkTimeout, failureThreshold, successThreshold,
		heartbeatPeriod, impersonateNode, metricsAddress, once, kubeconfig, showVersion,
	}
}

// PrintHelp explains every setting.
func PrintHelp(out io.Writer) {
	fmt.Fprint(out, `Usage: readiness-condition-reporter [flags]

Probes a local agent, and writes the result as one condition of a Node.
Set the node, the condition and exactly one probe. A flag wins over its variable.

`)
	for _, s := range All() {
		fmt.Fprintf(out, "  %-36s%s\n    \t%s", "--"+s.Flag+" "+s.Value, s.Variable, s.Usage)
		if s.Value != "" && s.Default != "" {
			fmt.Fprintf(out, " (default %s)", s.Default)
		}
		fmt.Fprintln(out)
	}
	fmt.Fprint(out, "\nLogging:\n")
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	logging.SetOutput(out)
	logging.PrintDefaults()
}
