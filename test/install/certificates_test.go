package install

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestPodsStartWithoutTheirCertificates(t *testing.T) {
	for way, all := range map[string]objects{
		"Kustomize": kustomize(t, "config/overlays/full"), "the chart": render(t, everyValue),
	} {
		volumes := all.deployment(t).Spec.Template.Spec.Volumes
		if len(volumes) != 2 {
			t.Errorf("with %s the volumes are %v, want one for each certificate", way, volumes)
		}
		for _, volume := range volumes {
			if !ptr.Deref(volume.Secret.Optional, false) {
				t.Errorf("with %s the pod waits for the Secret %s", way, volume.Secret.SecretName)
			}
		}
	}
}

func TestManagerReleasesNodesBeforeItHasCertificates(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{})
	port, err := testcluster.FreePort()
	e.Must(err)
	metricsDir, webhookDir := t.TempDir(), t.TempDir()
	rule := harness.NewRule("gate", "a")
	e.Create(rule, harness.NewNode("only", "a", harness.TaintOf(rule)))
	manager := e.Launch(e.Account(), harness.Elect("--metrics-secure", "--metrics-cert-dir", metricsDir,
		"--enable-webhook", "--webhook-bind-host=127.0.0.1", fmt.Sprint("--webhook-port=", port),
		"--webhook-cert-dir", webhookDir)...)
	e.SetAgent("only", corev1.ConditionTrue)
	e.AwaitReleased("only", rule)

	for _, server := range []struct{ flag, dir, address, check string }{
		{"--metrics-cert-dir", metricsDir, manager.MetricsAddress, "metrics-certificate"},
		{"--webhook-cert-dir", webhookDir, fmt.Sprint("127.0.0.1:", port), "webhook"},
	} {
		e.AwaitLog(server.flag + " must hold tls.crt and tls.key")
		if handshake(server.address, &tls.Config{InsecureSkipVerify: true}) == nil {
			t.Errorf("with an empty %s, its server shows some other certificate", server.flag)
		}
		if manager.Probe(t.Context(), "/readyz/"+server.check) || !manager.Probe(t.Context(), "/healthz") {
			t.Errorf("with an empty %s, the manager should be alive and not ready", server.flag)
		}
		for _, what := range []string{"first", "renewed"} {
			trust := issueCertificate(t, server.dir)
			e.Eventually("the "+what+" certificate in "+server.flag+" is served", func() error {
				return handshake(server.address, trust)
			})
		}
	}
	e.Must(manager.AwaitReady(t.Context()))
}

// issueCertificate writes a key pair for loopback, and returns a configuration that trusts only that.
func issueCertificate(t *testing.T, dir string) *tls.Config {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must(t, err)
	must(t, os.WriteFile(dir+"/tls.crt", certificate, 0o600))
	must(t, os.WriteFile(dir+"/tls.key", key, 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &tls.Config{RootCAs: roots}
}

func handshake(address string, config *tls.Config) error {
	connection, err := tls.Dial("tcp", address, config)
	if err != nil {
		return err
	}
	return connection.Close()
}
