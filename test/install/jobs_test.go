package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// runHookJobs stands in for the Job controller and a kubelet until the test ends. It runs the
// real program for each new Job, with that Job's arguments, files and account.
func runHookJobs(e *harness.Env) {
	ctx, program := e.T.Context(), harness.Binary(e.T, "helm-hook")
	watcher, err := e.Clientset.BatchV1().Jobs("").Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	e.Must(err)
	done := make(chan struct{})
	e.T.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for event := range watcher.ResultChan() {
			if job, ok := event.Object.(*batchv1.Job); ok && event.Type == watch.Added {
				if err := runJob(ctx, e, program, job); err != nil {
					e.T.Errorf("Job %s: %v", job.Name, err)
				}
			}
		}
	}()
}

func runJob(ctx context.Context, e *harness.Env, program string, job *batchv1.Job) error {
	pod, dir := job.Spec.Template.Spec, e.T.TempDir()
	files, err := e.Clientset.CoreV1().ConfigMaps(job.Namespace).
		Get(ctx, pod.Volumes[0].ConfigMap.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for name, content := range files.Data {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	config, err := e.ConfigFor(ctx, job.Namespace, pod.ServiceAccountName)
	if err != nil {
		return err
	}
	kubeconfig, err := e.WriteKubeconfig(config)
	if err != nil {
		return err
	}
	args := []string{"--kubeconfig", kubeconfig}
	for _, arg := range pod.Containers[0].Command[1:] {
		args = append(args, strings.Replace(arg, "="+pod.Containers[0].VolumeMounts[0].MountPath, "="+dir, 1))
	}
	if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	now := &metav1.Time{Time: time.Now()}
	job.Status = batchv1.JobStatus{StartTime: now, CompletionTime: now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue},
		{Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	if onOldest(e) { // Its Job controller does not set the first, and its API server refuses it.
		job.Status.Conditions = job.Status.Conditions[1:]
	}
	return e.Client.Status().Update(ctx, job)
}
