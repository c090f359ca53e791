package manager

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

// certificatePoll is the time between two looks for a certificate that is not there yet.
const certificatePoll = time.Second

// certificate is a server's key pair, which may come after the manager has started: in a new cluster, cert-manager
// waits for a node that only the manager can release. Until then every handshake fails, and the replica is not ready.
type certificate struct {
	// flag is the one that gave dir.
	flag, dir string
	watcher   atomic.Pointer[certwatcher.CertWatcher]
}

// watch waits for the files, and then follows their changes until the context ends.
func (c *certificate) watch(ctx context.Context, log logr.Logger) {
	var lastCause string
	err := wait.PollUntilContextCancel(ctx, certificatePoll, true, func(context.Context) (bool, error) {
		watcher, err := certwatcher.New(filepath.Join(c.dir, "tls.crt"), filepath.Join(c.dir, "tls.key"))
		if err != nil && err.Error() != lastCause {
			lastCause = err.Error()
			log.Error(err, "Waiting for a certificate: "+c.flag+" must hold tls.crt and tls.key. "+
				"Until then its server answers nobody and this replica is not ready, but it holds and releases nodes.")
		}
		c.watcher.Store(watcher)
		return watcher != nil, nil
	})
	if err == nil {
		err = c.watcher.Load().Start(ctx)
	}
	if err != nil && ctx.Err() == nil {
		log.Error(err, "Cannot watch "+c.flag+": restart the controller when the certificate is renewed")
	}
}

// configure also keeps the metrics server from falling back to a self-signed certificate.
func (c *certificate) configure(config *tls.Config) { config.GetCertificate = c.get }

func (c *certificate) get(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	watcher := c.watcher.Load()
	if watcher == nil {
		return nil, fmt.Errorf("%s has no certificate yet", c.flag)
	}
	return watcher.GetCertificate(hello)
}

func (c *certificate) checkLoaded(*http.Request) error {
	_, err := c.get(nil)
	return err
}
