// Package numbers weighs the stored numbers of a whole fleet against a test's limits, as the controller weighs one.
package numbers

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// Number is one that a node has written.
type Number struct {
	// Task is seen from that node's side.
	Task *task.Task
	v1alpha1.Measured
	// Fault is empty if the number is within the limits.
	Fault string
}

// Key is what the numbers have in common that are compared with each other.
type Key struct{ Name, Group, TemplateDigest string }

// Series is the latest numbers with one key, lowest first.
type Series struct {
	Key
	// Limit is nil for a number that the rule does not name.
	Limit   *v1alpha1.Measurement
	Numbers []Number
}

// Of returns a check's numbers from the latest run of each node or pair, among the tasks that are wanted. The whole
// ledger serves as peers.
func Of(ledger *task.Ledger, check v1alpha1.Check, wanted func(*task.Task) bool) []*Series {
	byKey := map[Key]*Series{}
	for _, t := range latest(ledger, check.Name, wanted) {
		sides := task.Sides(t)
		for _, measured := range t.Status.Measurements {
			key := Key{measured.Name, t.Spec.Test.Group, t.Spec.Test.TemplateDigest}
			if byKey[key] == nil {
				byKey[key] = &Series{Key: key, Limit: limitOf(check.Test, key.Name)}
			}
			side := sides[min(max(int(measured.Rank), 0), len(sides)-1)]
			bare := v1alpha1.Measured{Name: measured.Name, Value: measured.Value}
			byKey[key].Numbers = append(byKey[key].Numbers, Number{Task: side, Measured: bare})
		}
	}
	all := slices.SortedFunc(maps.Values(byKey), func(a, b *Series) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group), cmp.Compare(a.TemplateDigest, b.TemplateDigest))
	})
	for _, series := range all {
		series.weigh(ledger)
	}
	return all
}

func latest(ledger *task.Ledger, check string, wanted func(*task.Task) bool) map[[2]types.UID]*task.Task {
	byNodes := map[[2]types.UID]*task.Task{}
	for _, packed := range ledger.All() {
		t := packed.Unpack()
		if t.Spec.Test == nil || t.Spec.Check != check || len(t.Status.Measurements) == 0 || !wanted(t) {
			continue
		}
		nodes := [2]types.UID{t.Spec.NodeUID}
		if partner := t.Spec.Test.Partner; partner != nil {
			nodes[1] = partner.NodeUID
			slices.Sort(nodes[:])
		}
		if known := byNodes[nodes]; known == nil || task.Before(known, t) {
			byNodes[nodes] = t
		}
	}
	return byNodes
}

func limitOf(test *v1alpha1.TestCheck, name string) *v1alpha1.Measurement {
	if i := slices.IndexFunc(test.Measurements, func(m v1alpha1.Measurement) bool { return m.Name == name }); i >= 0 {
		return &test.Measurements[i]
	}
	return nil
}

// weigh compares only the ends with their peers, as each comparison reads the whole group. If a number is no outlier,
// neither is one that is nearer to the median.
func (s *Series) weigh(ledger *task.Ledger) {
	slices.SortFunc(s.Numbers, func(a, b Number) int {
		return cmp.Or(cmp.Compare(a.Float(), b.Float()), cmp.Compare(a.Task.Spec.Node, b.Task.Spec.Node),
			cmp.Compare(a.Task.Name, b.Task.Name))
	})
	if s.Limit == nil {
		return
	}
	var inRange []*Number
	for i := range s.Numbers {
		if number := &s.Numbers[i]; !number.fails(*s.Limit, nil) {
			inRange = append(inRange, number)
		}
	}
	if !s.Limit.Compares() {
		return
	}
	isOutlier := func(number *Number) bool { return number.fails(*s.Limit, ledger.Peers(number.Task)) }
	for len(inRange) > 0 && isOutlier(inRange[0]) {
		inRange = inRange[1:]
	}
	for len(inRange) > 0 && isOutlier(inRange[len(inRange)-1]) {
		inRange = inRange[:len(inRange)-1]
	}
}

// fails also notes the fault.
func (n *Number) fails(limit v1alpha1.Measurement, peers task.Peers) bool {
	weighing := task.Weigh([]v1alpha1.Measurement{limit}, []v1alpha1.Measured{n.Measured}, peers)
	if weighing.Reason != "" {
		n.Fault = weighing.Result
	}
	return n.Fault != ""
}
