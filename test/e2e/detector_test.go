//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Lines of the kernel that Node Problem Detector's own rules match.
const (
	diskFault   = "EXT4-fs (sda1): Remounting filesystem read-only"
	kernelFault = "INFO: task docker:20744 blocked for more than 120 seconds."
)

// installDetector runs Node Problem Detector in the pools, with its own rules for the two conditions of the recipes.
// It reads a file, because the nodes share one kernel.
func (e env) installDetector(pools ...string) {
	e.T.Helper()
	var kernel, disk map[string]any
	configs := json.NewDecoder(strings.NewReader(e.read(neighbour("node-problem-detector.json"))))
	e.Must(configs.Decode(&kernel))
	e.Must(configs.Decode(&disk))
	for _, list := range []string{"conditions", "rules"} {
		kernel[list] = append(kernel[list].([]any), disk[list].([]any)...)
	}
	config, err := json.Marshal(kernel)
	e.Must(err)
	e.Create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "node-problem-detector"},
		Data:       map[string]string{"monitor.json": string(config)},
	})
	manifest := strings.NewReplacer("$PROGRAM", neighbour("node-problem-detector"), "$POOLS", strings.Join(pools, ", "),
		"$SERVER", nodeIP).Replace(e.read(testdata("detector.yaml")))
	e.Must(e.Apply(e.T.Context(), []byte(manifest)))
}

// logKernel adds a line to the node's kernel log, which a reboot empties.
func (g *guest) logKernel(line string) {
	g.T.Helper()
	log, err := os.OpenFile(g.pathOf("/run/kernel/kern.log"), os.O_WRONLY|os.O_APPEND, 0)
	g.Must(err)
	defer log.Close()
	_, err = fmt.Fprintln(log, time.Now().UTC().Format(time.Stamp), "node kernel: [1.0]", line)
	g.Must(err)
}

// pathOf leads to a file as the running guest sees it.
func (g *guest) pathOf(file string) string {
	return fmt.Sprint("/proc/", g.first.Process.Pid, "/root", file)
}
