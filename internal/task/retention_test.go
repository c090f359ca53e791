package task

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

func ended(name, node string, phase v1alpha1.TaskPhase, hoursAgo int) *Task {
	return &Task{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.NodeReadinessTaskSpec{
			Action: v1alpha1.TaskActionTest, NodeUID: types.UID(node), Test: &v1alpha1.TestRun{},
		},
		Status: Status{Phase: phase, FinishedAt: moment(t0.Add(-time.Duration(hoursAgo) * time.Hour))},
	}
}

func expire(tasks []*Task) (names []string, next time.Time) {
	var packed []*Packed
	for _, t := range tasks {
		packed = append(packed, Pack(t))
	}
	expired, next := Expired(packed, func(t *Task) bool { return t.Name == "needed" }, 100*time.Hour, t0)
	for _, t := range expired {
		names = append(names, t.Name)
	}
	slices.Sort(names)
	return names, next
}

func TestWhichTasksExpire(t *testing.T) {
	tasks := []*Task{
		ended("old", "a", v1alpha1.TaskFailed, 100), ended("needed", "b", v1alpha1.TaskFailed, 200),
		ended("running", "c", v1alpha1.TaskRunning, 200), ended("other node's pass", "d", v1alpha1.TaskSucceeded, 99),
		ended("last pass", "e", v1alpha1.TaskSucceeded, 1), ended("earlier pass", "e", v1alpha1.TaskSucceeded, 2),
	}
	for i := range 6 {
		tasks = append(tasks, ended(fmt.Sprint("canceled ", i), "e", v1alpha1.TaskCanceled, i))
	}
	names, next := expire(tasks)
	if !slices.Equal(names, []string{"canceled 5", "earlier pass", "old"}) || !next.Equal(t0.Add(time.Hour)) {
		t.Errorf("%q expire now, and the next at %s", names, next)
	}
}

func TestFailuresAreTheLastToGoWhenThereAreTooMany(t *testing.T) {
	tasks := []*Task{
		ended("failure", "a", v1alpha1.TaskFailed, 90), ended("oldest pass", "b", v1alpha1.TaskSucceeded, 50),
		ended("canceled", "c", v1alpha1.TaskCanceled, 0),
	}
	for i := range MostFinished - 1 {
		tasks = append(tasks, ended(fmt.Sprint(i), fmt.Sprint(i), v1alpha1.TaskSucceeded, 1))
	}
	if names, _ := expire(tasks); !slices.Equal(names, []string{"canceled", "oldest pass"}) {
		t.Errorf("%q expire", names)
	}
}
