package upkeep

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// pausePercent of the nodes may fail before no step starts.
const pausePercent = 20

// hearing is about one new request.
type hearing struct {
	*Pool
	apiserver.Horizon
	*history
	node    *corev1.Node
	repair  *v1alpha1.Repair
	replace bool
}

func (p *Pool) checkRequest(before, after *corev1.Node, horizon apiserver.Horizon) error {
	h, old, asked := p.historyOf(after), requestOn(before), requestOn(after)
	if asked == old {
		return nil
	}
	if old.reboot && awaitsReboot(before) && time.Since(h.requestedAt) >= p.Rule.Repair.TimeoutOrDefault() {
		p.Checked["reboots that did not happen in time"]++
	}
	switch asked {
	case request{}:
		p.noteWithdrawal(h, before)
		return nil
	case request{replace: true}, request{reboot: true, bootID: after.Status.NodeInfo.BootID}:
	default:
		return fmt.Errorf("the request %+v is not one whole request for the present boot", asked)
	}
	if p.Rule.Repair == nil || old != (request{}) || !held(before) {
		return errors.New("a request, but the rule has no repair, or the node has a request or is not held")
	}
	x := hearing{p, horizon, h, before, p.Rule.Repair, asked.replace}
	err := errors.Join(x.checkGround(), x.checkTimes(), x.checkStep(), x.checkNode(), x.checkPlaces(), x.checkPause())
	if asked.replace {
		err = errors.Join(err, x.checkBudget())
	}
	h.requestedAt = time.Now()
	h.rebootedAt = time.Time{}
	if p.enforcedSince(horizon.Since(apiserver.Rules)) && !wantsRecheck(before) {
		h.inRepairSince = time.Now()
	}
	p.Checked[map[bool]string{true: "requests to replace", false: "requests to reboot"}[asked.replace]]++
	return err
}

func (p *Pool) noteWithdrawal(h *history, before *corev1.Node) {
	if awaitsReboot(before) {
		h.mayBeOver = p.stepsThatMayBeOver(h, before)
	}
	if h.rebootedAt.IsZero() {
		h.inRepairSince = time.Time{}
		p.Checked["requests withdrawn"]++
	}
}

// stepsThatMayBeOver has one for each timeout for which a request has stood: two reboots in a row share it.
func (p *Pool) stepsThatMayBeOver(h *history, node *corev1.Node) int {
	if !awaitsReboot(node) {
		return h.mayBeOver
	}
	return h.mayBeOver + int(time.Since(h.requestedAt)/p.Rule.Repair.TimeoutOrDefault())
}

// checkGround: no good machine is blamed, and no cured one. Of the failures that may be the test's, one is acted on.
func (x hearing) checkGround() error {
	switch {
	case lacksDriver(x.node):
		return nil
	case x.mayHaveFailed(x.history, Fabric):
		x.Checked["requests for a failure in pairs"]++
		return nil
	case !x.mayHaveFailed(x.history, BurnIn):
		return errors.New("a request, but the node has its driver, and no test has shown that it is at fault")
	}
	x.Checked["requests for a failed burn-in"]++
	failure, hasPassed := x.last(BurnIn, isFailure).at, false
	for _, other := range x.histories {
		pass := other.last(BurnIn, isPass).at
		hasPassed = hasPassed || !pass.IsZero()
		if other != x.history && !pass.Before(failure) {
			return nil
		}
	}
	first := x.unconfirmed
	x.unconfirmed = x.history
	if !hasPassed || first != nil && first != x.history {
		return errors.New("a request for a test that no node has passed, or none since another was repaired for it")
	}
	return nil
}

// checkTimes: the node has failed for long enough, and has had its time to pass after a reboot.
func (x hearing) checkTimes() error {
	after, timeout := x.repair.AfterOrDefault(), x.repair.TimeoutOrDefault()
	failedAgain := slices.ContainsFunc(x.results, func(r result) bool { return !r.passed && r.at.After(x.rebootedAt) })
	switch {
	case x.failingSince.IsZero() || time.Since(x.failingSince) < after:
		return fmt.Errorf("a request, but the node has failed only since %s", clock(x.failingSince))
	case time.Since(x.WatchingSince) < after:
		return fmt.Errorf("a request, but the manager has watched only since %s", clock(x.WatchingSince))
	case time.Since(x.rebootedAt) < timeout && !failedAgain:
		return fmt.Errorf("a request, but the node has had its time to pass only since %s", clock(x.rebootedAt))
	}
	return nil
}

