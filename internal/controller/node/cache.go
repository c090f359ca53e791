package node

import (
	"bytes"
	"maps"
	"strings"
	"sync"

	"github.com/klauspost/compress/s2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/memory"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodeclient"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

const pageSize = 64

// packed is a trimmed node as compressed protobuf. That is a fraction of the size of
// the structs, and has no pointers for the garbage collector to follow, so that its
// work does not grow with the cluster. Unpacking takes microseconds.
type packed struct {
	uid        types.UID
	data       []byte
	dictionary *s2.Dict
	digest     uint64
	// blanked says that large annotations have lost their content.
	blanked bool
}

// largeAnnotation is the size from which the content of an annotation is kept only while an expression may read it.
const largeAnnotation = 4 << 10

// packer compresses each node against a recent one, as nodes have most of their words in common. Which words those
// are changes, as when a new rule taints them all.
type packer struct {
	mu   sync.Mutex
	uses int
	// The two have the same content. The first makes itself a table of 32 KiB, which the nodes must not keep alive.
	encoding, decoding *s2.Dict
}

const (
	// dictionaryUses is how many nodes are compressed against the same one.
	dictionaryUses    = 200
	largestDictionary = 32 << 10
)

func (with *packer) dictionaries(node []byte) (encoding, decoding *s2.Dict) {
	with.mu.Lock()
	defer with.mu.Unlock()
	if with.uses%dictionaryUses == 0 {
		// Even an empty node is longer than the shortest dictionary.
		sample := bytes.Clone(node[max(0, len(node)-largestDictionary):])
		with.encoding = s2.MakeDict(sample, nil)
		with.decoding = s2.MakeDict(sample, nil)
	}
	with.uses++
	return with.encoding, with.decoding
}

// pack and unpack drop errors: there are none for what was decoded or encoded in this process.
func (with *packer) pack(node *corev1.Node, whole bool) *packed {
	p, kept := &packed{uid: node.UID, digest: gate.Digest(node)}, gate.Trim(node)
	for key, value := range node.Annotations {
		if whole || len(value) < largeAnnotation || strings.HasPrefix(key, v1alpha1.TaintPrefix) {
			continue
		}
		if !p.blanked {
			p.blanked, kept.Annotations = true, maps.Clone(node.Annotations)
		}
		// Its length says how much room is left for the record. Blanks compress to nothing.
		kept.Annotations[key] = strings.Repeat(" ", len(value))
	}
	data, _ := kept.Marshal()
	encoding, decoding := with.dictionaries(data)
	p.data = compress(data, encoding)
	p.dictionary = decoding
	return p
}

// compress takes a goroutine of its own, as the encoder has a table of 64 KiB on its stack. Each worker's stack would
// grow to twice that with each write, and be shrunk again by the next collection.
func compress(data []byte, dictionary *s2.Dict) []byte {
	compressed := make(chan []byte, 1)
	go func() { compressed <- dictionary.Encode(nil, data) }()
	return bytes.Clone(<-compressed)
}

func (p *packed) unpack() *corev1.Node {
	node := &corev1.Node{}
	data, _ := p.dictionary.Decode(nil, p.data)
	_ = node.Unmarshal(data)
	return node
}

// unpacked is a node beside its packed form.
type unpacked struct {
	from *packed
	node *corev1.Node
}

// of unpacks a node, unless it is the one at hand.
func (u *unpacked) of(cached *packed) *corev1.Node {
	if u.from != cached {
		*u = unpacked{cached, cached.unpack()}
	}
	return u.node
}

type nodeCache = watchcache.Cache[*corev1.Node, packed]

func (c *Controller) newCache() *nodeCache {
	var packer packer
	return watchcache.New(watchcache.Config[*corev1.Node, packed]{
		Source:   &watchcache.Source{Client: c.NodeWatch, Resource: "nodes", Decoder: nodeclient.Decoder},
		PageSize: pageSize, OnChange: c.nodeChanged, OnHealth: c.healthChanged, HasRoom: memory.NodesAndRules.HasRoom,
		OnList: func() { c.Rules.Snapshot().ForgetDeparted() },
		Reduce: func(node *corev1.Node) *packed { return packer.pack(node, c.Rules.Snapshot().HasExpression) },
	})
}
