// Package nodeclient reads Nodes without their images and managed fields. Those are most of a Node, no decision reads
// them, and decoding them for each answer and each watch event would be most of the manager's garbage.
package nodeclient

import (
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// Decoder is for an answer that is read as a stream.
var Decoder runtime.Decoder = leanDecoder{scheme.Codecs.UniversalDeserializer()}

// New returns a client for the core group. Its Nodes are not whole, so they must be patched, and never updated.
func New(config *rest.Config, httpClient *http.Client) (rest.Interface, error) {
	config = rest.CopyConfig(config)
	config.APIPath = "/api"
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = codecs{scheme.Codecs.WithoutConversion()}
	return rest.RESTClientForConfigAndClient(config, httpClient)
}

type codecs struct{ runtime.NegotiatedSerializer }

func (c codecs) SupportedMediaTypes() []runtime.SerializerInfo {
	types := slices.Clone(c.NegotiatedSerializer.SupportedMediaTypes())
	for i, info := range types {
		types[i].Serializer = runtime.NewCodec(info.Serializer, leanDecoder{info.Serializer})
	}
	return types
}

type leanDecoder struct{ runtime.Decoder }

func (d leanDecoder) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	return d.Decoder.Decode(withoutBulk(data), defaults, into)
}
