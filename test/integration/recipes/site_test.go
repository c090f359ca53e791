//go:build e2e

package recipes

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	listers "k8s.io/client-go/listers/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const siteLabel = "example.com/site"

// controlPlaneEnv is what all sites share.
type controlPlaneEnv struct {
	*harness.Env
	podCache  listers.PodLister
	nodeCache listers.NodeLister
	sites     atomic.Int32
}

func startControlPlane(t *testing.T) *controlPlaneEnv {
	e := harness.New(t, testcluster.Options{Scheduler: true, ControllerManager: true})
	templates, err := filepath.Glob(testcluster.RepoPath("examples/recipes/*/template.yaml"))
	e.Must(err)
	e.Must(e.AllowTests(t.Context()))
	e.Must(e.ApplyFiles(t.Context(), append(templates, testcluster.RepoPath("config/components/replace/role.yaml"))...))
	e.Create(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "nvidia"}, Handler: "nvidia"})
	e.RunManager()

	factory := informers.NewSharedInformerFactory(e.Clientset, 0)
	core := factory.Core().V1()
	c := &controlPlaneEnv{Env: e, podCache: core.Pods().Lister(), nodeCache: core.Nodes().Lister()}
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	return c
}

// stack is what a user installs: recipes' rules, and the components that they wait for.
type stack struct {
	recipes    []string
	components []*component
	// labels are those that its nodes register with.
	labels map[string]string
}

// site is one test's cluster. It shares the control plane, but has namespaces of its own, and its pods and rules
// select only its own nodes. It starts with none, so no pod has an untainted node to run on.
type site struct {
	*harness.Env
	stack
	shared *controlPlaneEnv
	name   string
	rules  []*harness.Rule
	// unregistered are the taints that only the controller adds. Nodes register with those of all other rules.
	unregistered []corev1.Taint
	// adjust changes the tolerations that the recipes give a component.
	adjust  func(*component, []corev1.Toleration) []corev1.Toleration
	created map[*component]bool
	// faults has at most one for each node, by its name.
	faults map[string]fault
	// messages has the termination message of each node's tests.
	messages map[string]string
}

func (c *controlPlaneEnv) newSite(t *testing.T, st stack) *site {
	s := &site{
		Env: c.For(t), stack: st, shared: c, name: fmt.Sprint("site", c.sites.Add(1)),
		created: map[*component]bool{}, faults: map[string]fault{}, messages: map[string]string{},
	}
	s.ensureNamespace("default")
	for _, recipe := range st.recipes {
		s.rules = append(s.rules, s.localRule(readRule(t, recipe)))
	}
	return s
}

func (s *site) local(name string) string { return s.name + "-" + name }

// localRule changes only a shipped rule's dry run, and what confines it to the site.
func (s *site) localRule(rule *harness.Rule) *harness.Rule {
	rule.Name, rule.Spec.DryRun = s.local(rule.Name), false
	rule.Spec.NodeSelector.MatchLabels[siteLabel] = v1alpha1.LabelValue(s.name)
	for _, check := range rule.Spec.Checks {
		switch {
		case check.DaemonSet != nil:
			check.DaemonSet.Namespace = s.local(check.DaemonSet.Namespace)
		case check.Pods != nil:
			check.Pods.Namespace = s.local(check.Pods.Namespace)
		case check.DaemonSets != nil:
			for i, namespace := range check.DaemonSets.Namespaces {
				check.DaemonSets.Namespaces[i] = s.local(namespace)
			}
		}
	}
	return rule
}

// install creates the components, and then the rules.
func (s *site) install() *site {
	s.installComponents()
	for _, rule := range s.rules {
		s.Create(rule)
	}
	return s
}

func (s *site) installComponents() {
	for _, c := range s.components {
		s.ensureNamespace(c.namespace)
		if c.createdBy == nil {
			s.create(c)
		}
	}
}

// ensureNamespace makes the default account too, without which the first pods would be refused.
func (s *site) ensureNamespace(name string) {
	s.Must(s.EnsureNamespace(s.T.Context(), s.local(name)))
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.local(name), Name: "default"}}
	s.Must(client.IgnoreAlreadyExists(s.Client.Create(s.T.Context(), account)))
}

func (s *site) create(c *component) {
	s.Create(s.workload(c, s.tolerations(c)))
	s.created[c] = true
}

// tolerations returns those of a component that is installed as the recipes say, and then adjusted.
func (s *site) tolerations(c *component) []corev1.Toleration {
	tolerations := c.tolerations
	switch {
	case c.values.file != "":
		tolerations = read[[]corev1.Toleration](s.T, c.values)
	case c.patch != "":
		tolerations = s.patchedTolerations(c)
	}
	if s.adjust != nil {
		return s.adjust(c, slices.Clone(tolerations))
	}
	return tolerations
}

// patchedTolerations has the API server apply a recipe's patch, to a copy of the Deployment that has no pods.
func (s *site) patchedTolerations(c *component) []corev1.Toleration {
	original := s.workload(c, c.tolerations).(*appsv1.Deployment)
	original.Name, original.GenerateName, original.Spec.Replicas = "", "copy-", new(int32(0))
	original.Namespace = s.local("default")
	s.Create(original)
	patch := client.RawPatch(types.JSONPatchType, readFile[json.RawMessage](s.T, c.patch))
	s.Must(s.Client.Patch(s.T.Context(), original, patch))
	return original.Spec.Template.Spec.Tolerations
}

func (s *site) workload(c *component, tolerations []corev1.Toleration) client.Object {
	daemonSet := testcluster.NewDaemonSet(s.local(c.namespace), c.name, tolerations...)
	daemonSet.Labels = maps.Clone(c.labels)
	pod := &daemonSet.Spec.Template.Spec
	pod.HostNetwork, pod.NodeSelector = c.hostNetwork, map[string]string{siteLabel: s.name}
	if c.forGPUs {
		pod.NodeSelector[gpuLabel] = "true"
	}
	if !c.deployment {
		return daemonSet
	}
	return &appsv1.Deployment{
		ObjectMeta: daemonSet.ObjectMeta,
		Spec:       appsv1.DeploymentSpec{Selector: daemonSet.Spec.Selector, Template: daemonSet.Spec.Template},
	}
}

// join registers a new node with the rules' taints, and submits an app that can run only there.
func (s *site) join(name string) string {
	node := testcluster.NewNode(s.local(name), s.labels)
	node.Labels[siteLabel], node.Status.NodeInfo.BootID = s.name, "first"
	// A node whose device plugin is gone has the resource too, with none of it.
	node.Status.Capacity["nvidia.com/gpu"] = resource.MustParse("0")
	node.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("0")
	for _, rule := range s.rules {
		if taint := harness.TaintOf(rule); !slices.Contains(s.unregistered, taint) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	if slices.Contains(s.components, cilium) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: ciliumTaint, Effect: corev1.TaintEffectNoSchedule})
		node.Status.Conditions = []corev1.NodeCondition{testcluster.Condition("Ready", corev1.ConditionFalse)}
	}
	app := testcluster.NewPod(s.local("default"), node.Name, "", nil)
	app.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
	s.Create(node, app)
	return node.Name
}

func withoutTaint(taints []corev1.Taint, key string) []corev1.Taint {
	return slices.DeleteFunc(taints, func(taint corev1.Taint) bool { return taint.Key == key })
}
