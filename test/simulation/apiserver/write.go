package apiserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

var errModified = errors.New("the object has been modified; please apply your changes to the latest version")

func (s *Server) create(r *Request) (Object, error) {
	object := r.Resource.newObject()
	if err := r.decode(object); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	object.SetNamespace(r.namespace)
	r.Name, r.Asked = object.GetName(), object
	s.config.Admit(object)
	switch {
	case s.store.Get(r.Resource, keyOf(object)) != nil:
		return nil, apierrors.NewAlreadyExists(r.Resource.groupResource(), r.Name)
	case r.query.Has("dryRun"):
		return object, nil
	}
	return s.store.put(r.Resource, object, r), nil
}

func (s *Server) update(r *Request, stored Object) (Object, error) {
	object := r.Resource.newObject()
	if err := r.applyTo(stored, object); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if differs(object.GetResourceVersion(), stored.GetResourceVersion()) || differs(object.GetUID(), stored.GetUID()) {
		return nil, apierrors.NewConflict(r.Resource.groupResource(), r.Name, errModified)
	}
	if r.Subresource == "status" {
		object = statusWritten(stored, object)
	} else if r.Resource.hasStatusSubresource() {
		object = withStatus(object, stored)
	}
	r.Asked = object
	if s.faultOn(r, KeepRecord) != nil {
		object = withRecord(object, stored)
	}
	// As in a real server, a write that changes nothing makes no version and no event.
	if r.Resource == Nodes && bytes.Equal(encode(object, protobufType), encode(stored, protobufType)) {
		if object != r.Asked {
			s.config.OnChange(Change{Resource: Nodes, Before: stored, After: stored, At: time.Now(), By: r})
		}
		return stored, nil
	}
	return s.store.put(r.Resource, object, r), nil
}

// differs says whether a precondition is given, and not met.
func differs[T ~string](wanted, stored T) bool { return wanted != "" && wanted != stored }

func (r *Request) applyTo(stored, result Object) error {
	if r.Verb == Update {
		return r.decode(result)
	}
	if r.Subresource == "" && r.Resource.hasStatusSubresource() {
		stored = withStatus(stored, r.Resource.empty) // The status is not written, and takes long to encode.
	}
	var patched []byte
	err := errors.New("the simulation has no patches of type " + r.contentType)
	switch types.PatchType(r.contentType) {
	case types.JSONPatchType:
		var patch jsonpatch.Patch
		if patch, err = jsonpatch.DecodePatch(r.body); err == nil {
			patched, err = patch.Apply(encode(stored, jsonType))
		}
	case types.MergePatchType:
		patched, err = jsonpatch.MergePatch(encode(stored, jsonType), r.body)
	case types.StrategicMergePatchType:
		patched, err = strategicpatch.StrategicMergePatch(encode(stored, jsonType), r.body, result)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(patched, result)
}

// statusWritten keeps all else as it is stored, but for a node's labels, which a real server takes on that path too.
func statusWritten(stored, asked Object) Object {
	object := withStatus(stored, asked)
	if _, isNode := object.(*corev1.Node); isNode {
		object.SetLabels(asked.GetLabels())
	}
	return object
}

// withStatus returns a shallow copy of an object, with the status of another.
func withStatus(object, source Object) Object {
	result := reflect.New(reflect.TypeOf(object).Elem())
	result.Elem().Set(reflect.ValueOf(object).Elem())
	if status := result.Elem().FieldByName("Status"); status.IsValid() {
		status.Set(reflect.ValueOf(source).Elem().FieldByName("Status"))
	}
	return result.Interface().(Object)
}

// withRecord returns a copy of a node, with the record of another.
func withRecord(node, source Object) Object {
	annotations := map[string]string{}
	maps.Copy(annotations, node.GetAnnotations())
	delete(annotations, v1alpha1.RecordAnnotation)
	if record, exists := source.GetAnnotations()[v1alpha1.RecordAnnotation]; exists {
		annotations[v1alpha1.RecordAnnotation] = record
	}
	result := node.DeepCopyObject().(Object)
	result.SetAnnotations(annotations)
	return result
}

func (s *Server) delete(r *Request, stored Object) error {
	var options metav1.DeleteOptions
	if err := r.decode(&options); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if p := options.Preconditions; p != nil {
		otherObject := p.UID != nil && *p.UID != stored.GetUID()
		if otherObject || p.ResourceVersion != nil && *p.ResourceVersion != stored.GetResourceVersion() {
			return apierrors.NewConflict(r.Resource.groupResource(), r.Name, errModified)
		}
	}
	if len(options.DryRun) == 0 {
		s.store.delete(r.Resource, keyOf(stored), r)
	}
	return nil
}
