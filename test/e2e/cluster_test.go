//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	nodeName        = "worker"
	nodeIP          = "192.0.2.10"
	kubernetesDir   = "/etc/kubernetes"
	staticPodDir    = kubernetesDir + "/manifests"
	adminKubeconfig = kubernetesDir + "/super-admin.conf"
	busybox         = "docker.io/library/busybox:1.37"
	// startupTaint is what the kubelet registers with, and the taint of the rule "gate".
	startupTaint = "readiness.k8s.io/gate:NoSchedule"
)

func image(command string) string {
	return os.Getenv("IMG_PREFIX") + "/node-readiness-" + command + ":" + os.Getenv("IMG_TAG")
}

func dist(name string) string { return os.Getenv("DIST") + "/" + name }

func testdata(name string) string { return testcluster.RepoPath("test/e2e/testdata", name) }

// The cluster's programs, in two waves. $PKI, $STATE and $TESTDATA are folders.
const (
	containerd = `containerd --config $TESTDATA/containerd.toml --root $STATE/containerd`
	storage    = containerd + `
etcd --data-dir $STATE/etcd
kube-apiserver --etcd-servers=http://localhost:2379 --advertise-address=` + nodeIP + ` --service-cluster-ip-range=10.96.0.0/16 \
  --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction --client-ca-file=$PKI/ca.crt \
  --tls-cert-file=$PKI/apiserver.crt --tls-private-key-file=$PKI/apiserver.key --kubelet-preferred-address-types=InternalIP \
  --kubelet-client-certificate=$PKI/apiserver-kubelet-client.crt --kubelet-client-key=$PKI/apiserver-kubelet-client.key \
  --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=$PKI/sa.pub --service-account-signing-key-file=$PKI/sa.key \
  --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true`
	clients = `
kube-controller-manager --kubeconfig=` + adminKubeconfig + ` --leader-elect=false --root-ca-file=$PKI/ca.crt --kube-api-qps=500 --kube-api-burst=500
kube-scheduler --kubeconfig=` + adminKubeconfig + ` --leader-elect=false
kube-proxy --kubeconfig=` + adminKubeconfig + ` --hostname-override=` + nodeName + ` --cluster-cidr=10.32.0.0/24 \
  --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
kubelet --kubeconfig=` + kubernetesDir + `/kubelet.conf --config=$TESTDATA/kubelet.yaml --hostname-override=` + nodeName + ` --node-ip=` + nodeIP + ` \
  --register-with-taints=` + startupTaint
)

func startCluster(ctx context.Context) error {
	for _, step := range []func() error{
		func() error { return prepareMachine(podSubnet(0), kubernetesDir, "/var/lib/kubelet", "/var/log") },
		func() error {
			return repeat(ctx, "ip", "link", "add", "uplink", "address", hardwareAddress(nodeIP), "type", "bridge")
		},
		func() error { return joinNetwork(nodeIP) },
		func() error { return repeat(ctx, "ip", "link", "add", "fabric", "up", "type", "bridge") },
		issueCredentials, connect,
		func() error { return startDaemons(storage) },
		func() error { return loadImages(ctx) },
		func() error { return repeat(ctx, "kubectl", "get", "--raw=/readyz") },
		func() error { return repeat(ctx, "kubectl", "apply", "-f", testdata("cluster.yaml")) },
		func() error { return startDaemons(clients) },
		func() error { return repeat(ctx, "kubectl", "wait", "--for=condition=Ready", "node/"+nodeName) },
		func() error {
			return repeat(ctx, "kubectl", "label", "node", nodeName, "pool=e2e", "node-role.kubernetes.io/control-plane=")
		},
		func() error { return repeat(ctx, "kubectl", "get", "serviceaccount", "default") },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// issueCredentials leaves /etc/kubernetes as it is on a kubeadm control plane.
func issueCredentials() error {
	version, err := execute("", "kubeadm", "version", "-o", "short")
	if err != nil {
		return err
	}
	// With the version given, kubeadm does not ask the internet for one.
	config := fmt.Sprintf(`apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: %s}
nodeRegistration: {name: %s}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
encryptionAlgorithm: ECDSA-P256`, nodeIP, nodeName, strings.TrimSpace(version))
	if err := os.WriteFile(state("kubeadm.yaml"), []byte(config), 0o600); err != nil {
		return err
	}
	for _, phase := range []string{"certs", "kubeconfig"} {
		if _, err := execute("", "kubeadm", "init", "phase", phase, "all", "--config", state("kubeadm.yaml")); err != nil {
			return err
		}
	}
	return nil
}

func connect() (err error) {
	cluster.Kubeconfig = adminKubeconfig
	if cluster.Config, err = clientcmd.BuildConfigFromFlags("", adminKubeconfig); err != nil {
		return err
	}
	cluster.Config.QPS, cluster.Config.WarningHandler = -1, rest.NoWarnings{}
	if cluster.Clientset, err = kubernetes.NewForConfig(cluster.Config); err != nil {
		return err
	}
	cluster.Client, err = client.NewWithWatch(cluster.Config, client.Options{Scheme: testcluster.Scheme()})
	return err
}

func startDaemons(list string) error {
	folders := strings.NewReplacer("$PKI", kubernetesDir+"/pki", "$STATE", cluster.Dir, "$TESTDATA", testdata(""))
	for line := range strings.Lines(strings.TrimSpace(strings.ReplaceAll(list, "\\\n", ""))) {
		command := strings.Fields(line)
		for i := range command {
			command[i] = folders.Replace(command[i])
		}
		if _, err := cluster.Run(command[0], nil, command[1:]...); err != nil {
			return err
		}
	}
	return nil
}

func loadImages(ctx context.Context) error {
	if err := writeBusybox(state("busybox.tar")); err != nil {
		return err
	}
	suffix := "_linux_" + runtime.GOARCH + ".tar"
	for _, file := range []string{
		state("busybox.tar"), dist("node-readiness-controller" + suffix), dist("node-readiness-reporter" + suffix),
	} {
		if err := importImage(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

func importImage(ctx context.Context, file string) error {
	return repeat(ctx, "ctr", "--namespace", "k8s.io", "images", "import", file)
}

// repeat runs a command until it succeeds.
func repeat(ctx context.Context, command ...string) (last error) {
	_ = wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, 3*time.Minute, true,
		func(context.Context) (bool, error) { // last says more.
			_, last = execute("", command...)
			return last == nil, nil
		})
	return last
}
