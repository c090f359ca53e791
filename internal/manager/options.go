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

	zap zap.Options
}

// Bind defines the flags.
func (o *Options) Bind(flags *flag.FlagSet) {
	flags.BoolVar(&o.Version, "version", false, "Print the version and exit.")
	config.RegisterFlags(flags)

	flags.StringVar(&o.metricsAddress, "metrics-bind-address", "0", "Address to serve /metrics on, such as :8080. 0 is off.")
	flags.BoolVar(&o.metricsSecure, "metrics-secure", false, "Serve metrics over TLS, and only to callers that the API server authenticates and authorizes.")
	flags.StringVar(&o.metricsCertDir, "metrics-cert-dir", "", "Folder with tls.crt and tls.key for --metrics-secure, read again when they change. Without it the certificate is self-signed.")
	flags.BoolVar(&o.nodeStateMetrics, "enable-node-state-metrics", false, "Export node_readiness_nodes_by_state.")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "Address to serve /healthz and /readyz on. 0 is off.")
	flags.StringVar(&o.pprofAddress, "pprof-bind-address", "", "Address to serve Go's profiles on. Empty or 0 is off.")

	flags.BoolVar(&o.leaderElect, "leader-elect", false, "Act only while holding the lease, so that several replicas can run.")
	flags.StringVar(&o.leaseNamespace, "leader-election-namespace", "", "Namespace of the lease. The default is the pod's own.")
	flags.DurationVar(&o.leaseDuration, "leader-elect-lease-duration", 15*time.Second,
		"How long a standby waits for a silent leader. A leader that cannot renew for two thirds of it stops.")

	flags.BoolVar(&o.webhook, "enable-webhook", false, "Serve the validating webhook.")
	flags.StringVar(&o.webhookHost, "webhook-bind-host", "", "Address that the webhook listens on. The default is all.")
	flags.IntVar(&o.webhookPort, "webhook-port", 9443, "Port of the webhook.")
	flags.StringVar(&o.webhookCertDir, "webhook-cert-dir", "/tmp/k8s-webhook-server/serving-certs", "Folder with the webhook's tls.crt and tls.key, read again when they change.")

	flags.Float64Var(&o.qps, "kube-api-qps", -1, "Requests a second to the API server, the lease apart. -1 leaves the limit to the server.")
	flags.IntVar(&o.burst, "kube-api-burst", -1, "Requests that may go at once under --kube-api-qps. -1 is one second's worth.")
	flags.IntVar(&o.nodeWorkers, "node-concurrent-reconciles", 16, "Nodes that are worked on at once.")
	flags.IntVar(&o.ruleWorkers, "rule-concurrent-reconciles", 1, "Rules whose status is written at once.")
	flags.IntVar(&o.statusNodeLimit, "status-node-limit", 500, "The most nodes that a rule's status lists, up to 5000. Its counts are always exact.")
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
	require(o.statusNodeLimit >= 0 && o.statusNodeLimit <= maxStatusNodeLimit, "--status-node-limit is %d: use 0 to %d", o.statusNodeLimit, maxStatusNodeLimit)
	require(o.nodeWorkers >= 1, "--node-concurrent-reconciles is %d: use 1 or more", o.nodeWorkers)
	require(o.ruleWorkers >= 1, "--rule-concurrent-reconciles is %d: use 1 or more", o.ruleWorkers)
	require(o.leaseDuration >= minLeaseDuration, "--leader-elect-lease-duration is %s: use %s or more", o.leaseDuration, minLeaseDuration)
	require(o.webhookPort >= 1 && o.webhookPort <= 65535, "--webhook-port is %d: use 1 to 65535", o.webhookPort)
	return errors.Join(faults...)
}

func (o *Options) renewDeadline() time.Duration { return o.leaseDuration * 2 / 3 }
