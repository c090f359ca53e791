package node

import (
	"bytes"

	"github.com/klauspost/compress/s2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

const pageSize = 200

// packed is a trimmed node as compressed protobuf. That is a fraction of the size of
// the structs, and has no pointers for the garbage collector to follow, so that its
// work does not grow with the cluster. Unpacking takes microseconds.
type packed struct {
	uid    types.UID
	data   []byte
	digest uint64
}

// pack and unpack drop errors: there are none for what was decoded or encoded in this process.
func pack(node *corev1.Node) *packed {
	data, _ := gate.Trim(node).Marshal()
	return &packed{node.UID, bytes.Clone(s2.Encode(nil, data)), gate.Digest(node)}
}

func (p *packed) unpack() *corev1.Node {
	node := &corev1.Node{}
	data, _ := s2.Decode(nil, p.data)
	_ = node.Unmarshal(data)
	return node
}

type nodeCache = watchcache.Cache[*corev1.Node, packed]

func newCache(client kubernetes.Interface, onChange func(string, *packed, *packed), onHealth func(error)) *nodeCache {
	all := func(*metav1.ListOptions) {}
	return watchcache.New(watchcache.Config[*corev1.Node, packed]{
		Source:   cache.NewFilteredListWatchFromClient(client.CoreV1().RESTClient(), "nodes", "", all),
		PageSize: pageSize, Reduce: pack, OnChange: onChange, OnHealth: onHealth,
	})
}
