package counts

import (
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Hold is a rule that holds a node, with what the node lacks.
type Hold struct {
	Rule  *gate.Rule
	Unmet []v1alpha1.Unmet
}

// Holds returns a node's holds, by rule name.
func (s *Store) Holds(node string) []Hold {
	s.mu.Lock()
	defer s.mu.Unlock()
	var holds []Hold
	for _, t := range s.tables {
		if row := s.nodes[node].of(t.id).Row; row != nil && row.Held {
			holds = append(holds, Hold{t.rule, row.Unmet})
		}
	}
	slices.SortFunc(holds, func(a, b Hold) int { return gate.ByName(a.Rule, b.Rule) })
	return holds
}
