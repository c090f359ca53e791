package extensions_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: Metadata, users: ["system:serviceaccount:nrr-system:nrr-controller-manager"]}
`

// requests is what the API server's audit log says of the manager.
type requests struct {
	// watching has the open watches of facts, and read all that were ever listed or watched.
	watching, read []string
	writes         int
}

func readAudit(e *harness.Env, file string) requests {
	content, err := os.ReadFile(file)
	e.Must(err)
	var r requests
	open := map[string]string{}
	for line := range bytes.Lines(content[:bytes.LastIndexByte(content, '\n')+1]) {
		var event struct{ AuditID, Stage, Verb, RequestURI string }
		e.Must(json.Unmarshal(line, &event))
		uri, err := url.Parse(event.RequestURI)
		e.Must(err)
		if !slices.Contains([]string{"get", "list", "watch"}, event.Verb) {
			r.writes++
		} else if slices.Contains([]string{"pods", "daemonsets", "csinodes", "resourceslices"}, path.Base(uri.Path)) {
			query := strings.TrimSpace(uri.Path + " " + uri.Query().Get("labelSelector") + uri.Query().Get("fieldSelector"))
			// A new leader looks once for the pods that earlier tests may have left.
			if event.Verb != "list" || query != "/api/v1/pods "+v1alpha1.TestRuleLabel {
				r.read = append(r.read, query)
			}
			if delete(open, event.AuditID); event.Stage == "ResponseStarted" {
				open[event.AuditID] = query
			}
		}
	}
	r.watching, r.read = slices.Sorted(maps.Values(open)), slices.Compact(slices.Sorted(slices.Values(r.read)))
	return r
}

func TestRequestsFollowNeed(t *testing.T) {
	dir := t.TempDir()
	policy, file := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "audit.log")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		t.Fatal(err)
	}
	e := own(t, "--audit-policy-file", policy, "--audit-log-path", file)
	awaitWatches := func(want ...string) {
		t.Helper()
		e.Eventually("just the needed watches are open", func() error {
			got := readAudit(e, file).watching
			return harness.Want(slices.Equal(got, want), "got %q, want %q", got, want)
		})
	}
	e.RunManager()
	// Were the expression to see its own taint, it would add and lift it for ever.
	plain := harness.NewRule("plain", "plain")
	plain.Spec.Checks = []check{{
		Name: "cel", Expression: `node.spec.?taints.orValue([]).exists(t, t.key == "readiness.k8s.io/plain")`,
	}}
	plain.Spec.Conditions[0].MaxHeartbeatAge, plain.Spec.Deadline = span(time.Hour), &v1alpha1.Deadline{After: *span(time.Second)}
	e.SetAgent(join(e, plain).Name, yes)
	awaitOverdue(e, plain.Name, true)
	e.Must(harness.Want(len(readAudit(e, file).read) == 0, "facts were read before any rule needed them"))

	all := []string{
		"/api/v1/namespaces/default/pods app=cni", "/api/v1/namespaces/default/pods app=falco",
		"/apis/apps/v1/namespaces/default/daemonsets metadata.name=cni",
		"/apis/resource.k8s.io/v1/resourceslices spec.driver=dra.example.com", "/apis/storage.k8s.io/v1/csinodes",
	}
	rule := checkRule("all", daemonSetCheck("cni"), podsCheck("falco"), csiCheck(), sliceCheck("dra.example.com", 1))
	twin := checkRule("twin", csiCheck())
	e.Create(testcluster.NewDaemonSet("default", "cni", anyTaint), twin)
	awaitUnmet(e, rule, join(e, rule).Name, "no pod of DaemonSet", true)
	awaitWatches(all...)

	writes, since := -1, time.Now()
	e.Eventually("the writes stop, though heartbeats go on", func() error {
		e.SetAgent(plain.Name, yes)
		if now := readAudit(e, file).writes; now != writes {
			writes, since = now, time.Now()
		}
		return harness.Want(writes > 0 && time.Since(since) > 4*lull, "there are %d by now", writes)
	})

	e.DeleteAndWait(rule)
	awaitWatches(all[4])
	e.Update(twin, func() { twin.Spec.Checks = plain.Spec.Checks })
	awaitWatches()
	if diff := cmp.Diff(all, readAudit(e, file).read); diff != "" {
		t.Errorf("all that was read (-want +got):\n%s", diff)
	}
}
