package testcluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Backdate makes a stored DaemonSet older. The API server lets nobody set a creation time, so this writes to etcd.
func (c *Cluster) Backdate(ctx context.Context, daemonSet *appsv1.DaemonSet, by time.Duration) error {
	old := daemonSet.DeepCopy()
	old.CreationTimestamp = metav1.NewTime(old.CreationTimestamp.Add(-by))
	old.ResourceVersion = ""
	entry, err := c.entryOf(old)
	if err == nil {
		err = c.postToEtcd(ctx, "put", entry)
	}
	if err != nil {
		return fmt.Errorf("backdate DaemonSet %s/%s: %w", old.Namespace, old.Name, err)
	}
	return nil
}

func (c *Cluster) postToEtcd(ctx context.Context, method string, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.etcdURL+"/v3/kv/"+method, bytes.NewReader(body))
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
