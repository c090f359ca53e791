package nodeclient

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"
)

func encode(t *testing.T, object runtime.Object) []byte {
	t.Helper()
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	data, err := runtime.Encode(encoder, object)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode(t *testing.T, decoder runtime.Decoder, data []byte) runtime.Object {
	t.Helper()
	object, err := runtime.Decode(decoder, data)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestNodesLoseTheirBulkAndNothingElse(t *testing.T) {
	fill := randfill.NewWithSeed(1).NumElements(0, 4)
	strip := func(object runtime.Object) error {
		node := object.(*corev1.Node)
		node.ManagedFields, node.Status.Images = nil, nil
		return nil
	}
	for range 100 {
		for _, object := range []runtime.Object{&corev1.Node{}, &corev1.NodeList{}} {
			fill.Fill(object)
			data := encode(t, object)
			want := decode(t, scheme.Codecs.UniversalDeserializer(), data)
			if meta.IsListType(want) {
				_ = meta.EachListItem(want, strip)
			} else {
				_ = strip(want)
			}
			if diff := cmp.Diff(want, decode(t, Decoder, data)); diff != "" {
				t.Fatal(diff)
			}
		}
	}
}

func TestAllElseIsLeftToTheDecoder(t *testing.T) {
	withFields := metav1.ObjectMeta{Name: "a", ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kubelet"}}}
	node := encode(t, &corev1.Node{ObjectMeta: withFields})
	for name, data := range map[string][]byte{
		"another kind":        encode(t, &corev1.Pod{ObjectMeta: withFields}),
		"JSON":                []byte(`{"apiVersion":"v1","kind":"Node"}`),
		"a node that was cut": node[:len(node)/2],
	} {
		if !bytes.Equal(withoutBulk(data), data) {
			t.Errorf("%s was changed", name)
		}
	}
}
