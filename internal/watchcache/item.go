package watchcache

import (
	"hash/maphash"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// item is one object. There may be one for every pod of the cluster, so it is kept to 24 bytes.
type item[T any] struct {
	value   *T
	version revision
	// uid is a hash. It is 0 only for an object that is not there.
	uid uint32
	// seen is the value of Cache.passes when a list last had the object.
	seen uint32
}

var uidSeed = maphash.MakeSeed()

func identityOf[T any](object metav1.Object) item[T] {
	hash := uint32(maphash.Comparable(uidSeed, object.GetUID()))
	return item[T]{uid: max(1, hash), version: revisionOf(object.GetResourceVersion())}
}

// same says that both surely are one version of one object.
func (i item[T]) same(other item[T]) bool {
	return i.uid == other.uid && i.version == other.version && i.version != 0
}

func (i item[T]) supersedes(other item[T]) bool {
	return i.uid != other.uid || !i.same(other) && !i.version.before(other.version)
}

// revision is a resource version as a number, or 0 for one that cannot be compared.
type revision uint64

func revisionOf(resourceVersion string) revision {
	number, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		return 0
	}
	return revision(number)
}

// before is false for versions that cannot be compared.
func (r revision) before(other revision) bool { return r != 0 && r < other }
