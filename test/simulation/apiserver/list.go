package apiserver

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// page is what is left of a list. All its pages show one version of the store.
type page struct {
	objects []Object
	version uint64
}

// filter returns whether an object, which may be nil, belongs to a list or watch.
func (r *Request) filter() (func(Object) bool, error) {
	byLabel, labelErr := labels.Parse(r.query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(r.query.Get("fieldSelector"))
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return func(object Object) bool {
		return object != nil && (r.namespace == "" || r.namespace == object.GetNamespace()) &&
			byLabel.Matches(labels.Set(object.GetLabels())) &&
			(byField.Empty() || byField.Matches(selectableFields(object)))
	}, nil
}

func (s *Server) list(r *Request) (*http.Response, error) {
	rest, err := s.listed(r)
	if err != nil {
		return nil, err
	}
	size := len(rest.objects)
	if limit, _ := strconv.Atoi(r.query.Get("limit")); limit > 0 {
		size = min(size, limit)
		if s.config.PageSize > 0 {
			size = min(size, s.config.PageSize)
		}
	}
	listMeta := metav1.ListMeta{ResourceVersion: formatVersion(rest.version)}
	if size < len(rest.objects) {
		s.tokens++
		listMeta.Continue = strconv.Itoa(s.tokens)
		s.pages[listMeta.Continue] = page{rest.objects[size:], rest.version}
	}
	if r.Resource == Nodes && r.ListsAll() {
		r.Client.caughtUp = time.Now()
	}
	return respond(http.StatusOK, r.mediaType(), r.encodeList(rest.objects[:size], listMeta)), nil
}

func (s *Server) listed(r *Request) (page, error) {
	if token := r.query.Get("continue"); token != "" {
		rest, known := s.pages[token]
		if !known {
			return page{}, apierrors.NewResourceExpired("the continue token is too old")
		}
		return rest, nil
	}
	matches, err := r.filter()
	if err != nil {
		return page{}, err
	}
	objects := slices.DeleteFunc(s.store.List(r.Resource), func(object Object) bool { return !matches(object) })
	return page{objects, s.store.version}, nil
}
