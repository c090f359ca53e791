package apiserver

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

const jsonType, protobufType = runtime.ContentTypeJSON, runtime.ContentTypeProtobuf

var protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func (r *Request) wantsMetadata() bool { return strings.Contains(r.accept, "as=PartialObjectMetadata") }

func (r *Request) mediaType() string {
	if strings.HasPrefix(r.accept, protobufType) && !r.Resource.custom && !r.wantsMetadata() {
		return protobufType
	}
	return jsonType
}

// present returns an object in the form that the request asks for.
func (r *Request) present(object Object) Object {
	if !r.wantsMetadata() {
		return object
	}
	partial := meta.AsPartialObjectMetadata(object)
	partial.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
	return partial
}

func (r *Request) encode(object Object) []byte { return encode(r.present(object), r.mediaType()) }

func (r *Request) encodeList(objects []Object, listMeta metav1.ListMeta) []byte {
	items := make([]runtime.Object, len(objects))
	for i, object := range objects {
		items[i] = r.present(object)
	}
	kind := r.Resource.kind.GroupVersion().WithKind(r.Resource.kind.Kind + "List")
	if r.wantsMetadata() {
		kind = metav1.SchemeGroupVersion.WithKind("PartialObjectMetadataList")
	}
	if r.mediaType() == jsonType {
		return must(json.Marshal(struct {
			APIVersion string           `json:"apiVersion"`
			Kind       string           `json:"kind"`
			Metadata   metav1.ListMeta  `json:"metadata"`
			Items      []runtime.Object `json:"items"`
		}{kind.GroupVersion().String(), kind.Kind, listMeta, items}))
	}
	list := must(scheme.Scheme.New(kind))
	list.GetObjectKind().SetGroupVersionKind(kind)
	*list.(metav1.ListMetaAccessor).GetListMeta().(*metav1.ListMeta) = listMeta
	return encode(must(list, meta.SetList(list, items)), protobufType)
}

// encodeEvent returns one frame of a watch.
func encodeEvent(kind watch.EventType, object []byte, mediaType string) []byte {
	if mediaType == jsonType {
		return bytes.Join([][]byte{[]byte(`{"type":"` + kind + `","object":`), object, []byte("}\n")}, nil)
	}
	event := must((&metav1.WatchEvent{Type: string(kind), Object: runtime.RawExtension{Raw: object}}).Marshal())
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...)
}

func encode(object runtime.Object, mediaType string) []byte {
	if mediaType == jsonType {
		return must(json.Marshal(object))
	}
	return must(runtime.Encode(protobufCodec, object))
}

func (r *Request) decode(into runtime.Object) error {
	if r.contentType != protobufType {
		return json.Unmarshal(r.body, into)
	}
	_, _, err := protobufCodec.Decode(r.body, nil, into)
	return err
}

func encodeStatus(status metav1.Status, mediaType string) []byte {
	status.APIVersion, status.Kind = "v1", "Status"
	return encode(&status, mediaType)
}

func respond(code int, mediaType string, body []byte) *http.Response {
	return &http.Response{
		StatusCode: code, Header: http.Header{"Content-Type": {mediaType}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}

func respondStatus(status metav1.Status) *http.Response {
	response := respond(int(status.Code), jsonType, encodeStatus(status, jsonType))
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		response.Header.Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	return response
}

// must is for encoding what the server itself holds, which fails only by a bug in it.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
