package node

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

func TestAnEventAccountsForEveryChangeWithinTheLimit(t *testing.T) {
	for _, nameLength := range []int{1, 253} {
		var changes []gate.Change
		for len(changes) < 40 {
			changes = append(changes, gate.Change{
				Reason: v1alpha1.ReasonTaintAdded, Rule: strings.Repeat("r", nameLength), Why: strings.Repeat("why ", 500),
				Taint: record.TaintID{Key: "readiness.k8s.io/a", Effect: "NoSchedule"},
			})
			message := describe(changes)
			left := len(changes) - strings.Count(message, changes[0].Headline())
			if len(message) > events.MessageLimit || !strings.HasPrefix(message, changes[0].Headline()) ||
				left > 0 && !strings.HasSuffix(message, fmt.Sprintf("And %d more", left)) {
				t.Fatalf("%d changes gave %d bytes: %s", len(changes), len(message), message)
			}
		}
	}
}
