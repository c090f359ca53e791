// Package nodeclient reads Nodes without their images and managed fields. Those are most of a Node, no decision reads
// them, and decoding them for each answer and each watch event would be most of the manager's garbage.
package nodeclient

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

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

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Do sends a request that is answered with a Node, on any client. Request.Do would allocate three times the answer's
// size to read it.
func Do(ctx context.Context, request *rest.Request) (*corev1.Node, error) {
	body, err := request.Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	answer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(answer)
	answer.Reset()
	if _, err := answer.ReadFrom(body); err != nil {
		return nil, fmt.Errorf("read the answer: %w", err)
	}
	object, err := runtime.Decode(Decoder, answer.Bytes())
	if err != nil {
		return nil, fmt.Errorf("decode the answer: %w", err)
	}
	node, isNode := object.(*corev1.Node)
	if !isNode {
		return nil, fmt.Errorf("the answer is a %T", object)
	}
	return node, nil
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
