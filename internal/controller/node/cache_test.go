package node

import (
	"crypto/rand"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestANodeUnpacksWhicheverCameFirst(t *testing.T) {
	annotated := func(text string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Annotations: map[string]string{"a": text}}}
	}
	var noise strings.Builder
	for noise.Len() < 200_000 {
		noise.WriteString(rand.Text())
	}
	nodes := []*corev1.Node{{}, annotated(""), annotated(strings.Repeat("x", 200_000)), annotated(noise.String())}
	for i, first := range nodes {
		var packer packer
		packer.pack(first, true)
		for j, node := range nodes {
			if !reflect.DeepEqual(packer.pack(node, true).unpack(), node) {
				t.Errorf("node %d has changed, packed after node %d", j, i)
			}
		}
	}
}

func TestWhatAllNodesGainTakesLittleRoom(t *testing.T) {
	var packer packer
	packer.pack(&corev1.Node{}, true)
	node := &corev1.Node{}
	for range 10 {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: rand.Text() + rand.Text()})
	}
	early := packer.pack(node, true)
	for range dictionaryUses {
		packer.pack(node, true)
	}
	late := packer.pack(node, true)
	if len(late.data) > len(early.data)/10 {
		t.Errorf("it takes %d bytes, and %d at first", len(late.data), len(early.data))
	}
	if !reflect.DeepEqual(early.unpack(), node) || !reflect.DeepEqual(late.unpack(), node) {
		t.Error("the node has changed")
	}
}
