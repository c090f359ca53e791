package main

import (
	"fmt"
	"iter"
	"strconv"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	// podsPerNode makes Kubernetes' limit of 150,000 pods on its limit of 5,000 nodes.
	podsPerNode = 30
	// One node in idleEvery has no work.
	idleEvery = 10
	// podChanges is how many there are in a second.
	podChanges    = 100
	workNamespace = "team-payments"
	machineType   = "p5.48xlarge"
	day           = 24 * time.Hour
)

// fleet is a cluster that has been in service for over a week.
type fleet struct {
	*rig
	tests  []fleetTest
	agents []*appsv1.DaemonSet
}

// fleetTest is a rule's one test, which every node has passed.
type fleetTest struct {
	rule     *v1alpha1.NodeReadinessRule
	template *task.Template
	due      func(node int) bool
}

// addTest creates a rule whose test runs again each day, and has its number compared with those of all other nodes.
func (f *fleet) addTest(rule *v1alpha1.NodeReadinessRule, name string, test v1alpha1.TestCheck, due func(node int) bool) {
	template := testcluster.NewPodTemplate(name)
	f.check(f.cluster.Client.Create(f.ctx, template))
	test.Namespace, test.PodTemplate = template.Namespace, template.Name
	test.Retest = &v1alpha1.Retest{Every: &metav1.Duration{Duration: day}}
	test.Measurements = []v1alpha1.Measurement{{Name: "tflops", Min: "500", MaxBelowPeers: "10%"}}
	rule.Spec.Checks = []v1alpha1.Check{{Name: name, Test: &test}}
	f.check(f.cluster.Client.Create(f.ctx, rule))
	f.tests = append(f.tests, fleetTest{rule, task.NewTemplate(template), due})
}

// workPods is how many of the pods belong to no DaemonSet.
func (f *fleet) workPods() int { return f.nodes * (podsPerNode - len(f.agents)) }

// nodeOfWork deals the pods out among the nodes that are not idle.
func (f *fleet) nodeOfWork(pod int) int {
	busy := pod % (f.nodes / idleEvery * (idleEvery - 1))
	return busy + 1 + busy/(idleEvery-1)
}

func (f *fleet) seed() {
	f.check(f.cluster.EnsureNamespace(f.ctx, workNamespace))
	f.timed(fmt.Sprintf("seeding %d nodes and %d pods", f.nodes, f.nodes*podsPerNode), func() {
		f.check(f.cluster.Seed(f.ctx, f.objects()))
		f.awaitAllReleased()
	})
}

func (f *fleet) objects() iter.Seq[client.Object] {
	return func(yield func(client.Object) bool) {
		for i := range f.nodes {
			for _, object := range f.nodeWithHistory(i) {
				if !yield(object) {
					return
				}
			}
		}
		for i := 0; i < f.workPods() && yield(aged(running(f.newWork(i)), day)); {
			i++
		}
	}
}

func aged[O client.Object](object O, age time.Duration) O {
	object.SetUID(uuid.NewUUID())
	object.SetCreationTimestamp(metav1.NewTime(time.Now().Add(-age)))
	return object
}

// nodeWithHistory returns a ready node, the pods of its agents, and the task of each test's last pass.
func (f *fleet) nodeWithHistory(i int) []client.Object {
	node := aged(newNode(i, 0), 8*day)
	node.Labels[corev1.LabelInstanceTypeStable] = machineType
	node.Status.Conditions = append(node.Status.Conditions, conditions(f.rules, f.ready)...)
	objects := []client.Object{node}
	for _, agent := range f.agents {
		pod := testcluster.NewDaemonPod(agent, node.Name)
		pod.Name = fmt.Sprintf("%s-%05d", agent.Name, i) // As the DaemonSet controller names them.
		objects = append(objects, aged(running(pod), day))
	}
	stored := record.Record{Rules: record.Entries{}}
	for _, test := range f.tests {
		passed := test.lastPass(node, i)
		run := passed.Spec.Test
		stored.Rules.Set(record.KeyOf(test.rule.Name, test.rule.UID), record.Entry{Tests: map[string]record.TestEntry{
			passed.Spec.Check: {
				Result: record.TestResultPassed, DueAt: run.DueAt.Time, Cause: record.CauseRetest, Attempt: run.Attempt,
				PodSpec: run.PodSpec, EndedAt: task.EndedAt(passed),
			},
		}})
		objects = append(objects, passed)
	}
	node.Annotations[v1alpha1.RecordAnnotation] = *stored.Encode()
	return objects
}

