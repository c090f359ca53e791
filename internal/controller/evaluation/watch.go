package evaluation

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

// pageSize allows for the managedFields of evaluations that we may not patch.
const pageSize = 200

// version is an evaluation's resourceVersion. Empty is older than any other.
type version string

func (v version) newerThan(other version) bool {
	if v == "" || other == "" {
		return v != ""
	}
	order, err := resourceversion.CompareResourceVersion(string(v), string(other))
	return order > 0 || err != nil && v != other
}

// versionCache says which evaluations exist, and shows when someone else writes one. It reads only metadata.
type versionCache = watchcache.Cache[*metav1.PartialObjectMetadata, version]

func newVersionCache(
	client metadata.Interface, onChange func(string, *version, *version), onHealth func(error),
) *versionCache {
	resource := client.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.EvaluationResource))
	return watchcache.New(watchcache.Config[*metav1.PartialObjectMetadata, version]{
		Source: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return resource.List(ctx, options)
			},
			WatchFuncWithContext: resource.Watch,
		},
		Reduce:   func(object *metav1.PartialObjectMetadata) *version { return new(version(object.ResourceVersion)) },
		PageSize: pageSize, OnChange: onChange, OnHealth: onHealth,
	})
}
