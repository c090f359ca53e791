package apiserver

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Change is one write. Before is nil for a creation, and After for a deletion.
type Change struct {
	Resource      *Resource
	Before, After Object
	At            time.Time
	// By is nil unless a client made the change.
	By *Request

	// version is zero for what a restore changed, which no watch is told.
	version uint64
}

// Object returns the last form of the object that changed.
func (c Change) Object() Object {
	if c.After != nil {
		return c.After
	}
	return c.Before
}

// Store stands for etcd, and also remembers all that it ever held. It has no lock: use it inside Server.Do.
type Store struct {
	objects  map[*Resource]map[string]Object
	history  map[*Resource][]Change
	onChange func(Change)

	// A watch can start from no version below compacted.
	version, compacted uint64
	issuedAt           map[uint64]time.Time
	uids               int

	backups                int
	restoredAt, restoredTo time.Time
}

func newStore(onChange func(Change)) *Store {
	s := &Store{
		objects: map[*Resource]map[string]Object{}, history: map[*Resource][]Change{},
		issuedAt: map[uint64]time.Time{}, onChange: onChange,
	}
	for _, resource := range resources {
		s.objects[resource] = map[string]Object{}
	}
	s.advance(1)
	return s
}

// Get returns an object by its Key, or nil.
func (s *Store) Get(resource *Resource, key string) Object { return s.objects[resource][key] }

// List returns all objects of a resource, by key.
func (s *Store) List(resource *Resource) []Object {
	objects := make([]Object, 0, len(s.objects[resource]))
	for _, key := range slices.Sorted(maps.Keys(s.objects[resource])) {
		objects = append(objects, s.objects[resource][key])
	}
	return objects
}

// Changes returns a resource's changes from a moment on, oldest first.
func (s *Store) Changes(resource *Resource, since time.Time) []Change {
	history := s.history[resource]
	return history[sort.Search(len(history), func(i int) bool { return !history[i].At.Before(since) }):]
}

// Put creates or replaces an object, which the caller must not change afterwards.
func (s *Store) Put(resource *Resource, object Object) { s.put(resource, object, nil) }

// Delete removes an object, or marks it if it has finalizers.
func (s *Store) Delete(resource *Resource, key string) { s.delete(resource, key, nil) }

func (s *Store) put(resource *Resource, object Object, by *Request) Object {
	before := s.Get(resource, keyOf(object))
	object.GetObjectKind().SetGroupVersionKind(resource.kind)
	if rule, isRule := object.(*v1alpha1.NodeReadinessRule); isRule && rule.Status.ProvenRequirements == nil {
		rule.Status.ProvenRequirements = new("") // The schema's default.
	}
	if before == nil {
		s.uids++
		object.SetUID(types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", s.uids)))
		object.SetCreationTimestamp(Now())
		object.SetGeneration(1)
	} else {
		inherit(object, before)
	}
	if object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		s.commit(Change{Resource: resource, Before: before, By: by})
		return object
	}
	s.commit(Change{Resource: resource, Before: before, After: object, By: by})
	return object
}

// inherit sets the fields that only the server may write.
func inherit(object, before Object) {
	object.SetUID(before.GetUID())
	object.SetCreationTimestamp(before.GetCreationTimestamp())
	object.SetGeneration(before.GetGeneration())
	deleted := before.GetDeletionTimestamp() == nil && object.GetDeletionTimestamp() != nil
	if !deleted {
		object.SetDeletionTimestamp(before.GetDeletionTimestamp())
	}
	rule, isRule := object.(*v1alpha1.NodeReadinessRule)
	if deleted || isRule && !equality.Semantic.DeepEqual(&rule.Spec, &before.(*v1alpha1.NodeReadinessRule).Spec) {
		object.SetGeneration(before.GetGeneration() + 1)
	}
}

func (s *Store) delete(resource *Resource, key string, by *Request) {
	before := s.Get(resource, key)
	if before == nil || before.GetDeletionTimestamp() != nil {
		return
	}
	marked := before.DeepCopyObject().(Object)
	marked.SetDeletionTimestamp(new(Now()))
	s.put(resource, marked, by)
}

func (s *Store) commit(change Change) {
	s.advance(1)
	change.At, change.version = time.Now(), s.version
	if change.After == nil {
		delete(s.objects[change.Resource], keyOf(change.Before))
	} else {
		change.After.SetResourceVersion(formatVersion(s.version))
		s.objects[change.Resource][keyOf(change.After)] = change.After
	}
	s.history[change.Resource] = append(s.history[change.Resource], change)
	s.onChange(change)
}

func (s *Store) advance(versions uint64) {
	s.version += versions
	s.issuedAt[s.version] = time.Now()
}

func formatVersion(version uint64) string { return strconv.FormatUint(version, 10) }

// Now is the time as an object stores it, in whole seconds.
func Now() metav1.Time { return metav1.NewTime(time.Now().Truncate(time.Second)) }
