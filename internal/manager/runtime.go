package manager

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/admission"
)

// newRuntime returns controller-runtime's manager, with its servers and the election.
func (p *parts) newRuntime(ctx context.Context) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	metricsCertificate := &certificate{flag: "--metrics-cert-dir", dir: p.metricsCertDir}
	webhookCertificate := &certificate{flag: "--webhook-cert-dir", dir: p.webhookCertDir}
	mgr, err := manager.New(p.config, manager.Options{
		Scheme: scheme, Logger: p.log, Controller: config.Controller{SkipNameValidation: new(true)},
		HealthProbeBindAddress: p.probeAddress, PprofBindAddress: p.pprofAddress,
		Metrics: p.metricsServer(metricsCertificate), WebhookServer: p.webhookServer(webhookCertificate),

		LeaderElection: p.leaderElect, LeaderElectionID: v1alpha1.LeaseName, LeaderElectionResourceLockInterface: p.lease,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &p.leaseDuration, RenewDeadline: new(p.renewDeadline()), RetryPeriod: new(retryPeriod),
	})
	if err != nil {
		return nil, fmt.Errorf("set up the manager: %w", err)
	}
	if p.metricsNeedCertificate() {
		go metricsCertificate.watch(ctx, p.log)
		if err := mgr.AddReadyzCheck("metrics-certificate", metricsCertificate.checkLoaded); err != nil {
			return nil, err
		}
	}
	if !p.webhook {
		return mgr, nil
	}
	go webhookCertificate.watch(ctx, p.log)
	server := mgr.GetWebhookServer()
	server.Register(admission.Path, admission.New(scheme, p.rules.List))
	// This check makes a handshake, so it needs the certificate too.
	return mgr, mgr.AddReadyzCheck("webhook", server.StartedChecker())
}

func (o *Options) metricsNeedCertificate() bool {
	return o.metricsAddress != "0" && o.metricsSecure && o.metricsCertDir != ""
}

func (o *Options) metricsServer(c *certificate) metricsserver.Options {
	options := metricsserver.Options{BindAddress: o.metricsAddress, SecureServing: o.metricsSecure}
	if o.metricsSecure {
		options.FilterProvider = newScrapeFilter
	}
	if o.metricsNeedCertificate() {
		options.TLSOpts = append(options.TLSOpts, c.configure)
	}
	return options
}

func (o *Options) webhookServer(c *certificate) webhook.Server {
	options := webhook.Options{Host: o.webhookHost, Port: o.webhookPort}
	options.TLSOpts = append(options.TLSOpts, c.configure)
	return webhook.NewServer(options)
}
