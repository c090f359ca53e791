package simulation

import (
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

const (
	// maxIdleLists has room for a list that was put off after an earlier fault.
	maxIdleLists = 8
	// maxWorkAtOnce ends a loop that takes no time, and would keep the clock from moving for ever.
	maxWorkAtOnce = 2000
)

// traffic counts the manager's requests, but for those of the leader election.
type traffic struct {
	requests, lists int
	// atOnce counts the requests and reconciles of the latest instant.
	instant time.Time
	atOnce  int
	// refused counts each node's refused patches since the step began.
	stepBegan time.Time
	refused   map[string]int
	// untrue is a reason that no status or event may give.
	untrue string
}

// requestsToSettle allows a restart's lists, a few writes and events for each node and rule, and renewing watches.
func (s settings) requestsToSettle(took time.Duration) int {
	eachSecond := 3
	if s.Tests {
		eachSecond += s.Nodes // A pod that cannot start is replaced for ever.
	}
	eachNode := 12
	if s.Replace {
		eachNode += 20 // Before a replacement, all that the rule reads is read live.
	}
	if s.Evaluations {
		eachNode += 8
	}
	return 60*s.Replicas + eachNode*s.Nodes*s.Rules + eachSecond*int(took.Seconds())
}

// work counts a request or a reconcile.
func (t *traffic) work() error {
	if now := time.Now(); !now.Equal(t.instant) {
		t.instant, t.atOnce = now, 0
	}
	t.atOnce++
	if t.atOnce > maxWorkAtOnce {
		return fmt.Errorf("a hot loop: %d requests and reconciles with no pause", t.atOnce)
	}
	return nil
}

// note returns an error if the manager does not back off, or says what is not so.
func (t *traffic) note(request *apiserver.Request, answer error) error {
	if request.Resource == apiserver.Leases {
		return nil
	}
	if t.untrue != "" && request.Mentions(t.untrue) {
		return fmt.Errorf("a false diagnosis: %s says %s", request, t.untrue)
	}
	t.requests++
	if request.Resource == apiserver.Nodes && request.ListsAll() {
		t.lists++
	}
	if err := t.work(); err != nil {
		return err
	}
	if request.Resource != apiserver.Nodes || request.Verb != apiserver.Patch || !apierrors.IsForbidden(answer) {
		return nil
	}
	// The back-off doubles from 100 ms to 4 s, and each change of the node may bring a further try.
	t.refused[request.Name]++
	took := time.Since(t.stepBegan)
	if refused := t.refused[request.Name]; refused > 12+int(took/(2*time.Second)) {
		return fmt.Errorf("%s: no back-off: %d patches were refused in %s", request.Name, refused, took)
	}
	return nil
}
