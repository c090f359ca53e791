package watchcache

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// pageBytes bounds a page of a list, unless it has only one object. Decoded, it can be ten times as large.
const pageBytes = 1 << 20

var errPageTooLarge = errors.New("the page is too large")

// Source lists and watches one resource. The API server can limit a page only by the number of its objects, and
// one object can be 1 kB or 1 MiB. So a page that turns out too large is dropped, and asked for again with fewer.
type Source struct {
	Client              cache.Getter
	Resource, Namespace string
	// Labels and Fields are selectors.
	Labels, Fields string
	// Decoder is for the pages of a list. Without it, they must be of a built-in kind.
	Decoder runtime.Decoder

	// limit is the number of objects that fit in a page, or 0 while all pages have fitted.
	limit atomic.Int64
}

func (s *Source) request(options metav1.ListOptions) *rest.Request {
	// A probe has a field selector of its own.
	options.LabelSelector, options.FieldSelector = s.Labels, cmp.Or(options.FieldSelector, s.Fields)
	return s.Client.Get().Namespace(s.Namespace).Resource(s.Resource).VersionedParams(&options, metav1.ParameterCodec)
}

// WatchWithContext implements cache.WatcherWithContext.
func (s *Source) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return s.request(options).Watch(ctx)
}

// ListWithContext returns one page, which may have fewer objects than the options allow.
func (s *Source) ListWithContext(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	most := options.Limit
	for {
		options.Limit = min(most, cmp.Or(s.limit.Load(), most))
		page, err := s.read(ctx, options)
		switch {
		case errors.Is(err, errPageTooLarge):
			s.limit.Store(max(1, options.Limit/4))
			continue
		case err != nil:
			return nil, err
		case options.Limit < most && len(page) < pageBytes/4:
			s.limit.Store(2 * options.Limit)
		}
		if s.Decoder == nil {
			return runtime.Decode(scheme.Codecs.UniversalDeserializer(), page)
		}
		return runtime.Decode(s.Decoder, page)
	}
}

func (s *Source) read(ctx context.Context, options metav1.ListOptions) ([]byte, error) {
	body, err := s.request(options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	limit := int64(math.MaxInt64)
	if options.Limit > 1 {
		limit = pageBytes
	}
	page, err := io.ReadAll(io.LimitReader(body, limit))
	if int64(len(page)) == limit {
		return nil, errPageTooLarge
	}
	return page, err
}
