package evaluation

import (
	"sync"

	"github.com/go-logr/logr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

const (
	missingCRD = "Evaluations are not written, as the CRD " + v1alpha1.EvaluationCRDName +
		" is not installed: apply crds.yaml"
	missingPermission = "Evaluations are not written, as the request is forbidden: the ClusterRole nrr-manager-role needs " +
		"get, list, watch and create on " + v1alpha1.EvaluationResource + ", and update on their status"
	otherFailure = "Evaluations cannot be written for now"
)

// problems logs each kind of failure once, until a write succeeds.
type problems struct {
	log logr.Logger

	mu   sync.Mutex
	said map[string]bool
}

func (p *problems) watchChanged(health error) {
	switch watchcache.Classify(health) {
	case watchcache.Healthy:
		p.log.Info("Watching " + v1alpha1.EvaluationResource)
	case watchcache.NotServed:
		p.say(health, missingCRD)
	case watchcache.Forbidden:
		p.say(health, missingPermission)
	default: // The watch of nodes reports on the API server.
	}
}

func (p *problems) writeFailed(err error) {
	if watchcache.Classify(err) == watchcache.Forbidden {
		p.say(err, missingPermission)
	} else {
		p.say(err, otherFailure)
	}
}

func (p *problems) wrote() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.said = nil
}

func (p *problems) say(err error, problem string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.said[problem] {
		return
	}
	if p.said == nil {
		p.said = map[string]bool{}
	}
	p.said[problem] = true
	p.log.Error(err, problem+". The controller keeps trying, and taints are not affected.")
}
