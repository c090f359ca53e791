package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// The expressions whose meaning the model knows. The second fails with an error where the label is missing.
const (
	GoldTier          = `node.metadata.?labels.tier.orValue("") == "gold"`
	GoldTierOrError   = `node.metadata.labels.tier == "gold"`
	InvalidExpression = `node.metadata.(`
	HiddenField       = `size(node.status.images) > 0`
)

func (v view) check(r rule, check v1alpha1.Check, n *node) outcomes {
	switch {
	case check.Expression == InvalidExpression || check.Expression == HiddenField:
		return unknown
	case check.Expression != "":
		return passIf(n.Labels["tier"] == "gold")
	case check.Allocatable != nil:
		have := n.Status.Allocatable[corev1.ResourceName(check.Allocatable.Resource)]
		return passIf(have.Value() >= check.Allocatable.Min.Value())
	case v.atRest:
		return v.watchedCheck(r, check, n)
	}
	// A watch may be broken, or not have synced.
	return v.watchedCheck(r, check, n) | unknown
}

func (v view) watchedCheck(r rule, check v1alpha1.Check, n *node) (result outcomes) {
	switch {
	case check.DaemonSet != nil:
		return v.daemonSet(r, check.DaemonSet, n)
	case check.DaemonSets != nil:
		return v.daemonSets(r, check.DaemonSets, n)
	case check.Pods != nil:
		selected := func(pod *corev1.Pod) bool { return matches(check.Pods.Selector, pod.Labels) }
		for _, pods := range v.podsOn(n, check.Pods.Namespace) {
			result |= v.anyReady(pods, n, selected)
		}
	case check.CSIDriver != nil:
		return v.csiDriver(check.CSIDriver, n)
	case check.ResourceSlice != nil:
		return v.devices(check.ResourceSlice, n)
	}
	return result
}

// ofFormerNode says that an object belongs to an earlier node of the same name.
func ofFormerNode(object metav1.Object, n *node) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.Kind == "Node" && owner.UID != n.UID
	})
}

func (v view) csiDriver(check *v1alpha1.CSIDriverCheck, n *node) (result outcomes) {
	lists := func(csi *storagev1.CSINode) bool { return hasDriver(csi, check, n) }
	for _, found := range states(v, apiserver.CSINodes, lists) {
		result |= passIf(len(found) > 0)
	}
	return result
}

func hasDriver(csi *storagev1.CSINode, check *v1alpha1.CSIDriverCheck, n *node) bool {
	return csi.Name == n.Name && !ofFormerNode(csi, n) &&
		slices.ContainsFunc(csi.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == check.Name })
}

// devices knows only pools of one node, with at most one slice published.
func (v view) devices(check *v1alpha1.ResourceSliceCheck, n *node) (result outcomes) {
	ours := func(slice *resourcev1.ResourceSlice) bool {
		return *slice.Spec.NodeName == n.Name && slice.Spec.Driver == check.Driver && !ofFormerNode(slice, n)
	}
	for _, found := range states(v, apiserver.ResourceSlices, ours) {
		if len(found) == 0 {
			result |= fail
		} else {
			result |= devicesIn(found[0], check)
		}
	}
	return result
}

func devicesIn(slice *resourcev1.ResourceSlice, check *v1alpha1.ResourceSliceCheck) outcomes {
	if slice.Spec.Pool.ResourceSliceCount > 1 {
		return unknown
	}
	tainted := func(device resourcev1.Device) bool { return len(device.Taints) > 0 }
	usable := slices.DeleteFunc(slices.Clone(slice.Spec.Devices), tainted)
	return passIf(len(usable) >= int(ptr.Deref(check.MinDevices, 1)))
}
