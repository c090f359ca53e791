package watchcache

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestPagesAreBoundedByBytes(t *testing.T) {
	// Small nodes, large ones, one that is larger than a page, and small ones again.
	var nodes []corev1.Node
	for _, run := range []struct{ count, size int }{{150, 10}, {40, 200_000}, {1, pageBytes + 1}, {400, 10}} {
		for range run.count {
			nodes = append(nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint(len(nodes)), Annotations: map[string]string{"a": strings.Repeat("x", run.size)},
			}})
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		page := corev1.NodeList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}, Items: nodes[from:]}
		if len(page.Items) > limit {
			page.Items, page.Continue = page.Items[:limit], strconv.Itoa(from+limit)
		}
		_ = json.NewEncoder(w).Encode(page) // The client hangs up on a page that is too large.
	}))
	defer server.Close()
	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})
	source, seen, lastPage := &Source{Client: client.CoreV1().RESTClient(), Resource: "nodes"}, 0, 0
	for options := (metav1.ListOptions{Limit: 100}); seen == 0 || options.Continue != ""; {
		page, err := source.ListWithContext(t.Context(), options)
		if err != nil {
			t.Fatal(err)
		}
		list := page.(*corev1.NodeList)
		if len(list.Items) > 1 && list.Size() > pageBytes {
			t.Errorf("a page of %d nodes has %d bytes", len(list.Items), list.Size())
		}
		if list.Continue != "" {
			lastPage = len(list.Items)
		}
		seen, options.Continue = seen+len(list.Items), list.Continue
	}
	if seen != len(nodes) || lastPage != 100 {
		t.Errorf("got %d nodes, and pages of %d at the end; want %d and 100", seen, lastPage, len(nodes))
	}
}
