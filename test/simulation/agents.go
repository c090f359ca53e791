package simulation

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

const agentNamespace, criticalLabel = model.AgentNamespace, "example.com/node-critical"

// gracePeriod is the finalizer that keeps a deleted pod until its kubelet has ended it.
const gracePeriod = "example.com/grace-period"

var daemonSetNames = []string{"network", "storage"}

// daemonSetForm is one way for a DaemonSet to be. With no spec it is missing.
type daemonSetForm struct {
	text     string
	spec     *corev1.PodSpec
	critical string
}

var (
	tolerateAll    = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	poolA          = map[string]string{"pool": "a"}
	daemonSetForms = []daemonSetForm{
		{"runs everywhere", &corev1.PodSpec{Tolerations: tolerateAll}, "true"},
		{"is not critical", &corev1.PodSpec{Tolerations: tolerateAll}, "false"},
		{"runs in pool a", &corev1.PodSpec{Tolerations: tolerateAll, NodeSelector: poolA}, "true"},
		{"tolerates nothing", &corev1.PodSpec{}, "true"},
		{"is deleted", nil, ""},
	}
)

func putDaemonSet(name string, form daemonSetForm) step {
	return change(func(w world) {
		if form.spec == nil {
			w.remove(apiserver.DaemonSets, apiserver.Key(agentNamespace, name))
			return
		}
		labels := map[string]string{"app": name}
		w.Put(apiserver.DaemonSets, &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: agentNamespace, Name: name, Labels: map[string]string{criticalLabel: form.critical},
			},
			Spec: appsv1.DaemonSetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: *form.spec},
			},
		})
	}, "DaemonSet %s %s", name, form.text)
}

func (g *generator) changeDaemonSet() step {
	return putDaemonSet(pick(g, daemonSetNames...), pick(g, daemonSetForms[0], pick(g, daemonSetForms...)))
}

func agentFact(name string) fact {
	set := func(w world, node *corev1.Node, state string) { setAgent(w, name, node, state) }
	states := []string{"Ready", "not Ready", "terminating", "orphaned", "absent"}
	return checkFact(name, states, set, func(g *generator) v1alpha1.Check {
		if g.chance(25) {
			critical, namespaces := withLabel(criticalLabel, "true"), pick(g, nil, []string{agentNamespace})
			return v1alpha1.Check{
				DaemonSets: &v1alpha1.DaemonSetsCheck{Selector: critical, Namespaces: namespaces},
			}
		}
		if g.chance(30) {
			return v1alpha1.Check{
				Pods: &v1alpha1.PodsCheck{Namespace: agentNamespace, Selector: withLabel("app", name)},
			}
		}
		return v1alpha1.Check{
			DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: agentNamespace, Name: name, IfEligible: g.chance(50)},
		}
	})
}

func setAgent(w world, name string, node *corev1.Node, state string) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: agentNamespace, Name: name + "-" + node.Name, Labels: map[string]string{"app": name},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "apps/v1", Kind: "DaemonSet", Name: name, Controller: new(true)},
			},
		},
		Spec: corev1.PodSpec{NodeName: node.Name, Tolerations: tolerateAll},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}},
		},
	}
	key := apiserver.Key(pod.Namespace, pod.Name)
	if old := w.Get(apiserver.Pods, key); state == "absent" || old != nil && old.GetDeletionTimestamp() != nil {
		w.remove(apiserver.Pods, key)
	}
	switch state {
	case "absent":
		return
	case "not Ready":
		pod.Status.Conditions[0].Status = corev1.ConditionFalse
	case "orphaned":
		pod.OwnerReferences = nil
	case "terminating":
		pod.DeletionTimestamp, pod.Finalizers = new(apiserver.Now()), []string{gracePeriod}
	}
	w.Put(apiserver.Pods, pod)
}