func (t fleetTest) lastPass(node *corev1.Node, i int) *task.Task {
	age := time.Hour + time.Duration(i)*time.Second
	if t.due(i) {
		age += 5 * day
	}
	check, ended := t.rule.Spec.Checks[0], metav1.NewMicroTime(record.Stamp(time.Now().Add(-age)))
	number := v1alpha1.Measured{Name: "tflops", Value: strconv.Itoa(600 + i%20), Peers: 99, Median: "610", Deviation: "7.4"}
	return aged(&task.Task{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%016x", check.Name, i), Generation: 3},
		Spec: v1alpha1.NodeReadinessTaskSpec{
			Rule: t.rule.Name, RuleUID: t.rule.UID, Action: v1alpha1.TaskActionTest, Check: check.Name, Node: node.Name,
			NodeUID: node.UID, NodeLabels: node.Labels, MachineType: machineType, BootID: node.Status.NodeInfo.BootID,
			Test: &v1alpha1.TestRun{
				Namespace: check.Test.Namespace, PodTemplate: check.Test.PodTemplate, PodSpec: t.template.Under(check.Test),
				TemplateDigest: t.template.PodSpec, Group: task.GroupOf(node.Labels, check.Test),
				TestTurn: v1alpha1.TestTurn{DueAt: metav1.NewMicroTime(ended.Add(-day)), Attempt: 1, Untainted: true},
			},
		},
		Status: task.Status{
			Phase: v1alpha1.TaskSucceeded, Cause: record.CauseRetest.Words(), Result: number.String(),
			Output: "tflops=" + number.Value, Measurements: []v1alpha1.Measured{number}, StartedAt: &ended, FinishedAt: &ended,
		},
	}, age)
}

// replicas is how many pods a Deployment has.
const replicas = 50

func replicaSetOf(pod int) string { return fmt.Sprintf("checkout-api-%05d-6d8f7c9b5", pod/replicas) }

// workName has 34 characters. As in a real cluster, the order of the names is not that in which pods come and go.
func workName(i int) string {
	const prime, size = 7_368_787, 100_000
	return fmt.Sprintf("%s-%05d", replicaSetOf(i), i*prime%size)
}

// newWork returns a Deployment's pod. One in three has a toleration that must be kept.
func (f *fleet) newWork(i int) *corev1.Pod {
	labels := map[string]string{"app": "checkout", appsv1.DefaultDeploymentUniqueLabelKey: "6d8f7c9b5"}
	pod := testcluster.NewPod(workNamespace, workName(i), nodeName(f.nodeOfWork(i)), labels)
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: replicaSetOf(i), UID: "1", Controller: new(true)},
	}
	if i%3 == 0 {
		pod.Spec.Tolerations = []corev1.Toleration{{Key: v1alpha1.TaintPrefix + "other", Operator: corev1.TolerationOpExists}}
	}
	main := &pod.Spec.Containers[0]
	main.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}
	for variable := range 8 {
		main.Env = append(main.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", variable), Value: rand.String(40)})
	}
	return pod
}

func running(pod *corev1.Pod) *corev1.Pod {
	pod.Status = testcluster.PodStatus(pod, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod
}

// replaceWork changes pods for a minute, or less in a small cluster: one is created, turns Ready, and an old one is
// deleted. No node turns idle. It returns how many changes there were in a second.
func (f *fleet) replaceWork() float64 {
	pods, start := f.client.CoreV1().Pods(workNamespace), time.Now()
	count := min(60*podChanges/3, f.workPods()/2)
	var replacing sync.WaitGroup
	for i := range count {
		f.sleep(time.Until(start.Add(time.Duration(i) * 3 * time.Second / podChanges)))
		replacing.Go(func() {
			pod, err := pods.Create(f.ctx, f.newWork(f.workPods()+i), metav1.CreateOptions{})
			if f.check(err) && f.check(f.cluster.SetPodReady(f.ctx, pod.Namespace, pod.Name, corev1.ConditionTrue)) {
				f.check(pods.Delete(f.ctx, workName(i), *metav1.NewDeleteOptions(0)))
			}
		})
	}
	replacing.Wait()
	return float64(3*count) / time.Since(start).Seconds()
}

// endWork deletes a node's work, also what replaceWork may have put there.
func (f *fleet) endWork(node int) {
	for i := range 2 * f.workPods() {
		if f.nodeOfWork(i) == node {
			err := f.client.CoreV1().Pods(workNamespace).Delete(f.ctx, workName(i), *metav1.NewDeleteOptions(0))
			f.check(client.IgnoreNotFound(err))
		}
	}
}
