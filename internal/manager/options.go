package manager

import (
	"errors"
	"flag"
	"fmt"
	"time"

	"go.uber.org/zap/zapcore"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

const (
	maxStatusNodeLimit = 5000
	// retryPeriod is how often the lease is renewed or asked for. It bounds a clean hand-over.
	retryPeriod      = time.Second
	minLeaseDuration = 3 * retryPeriod
)

// Options are the manager's flags.
type Options struct {
	Version bool

	metricsAddress, metricsCertDir, probeAddress, pprofAddress string
	metricsSecure, nodeStateMetrics, nodeReadinessEvaluation   bool

	leaderElect    bool
	leaseNamespace string
	leaseDuration  time.Duration

	webhook                     bool
	webhookHost, webhookCertDir string
	webhookPort                 int

	qps                                              float64
	burst, nodeWorkers, ruleWorkers, statusNodeLimit int

	taskRetention time.Duration

	zap zap.Options
}

// Bind defines the flags.
func (o *Options) Bind(flags *flag.FlagSet) {
	flags.BoolVar(&o.Version, "version", false, "Print the version and exit.")
	config.RegisterFlags(flags)

	flags.StringVar(&o.metricsAddress, "metrics-bind-address", "0",
		"Address to serve /metrics on, such as :8080. 0 turns it off.")
	flags.BoolVar(&o.metricsSecure, "metrics-secure", false,
		"Serve metrics over TLS, and only to callers that the API server authenticates and authorizes.")
	flags.StringVar(&o.metricsCertDir, "metrics-cert-dir", "",
		"Directory with tls.crt and tls.key for --metrics-secure, loaded when they appear or change. "+
			"Without this flag the certificate is self-signed.")
	flags.BoolVar(&o.nodeStateMetrics, "enable-node-state-metrics", false, "Export node_readiness_nodes_by_state.")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081",
		"Address to serve /healthz and /readyz on. 0 turns it off.")
	flags.StringVar(&o.pprofAddress, "pprof-bind-address", "",
		"Address to serve pprof profiles on. Empty or 0 turns it off.")

	flags.BoolVar(&o.leaderElect, "leader-elect", false, "Use leader election, so that several replicas can run.")
	flags.StringVar(&o.leaseNamespace, "leader-election-namespace", "",
		"Namespace of the lease. The default is the pod's own.")
	flags.DurationVar(&o.leaseDuration, "leader-elect-lease-duration", 15*time.Second,
		"How long other replicas wait before they replace a leader that has stopped renewing the lease. "+
			"The leader exits after two thirds of this time.")

	flags.BoolVar(&o.webhook, "enable-webhook", false, "Serve the validating webhook.")
	flags.StringVar(&o.webhookHost, "webhook-bind-host", "", "Address that the webhook listens on. The default is all.")
	flags.IntVar(&o.webhookPort, "webhook-port", 9443, "Port of the webhook.")
	flags.StringVar(&o.webhookCertDir, "webhook-cert-dir", "/tmp/k8s-webhook-server/serving-certs",
		"Directory with the webhook's tls.crt and tls.key, loaded when they appear or change.")

	flags.Float64Var(&o.qps, "kube-api-qps", -1,
		"Maximum requests per second to the API server, not counting leader election. -1 means no client-side limit.")
	flags.IntVar(&o.burst, "kube-api-burst", -1,
		"Maximum burst of requests under --kube-api-qps. -1 means the same number as that flag.")
	flags.IntVar(&o.nodeWorkers, "node-concurrent-reconciles", 32, "Number of nodes to reconcile at the same time.")
	flags.IntVar(&o.ruleWorkers, "rule-concurrent-reconciles", 1, "Number of rules to reconcile at the same time.")
	flags.IntVar(&o.statusNodeLimit, "status-node-limit", 500,
		"Maximum number of nodes listed in a rule's status, up to 5000. The counts always cover all nodes.")
	flags.DurationVar(&o.taskRetention, "task-retention", 7*24*time.Hour,
		"How long a NodeReadinessTask is kept after it has ended.")
	flags.BoolVar(&o.nodeReadinessEvaluation, "enable-node-readiness-evaluation", false,
		"Keep a NodeReadinessEvaluation for each node, with its results, start-up times and history.")

	// The errors of a controller are expected ones, and their stack says nothing.
	o.zap.StacktraceLevel = zapcore.PanicLevel
	o.zap.BindFlags(flags)
}

// Validate names each flag whose value cannot work.
func (o *Options) Validate() error {
	var faults []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	require(o.statusNodeLimit >= 0 && o.statusNodeLimit <= maxStatusNodeLimit, "--status-node-limit is %d: use 0 to %d",
		o.statusNodeLimit, maxStatusNodeLimit)
	require(o.nodeWorkers >= 1, "--node-concurrent-reconciles is %d: use 1 or more", o.nodeWorkers)
	require(o.ruleWorkers >= 1, "--rule-concurrent-reconciles is %d: use 1 or more", o.ruleWorkers)
	require(o.leaseDuration >= minLeaseDuration, "--leader-elect-lease-duration is %s: use %s or more", o.leaseDuration,
		minLeaseDuration)
	require(o.taskRetention >= 0, "--task-retention is %s: use 0s or more", o.taskRetention)
	require(o.webhookPort >= 1 && o.webhookPort <= 65535, "--webhook-port is %d: use 1 to 65535", o.webhookPort)
	return errors.Join(faults...)
}

func (o *Options) renewDeadline() time.Duration { return o.leaseDuration * 2 / 3 }
