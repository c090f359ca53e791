package testcluster

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// writesInTransaction is etcd's limit.
const writesInTransaction = 128

// Seed writes objects straight into etcd, which is far cheaper than creating them, and lets them be old. Nothing
// validates them, or gives them a UID. The API server is stopped meanwhile.
func (c *Cluster) Seed(ctx context.Context, objects iter.Seq[client.Object]) error {
	c.apiServer.Kill()
	var puts []map[string]etcdEntry
	flush := func() error {
		defer func() { puts = nil }()
		return c.postToEtcd(ctx, "txn", map[string][]map[string]etcdEntry{"success": puts})
	}
	for object := range objects {
		entry, err := c.entryOf(object)
		if puts = append(puts, map[string]etcdEntry{"request_put": entry}); err == nil && len(puts) == writesInTransaction {
			err = flush()
		}
		if err != nil {
			return fmt.Errorf("seed %s: %w", object.GetName(), err)
		}
	}
	if err := flush(); err != nil {
		return fmt.Errorf("seed the last objects: %w", err)
	}
	return c.StartAPIServer(ctx)
}

type etcdEntry struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

// entryOf sets the object's kind, and returns it as the API server would store it.
func (c *Cluster) entryOf(object client.Object) (entry etcdEntry, err error) {
	kind, err := c.Client.GroupVersionKindFor(object)
	if err != nil {
		return entry, err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	folder := strings.ToLower(kind.Kind) + "s"
	if kind.Kind == "Node" {
		folder = "minions"
	}
	if custom := strings.HasSuffix(kind.Group, ".x-k8s.io"); custom {
		folder = path.Join(kind.Group, folder)
		entry.Value, err = json.Marshal(object)
	} else {
		entry.Value, err = runtime.Encode(protobuf.NewSerializer(c.Client.Scheme(), c.Client.Scheme()), object)
	}
	entry.Key = []byte(path.Join("/registry", folder, object.GetNamespace(), object.GetName()))
	return entry, err
}