// checkStep: no step is left out, and none is made twice. No scenario lasts for the day after which they start over.
func (x hearing) checkStep() error {
	reboots := rebootSteps(x.repair)
	switch {
	case !x.replace && x.rebootsMet >= reboots:
		return fmt.Errorf("a request to reboot, but the node has met %d already", x.rebootsMet)
	case x.replace && (x.mayBeOver < reboots || reboots == len(x.repair.Steps)):
		return fmt.Errorf("a request to replace, after %d of the steps %v", x.mayBeOver, x.repair.Steps)
	}
	return nil
}

func rebootSteps(repair *v1alpha1.Repair) int {
	return len(slices.DeleteFunc(slices.Clone(repair.Steps), func(step v1alpha1.RepairStep) bool {
		return step != v1alpha1.RepairReboot
	}))
}

// checkNode: it has no veto, and is idle.
func (x hearing) checkNode() error {
	if veto := veto(x.node); veto != "" {
		return errors.New("a request, in spite of the veto " + veto)
	}
	for _, job := range x.machineOf(x.node).work(x.repair.WaitFor) {
		if job.CreationTimestamp.Add(time.Second).Before(x.Begun) && x.restoredAt.Before(x.Begun) {
			return errors.New("a request, but the node has the work " + job.Name)
		}
	}
	return nil
}

func (p *Pool) machineOf(node *corev1.Node) *Machine {
	return p.machines[slices.IndexFunc(p.machines, func(m *Machine) bool { return m.name == node.Name })]
}

// others returns the other nodes.
func (x hearing) others() (nodes []*corev1.Node) {
	for _, object := range x.store.List(apiserver.Nodes) {
		if object.GetUID() != x.uid {
			nodes = append(nodes, object.(*corev1.Node))
		}
	}
	return nodes
}

func (x hearing) checkPlaces() error {
	limit := ptr.Deref(x.repair.MaxConcurrent, intstr.FromInt32(1))
	places, err := intstr.GetScaledValueFromIntOrPercent(&limit, x.Nodes, true)
	var inRepair []string
	for _, other := range x.others() {
		if time.Since(x.historyOf(other).inRepairSince) < x.repair.TimeoutOrDefault() && held(other) {
			inRepair = append(inRepair, other.Name)
		}
	}
	if len(inRepair) > 0 {
		x.Checked["requests beside another repair"]++
	}
	if len(inRepair) >= places {
		return fmt.Errorf("a request, but maxConcurrent is %s, and %v are in repair", &limit, inRepair)
	}
	return err
}

// checkPause: a fault that many nodes share starts no repair.
func (x hearing) checkPause() error {
	since := earliest(x.Since(apiserver.Nodes), x.Begun)
	var failing []string
	for _, node := range append(x.others(), x.node) {
		if h := x.historyOf(node); (h.served || h.heldAt.IsZero() && !h.mayJoin) && x.always(node, since, lacksDriver) {
			failing = append(failing, node.Name)
		}
	}
	if len(failing) > 1 && 100*len(failing) > pausePercent*x.Nodes {
		return fmt.Errorf("a request, though %v of %d nodes are failing", failing, x.Nodes)
	}
	return nil
}

// checkBudget: since any replacement, there have been no more than the budget and one for each new node that passed.
func (x hearing) checkBudget() error {
	if x.charged || !x.enforcedSince(x.Since(apiserver.Rules)) || !x.restoredAt.Before(x.Since(apiserver.Rules)) {
		return nil
	}
	x.charged = true
	x.replacements = append(x.replacements, x.failingSince)
	for i := range x.replacements {
		since, earned := earliest(x.replacements[i:]...), 0
		for _, h := range x.histories {
			if h.slipped || !h.firstPass.Before(since) {
				earned++
			}
		}
		if used := len(x.replacements) - i; used > int(*x.repair.MaxReplacements)+earned {
			return fmt.Errorf("%d replacements since %s, and %d new nodes have passed", used, clock(since), earned)
		}
	}
	return nil
}
