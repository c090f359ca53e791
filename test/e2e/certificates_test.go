//go:build e2e && linux

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"io"
	"math/big"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// request is what the tests read of an Issuer or a Certificate.
type request struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		SecretName, CommonName string
		DNSNames               []string
		IsCA                   bool
		IssuerRef              struct{ Name string }
		SelfSigned             *struct{}
		CA                     *struct{ SecretName string }
	}
}

type keyPair struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// certManager does what cert-manager would, and only what the installed objects ask for.
type certManager struct {
	env
	serial  int64
	roots   *x509.CertPool
	secrets map[string]keyPair
	// cas holds the ca.crt of each Certificate, by namespace/name.
	cas map[string][]byte
}

func (e env) actAsCertManager() *certManager {
	e.T.Helper()
	m := &certManager{env: e, roots: x509.NewCertPool(), secrets: map[string]keyPair{}, cas: map[string][]byte{}}
	m.issueAll(true)
	m.renew()
	var configurations admissionv1.ValidatingWebhookConfigurationList
	e.Must(e.Client.List(e.T.Context(), &configurations))
	for _, c := range configurations.Items {
		e.Update(&c, func() { c.Webhooks[0].ClientConfig.CABundle = m.cas[c.Annotations["cert-manager.io/inject-ca-from"]] })
	}
	return m
}

// renew issues the serving certificates anew.
func (m *certManager) renew() { m.issueAll(false) }

func (m *certManager) issueAll(cas bool) {
	m.serial++
	var certificates struct{ Items []request }
	m.Must(json.Unmarshal([]byte(m.kubectl("get", "certificates", "-n", namespace, "-o", "json")), &certificates))
	for _, certificate := range certificates.Items {
		if certificate.Spec.IsCA == cas {
			m.issue(certificate)
		}
	}
}

func (m *certManager) issue(r request) {
	var issuer request
	m.Must(json.Unmarshal([]byte(m.kubectl("get", "issuer", r.Spec.IssuerRef.Name, "-n", namespace, "-o", "json")), &issuer))
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	m.Must(err)
	own := keyPair{key: key, certificate: &x509.Certificate{
		SerialNumber: big.NewInt(m.serial), Subject: pkix.Name{CommonName: r.Spec.CommonName}, DNSNames: r.Spec.DNSNames,
		NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().Add(time.Hour), IsCA: r.Spec.IsCA,
		BasicConstraintsValid: true,
	}}
	signer, found := own, issuer.Spec.SelfSigned != nil
	if issuer.Spec.CA != nil {
		signer, found = m.secrets[issuer.Spec.CA.SecretName]
	}
	m.Must(harness.Want(found, "issuer %s has nothing to sign with", issuer.Metadata.Name))
	der, err := x509.CreateCertificate(rand.Reader, own.certificate, signer.certificate, key.Public(), signer.key)
	m.Must(err)
	parsed, err := x509.ParseCertificate(der)
	m.Must(err)
	*own.certificate = *parsed // Also the signer's, if that is the same.
	m.secrets[r.Spec.SecretName] = own
	m.roots.AddCert(signer.certificate)

	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	m.Must(err)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signer.certificate.Raw})
	m.cas[namespace+"/"+r.Metadata.Name] = ca
	m.Must(m.Client.Apply(m.T.Context(),
		corev1apply.Secret(r.Spec.SecretName, namespace).WithType("kubernetes.io/tls").WithData(map[string][]byte{
			"tls.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), "tls.key": keyPEM, "ca.crt": ca,
		}), client.FieldOwner("cert-manager")))
}

// awaitServed waits until an address serves the latest certificate.
func (m *certManager) awaitServed(address, name string) {
	m.T.Helper()
	m.Eventually(address+" serves the renewed certificate", func() error {
		connection, err := tls.Dial("tcp", address, &tls.Config{RootCAs: m.roots, ServerName: name})
		if err != nil {
			return err
		}
		defer connection.Close()
		serial := connection.ConnectionState().PeerCertificates[0].SerialNumber
		return harness.Want(serial.Int64() == m.serial, "it serves number %v", serial)
	})
}

func (e env) serviceIP(name string) string {
	return e.kubectl("get", "service", name, "-n", namespace, "-o", "jsonpath={.spec.clusterIP}")
}

func (e env) awaitScrape(scraper *http.Client, url, token string, status int) {
	e.T.Helper()
	scraper.Timeout = 10 * time.Second
	e.Eventually("a scrape gets "+http.StatusText(status), func() error {
		request, err := http.NewRequest(http.MethodGet, url, nil)
		e.Must(err)
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := scraper.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		hasMetrics := strings.Contains(string(body), `node_readiness_build_info{version="v0.0.0-e2e"}`)
		return harness.Want(err == nil && response.StatusCode == status && hasMetrics == (status == http.StatusOK),
			"it got %s, %v: %.200s", response.Status, err, body)
	})
}

func (e env) seeMetricsGuarded(service, readerRole string, issuer *certManager) {
	e.T.Helper()
	scraper := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{
		RootCAs: issuer.roots, ServerName: service + "." + namespace + ".svc",
	}}}
	url := "https://" + e.serviceIP(service) + ":8443/metrics"
	token := func(in string) string { return strings.TrimSpace(e.kubectl("create", "token", "default", "-n", in)) }
	e.kubectl("create", "clusterrolebinding", "scraper", "--clusterrole", readerRole, "--serviceaccount", "default:default")
	e.awaitScrape(scraper, url, token("default"), http.StatusOK)
	e.awaitScrape(scraper, url, token("kube-public"), http.StatusForbidden)
	e.awaitScrape(scraper, url, "", http.StatusUnauthorized)
	e.kubectl("delete", "clusterrolebinding", "scraper")
}
