package rulecache

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/klauspost/compress/s2"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/bypass"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Stored is a rule as the API server has it. The lists of nodes in its status are nearly all of its size, and
// are needed only to write the next status, so they are kept apart and compressed. It must not be changed.
type Stored struct {
	v1alpha1.NodeReadinessRule
	lists []byte
}

// Pack and Unpack drop errors: there are none for what was decoded or encoded in this process.
func Pack(rule *v1alpha1.NodeReadinessRule) *Stored {
	s, status := &Stored{NodeReadinessRule: *rule}, &rule.Status
	s.ManagedFields = nil
	s.Status.AppliedNodes, s.Status.NodeEvaluations, s.Status.FailedNodes = nil, nil, nil
	lists, _ := json.Marshal(v1alpha1.NodeReadinessRuleStatus{
		AppliedNodes: status.AppliedNodes, NodeEvaluations: status.NodeEvaluations, FailedNodes: status.FailedNodes,
	})
	s.lists = bytes.Clone(s2.Encode(nil, lists))
	return s
}

// Unpack returns a shallow copy of the rule, with its lists.
func (s *Stored) Unpack() *v1alpha1.NodeReadinessRule {
	rule := s.NodeReadinessRule
	lists, _ := s2.Decode(nil, s.lists)
	_ = json.Unmarshal(lists, &rule.Status)
	return &rule
}

// Is says whether a compiled rule still describes this one.
func (s *Stored) Is(rule *gate.Rule) bool {
	return describes(rule, &s.ObjectMeta) && rule.Unlimited == gate.LacksMaxHeld(&s.Status) &&
		maps.Equal(rule.TestsAdded, gate.TestsAdded(&s.NodeReadinessRule))
}

func describes(rule *gate.Rule, meta *metav1.ObjectMeta) bool {
	return rule.UID == meta.UID && rule.Generation == meta.Generation && rule.Deleting == (meta.DeletionTimestamp != nil) &&
		rule.Bypass == bypass.Parse(meta.Annotations)
}

// SameStatus says whether two rules have the same status, lists included.
func (s *Stored) SameStatus(other *Stored) bool {
	return bytes.Equal(s.lists, other.lists) && equality.Semantic.DeepEqual(s.Status, other.Status)
}
