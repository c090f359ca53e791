package node

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
)

func TestEachOutcomeLeadsToItsNextStep(t *testing.T) {
	nodes, cause := corev1.Resource("nodes"), errors.New("cause")
	conflict, refused := apierrors.NewConflict(nodes, "n", cause), apierrors.NewForbidden(nodes, "n", cause)
	busy := apierrors.NewTooManyRequests("busy", 2)
	for name, tc := range map[string]struct {
		err      error
		times    int
		wait     time.Duration
		then     step
		reported bool
	}{
		"a write":                  {nil, 1, 0, stepWrite, false},
		"a conflict":               {conflict, quickConflicts, 0, stepRead, false},
		"more conflicts":           {conflict, quickConflicts + 2, 2 * firstRetry, stepRead, false},
		"nothing but conflicts":    {conflict, 100, slowestRetry, stepRead, true},
		"a 429":                    {busy, 1, 2 * time.Second, stepWrite, false},
		"nothing but 429s":         {busy, patience + 1, slowestRetry, stepWrite, true},
		"a refusal":                {refused, 1, firstRetry, stepWrite, true},
		"nothing but refusals":     {refused, 100, slowestRetry, stepWrite, true},
		"a patch that was altered": {nodewrite.ErrAltered, 1, slowestRetry, stepWrite, true},
		"no answer":                {cause, 1, firstRetry, stepRead, true},
		"a server error":           {apierrors.NewInternalError(cause), 2, 2 * firstRetry, stepRead, true},
	} {
		var a attempts
		now := time.Unix(1e9, 0)
		for range tc.times {
			a.record(&decision{}, nodewrite.Result{Outcome: nodewrite.OutcomeOf(tc.err), Err: tc.err}, now)
		}
		due := now.Add(tc.wait)
		waited := tc.wait == 0 || a.next(due.Add(-time.Millisecond)) == stepWait
		if !waited || a.next(due) != tc.then || a.normal() == tc.reported {
			t.Errorf("%s: got step %d from %v, normal: %t; want %+v", name, a.next(due), a.notBefore.Sub(now), a.normal(), tc)
		}
	}
}
