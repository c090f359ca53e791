package manager

import (
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/admission"
)

// newRuntime returns controller-runtime's manager, with its servers and the election.
func (p *parts) newRuntime() (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	metrics, err := p.metricsServer()
	if err != nil {
		return nil, err
	}
	mgr, err := manager.New(p.config, manager.Options{
		Scheme: scheme, Logger: p.log, Controller: config.Controller{SkipNameValidation: new(true)},
		Metrics: metrics, HealthProbeBindAddress: p.probeAddress, PprofBindAddress: p.pprofAddress,
		WebhookServer: webhook.NewServer(webhook.Options{Host: p.webhookHost, Port: p.webhookPort, CertDir: p.webhookCertDir}),

		LeaderElection: p.leaderElect, LeaderElectionID: v1alpha1.LeaseName, LeaderElectionResourceLockInterface: p.lease,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &p.leaseDuration, RenewDeadline: new(p.renewDeadline()), RetryPeriod: new(retryPeriod),
	})
	if err != nil {
		return nil, fmt.Errorf("set up the manager: %w", err)
	}
	if !p.webhook {
		return mgr, nil
	}
	if err := requireCertificate("--webhook-cert-dir", p.webhookCertDir); err != nil {
		return nil, err
	}
	server := mgr.GetWebhookServer()
	server.Register(admission.Path, admission.New(scheme, p.rules.List))
	return mgr, mgr.AddReadyzCheck("webhook", server.StartedChecker())
}

func (o *Options) metricsServer() (metricsserver.Options, error) {
	options := metricsserver.Options{BindAddress: o.metricsAddress, SecureServing: o.metricsSecure, CertDir: o.metricsCertDir}
	if !o.metricsSecure {
		return options, nil
	}
	options.FilterProvider = filters.WithAuthenticationAndAuthorization
	if o.metricsCertDir == "" {
		return options, nil
	}
	// The server would fall back to a self-signed certificate without a word.
	return options, requireCertificate("--metrics-cert-dir", o.metricsCertDir)
}

func requireCertificate(flag, dir string) error {
	for _, name := range []string{"tls.crt", "tls.key"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("%s must hold tls.crt and tls.key: %w", flag, err)
		}
	}
	return nil
}
