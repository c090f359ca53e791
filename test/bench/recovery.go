package main

import (
	"errors"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// refusalLength lets the back-off reach its longest.
const refusalLength = 15 * time.Second

// recovery times the release of a node across a change of leader, and after writes were refused.
func (r *rig) recovery(t *table) {
	r.each(r.nodes, func(i int) error {
		if r.taints.holds(nodeName(i)) {
			return r.report(i, true)
		}
		return nil
	})
	r.awaitAllReleased()
	elect := []string{"--leader-elect", "--leader-election-namespace", testcluster.Namespace}
	r.startManager(elect...)
	r.holdSome(2)
	leader := r.manager
	r.manager = nil
	r.startManager(elect...)
	took := r.timed("hand-over", func() {
		leader.Stop()
		r.release(r.spread(0, 2))
	})
	t.add("Clean hand-over, from SIGTERM to the next release", "", "", took.Seconds(), 5, " s")
	r.awaitQuiet()

	readOnly := []rbacv1.PolicyRule{
		{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch"}},
	}
	_, err := r.client.RbacV1().ClusterRoles().Patch(r.ctx, "nrr-manager-role", types.MergePatchType,
		mustJSON(map[string][]rbacv1.PolicyRule{"rules": readOnly}), metav1.PatchOptions{})
	r.check(err)
	r.sleep(time.Second)
	r.check(r.report(r.spread(1, 2), true))
	r.sleep(refusalLength)
	if !r.taints.holds(nodeName(r.spread(1, 2))) {
		r.fail(errors.New("the write was not refused"))
	}
	took = r.timed("recovery", func() {
		r.check(r.cluster.InstallRBAC(r.ctx))
		r.awaitAllReleased()
	})
	t.add("From the end of 15 s of refused writes to the release", "", "", took.Seconds(), 5, " s")
}
