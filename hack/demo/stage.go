package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const width = 78

// stage acts on the cluster and prints what it reports. After the first error, all steps do nothing.
type stage struct {
	ctx      context.Context
	cluster  *testcluster.Cluster
	out      io.Writer
	bin      string
	chapters int
	err      error
}

func (s *stage) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *stage) say(format string, args ...any) {
	s.do(func() error {
		_, err := fmt.Fprintf(s.out, format+"\n", args...)
		return err
	})
}

func (s *stage) chapter(title string) {
	s.chapters++
	s.say("\n%d. %s", s.chapters, title)
}

func (s *stage) wrap(paragraph string) {
	line := " "
	for word := range strings.FieldsSeq(paragraph) {
		if len(line)+1+len(word) > width {
			s.say("%s", line)
			line = "   "
		}
		line += " " + word
	}
	s.say("%s", line)
}

func (s *stage) await(what string, done func(context.Context) (bool, error)) {
	s.do(func() error {
		if err := wait.PollUntilContextTimeout(s.ctx, 100*time.Millisecond, time.Minute, true, done); err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
		return nil
	})
}

func (s *stage) create(object client.Object) {
	s.do(func() error { return s.cluster.Client.Create(s.ctx, object) })
}

func (s *stage) apply(example string) {
	s.say("  > apply examples/%s", example)
	s.do(func() error { return s.cluster.ApplyFiles(s.ctx, testcluster.RepoPath("examples", example)) })
}

func (s *stage) report(node, condition string, status corev1.ConditionStatus) {
	s.say("  > %s reports %s=%s", node, condition, status)
	s.do(func() error { return s.cluster.SetConditions(s.ctx, node, testcluster.Condition(condition, status)) })
}

func (s *stage) deleteRule(name string) {
	rule := &v1alpha1.NodeReadinessRule{ObjectMeta: metav1.ObjectMeta{Name: name}}
	s.say("  > delete rule %s", name)
	s.do(func() error { return s.cluster.Client.Delete(s.ctx, rule) })
	s.await("rule "+name+" to go", func(ctx context.Context) (bool, error) {
		err := s.cluster.Client.Get(ctx, client.ObjectKeyFromObject(rule), rule)
		return err != nil, client.IgnoreNotFound(err)
	})
}

func (s *stage) awaitRule(name string, done func(v1alpha1.NodeReadinessRuleStatus) bool) {
	s.await("the status of rule "+name, func(ctx context.Context) (bool, error) {
		var rule v1alpha1.NodeReadinessRule
		err := s.cluster.Client.Get(ctx, client.ObjectKey{Name: name}, &rule)
		return err == nil && rule.Status.Nodes != nil && done(rule.Status), err
	})
}

func (s *stage) awaitHeld(rule string, held int) {
	s.awaitRule(rule, func(status v1alpha1.NodeReadinessRuleStatus) bool { return int(status.Nodes.Held) == held })
}

// awaitPod prints the first thing that describe has to say.
func (s *stage) awaitPod(name string, describe func(*corev1.Pod) string) {
	var description string
	s.await("pod "+name, func(ctx context.Context) (bool, error) {
		var pod corev1.Pod
		err := s.cluster.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: name}, &pod)
		description = describe(&pod)
		return description != "", err
	})
	s.wrap(description)
}

// endTest waits until the scheduler has put a test's pod on a node, and reports its number as the kubelet would.
func (s *stage) endTest(node string, tflops int) {
	var pods corev1.PodList
	s.await("a test's pod on "+node, func(ctx context.Context) (bool, error) {
		err := s.cluster.Client.List(ctx, &pods,
			client.InNamespace(testcluster.TestNamespace), client.MatchingFields{"spec.nodeName": node})
		pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodPending })
		return len(pods.Items) > 0, err
	})
	output := fmt.Sprint("tflops=", tflops)
	s.say("  > the test on %s writes %s", node, output)
	s.do(func() error { return s.cluster.EndPod(s.ctx, &pods.Items[0], 0, output) })
}

func (s *stage) showEvent(node, reason, rule string) {
	var message string
	s.await("a "+reason+" event on "+node, func(ctx context.Context) (bool, error) {
		var events corev1.EventList
		err := s.cluster.Client.List(ctx, &events, client.MatchingFields{"involvedObject.name": node, "reason": reason})
		for _, event := range events.Items {
			if strings.Contains(strings.ToLower(event.Message), "rule '"+rule+"'") {
				message = event.Message
			}
		}
		return message != "", err
	})
	s.wrap("event on " + node + ": " + message)
}

func (s *stage) showWorkers() {
	var nodes corev1.NodeList
	s.do(func() error { return s.cluster.Client.List(s.ctx, &nodes, client.MatchingLabels{"pool": "workers"}) })
	for _, node := range nodes.Items {
		var taints []string
		for _, taint := range node.Spec.Taints {
			taints = append(taints, taint.ToString())
		}
		s.say("  %-10s %s", node.Name, cmp.Or(strings.Join(taints, ", "), "no taints"))
	}
}

func (s *stage) plugin(args ...string) {
	s.say("\n  $ kubectl readiness %s", strings.Join(args, " "))
	s.do(func() error {
		command := exec.CommandContext(s.ctx, filepath.Join(s.bin, "kubectl-readiness"),
			append(args, "--kubeconfig", s.cluster.Kubeconfig)...)
		command.Env = append(command.Environ(), fmt.Sprint("COLUMNS=", width))
		output, err := command.CombinedOutput()
		if err != nil {
			return fmt.Errorf("kubectl readiness %s: %w: %s", args[0], err, output)
		}
		s.quote(string(output))
		return nil
	})
}

func (s *stage) quote(text string) {
	for line := range strings.Lines(text) {
		s.say("%s", strings.TrimRight("  "+line, " \n"))
	}
}
