package testcluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// Backdate makes a stored DaemonSet older. The API server lets nobody set a creation time, so this writes to etcd.
func (c *Cluster) Backdate(ctx context.Context, daemonSet *appsv1.DaemonSet, by time.Duration) error {
	old := daemonSet.DeepCopy()
	old.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
	old.CreationTimestamp = metav1.NewTime(old.CreationTimestamp.Add(-by))
	old.ResourceVersion = ""
	value, err := runtime.Encode(protobuf.NewSerializer(clientgoscheme.Scheme, clientgoscheme.Scheme), old)
	if err == nil {
		err = c.putInEtcd(ctx, path.Join("/registry/daemonsets", old.Namespace, old.Name), value)
	}
	if err != nil {
		return fmt.Errorf("backdate DaemonSet %s/%s: %w", old.Namespace, old.Name, err)
	}
	return nil
}

func (c *Cluster) putInEtcd(ctx context.Context, key string, value []byte) error {
	body, err := json.Marshal(map[string][]byte{"key": []byte(key), "value": value})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.etcdURL+"/v3/kv/put", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answered %s", response.Status)
	}
	return nil
}
