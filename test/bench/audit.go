package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// auditLog is the API server's list of the manager's requests. Its metrics cannot tell them from the load's.
type auditLog struct{ dir string }

func newAuditLog() (auditLog, error) {
	dir, err := os.MkdirTemp("", "nrc-audit-")
	if err != nil {
		return auditLog{}, err
	}
	policy := fmt.Appendf(nil, `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata",
		"users": ["system:serviceaccount:%s:%s"], "omitStages": ["ResponseStarted", "ResponseComplete"]}]}`,
		testcluster.Namespace, testcluster.ServiceAccount)
	return auditLog{dir}, os.WriteFile(filepath.Join(dir, "policy"), policy, 0o600)
}

func (a auditLog) apiServerArgs() []string {
	return []string{"--audit-policy-file", filepath.Join(a.dir, "policy"), "--audit-log-path", filepath.Join(a.dir, "log")}
}

func (a auditLog) remove() { _ = os.RemoveAll(a.dir) } // It is a temporary folder.

type audited struct {
	Verb, RequestURI string
	ObjectRef        struct{ Resource string }
}

// upkeep says that a request is about no node: it renews a watch or a lease, asks about a right, or is the empty list
// that checks a watch.
func (a audited) upkeep() bool {
	return a.Verb == "watch" || a.ObjectRef.Resource == "leases" || a.ObjectRef.Resource == "selfsubjectaccessreviews" ||
		strings.Contains(a.RequestURI, "fieldSelector=metadata.name%3D-&")
}

// audited returns all requests so far, in order.
func (r *rig) audited(log auditLog) (all []audited) {
	data, err := os.ReadFile(filepath.Join(log.dir, "log"))
	r.check(err)
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var request audited
		r.check(json.Unmarshal(line, &request))
		all = append(all, request)
	}
	return all
}

func countRequests(requests []audited, counts func(audited) bool) (count float64) {
	for _, request := range requests {
		count += float64(one(counts(request)))
	}
	return count
}
