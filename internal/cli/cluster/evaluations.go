package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// ErrNoEvaluationCRD says that the cluster does not serve evaluations.
var ErrNoEvaluationCRD = errors.New("the CRD " + v1alpha1.EvaluationCRDName + " is not installed: " +
	"apply crds.yaml, and run the controller with --enable-node-readiness-evaluation")

// Evaluation reads a node's evaluation. It is nil if the node has none, or the cluster does not serve them.
func (c *Client) Evaluation(ctx context.Context, node string) (*v1alpha1.NodeReadinessEvaluation, error) {
	evaluation := &v1alpha1.NodeReadinessEvaluation{}
	err := c.RuleAPI.Get().Resource(v1alpha1.EvaluationResource).Name(node).Do(ctx).Into(evaluation)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("get the evaluation of node %s: %w", node, err)
	}
	return evaluation, nil
}

// EachEvaluation visits all evaluations, decoded into a type with only the fields that the caller needs. Those of
// a large cluster are tens of MB, so they come from the API server's cache, and are decoded as they arrive.
func EachEvaluation[T any](ctx context.Context, c *Client, visit func(*T)) error {
	err := stream(ctx, c.RuleAPI.Get().Resource(v1alpha1.EvaluationResource).Param("resourceVersion", "0"), visit)
	if apierrors.IsNotFound(err) {
		return ErrNoEvaluationCRD
	}
	if err != nil {
		return fmt.Errorf("list evaluations: %w", err)
	}
	return nil
}

func stream[T any](ctx context.Context, list *rest.Request, visit func(*T)) error {
	body, err := list.Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	return eachItem(json.NewDecoder(body), visit)
}

func eachItem[T any](list *json.Decoder, visit func(*T)) error {
	if err := seekItems(list); err != nil {
		return err
	}
	for list.More() {
		var item T
		if err := list.Decode(&item); err != nil {
			return err
		}
		visit(&item)
	}
	_, err := list.Token() // A list that was cut off lacks its closing bracket.
	return err
}

// seekItems reads up to the first item.
func seekItems(list *json.Decoder) error {
	if _, err := list.Token(); err != nil {
		return err
	}
	for {
		key, err := list.Token()
		if err != nil {
			return err
		}
		if key == "items" {
			_, err = list.Token()
			return err
		}
		if err := list.Decode(new(json.RawMessage)); err != nil {
			return err
		}
	}
}

// NodeEvents lists the controller's events about a node, which need not exist any more.
func (c *Client) NodeEvents(ctx context.Context, node string) ([]*corev1.Event, error) {
	var events []*corev1.Event
	about := c.CoreV1().Events("").GetFieldSelector(&node, nil, new("Node"), nil)
	err := Each(ctx, c.CoreV1().Events(metav1.NamespaceDefault).List, metav1.ListOptions{FieldSelector: about.String()},
		func(event *corev1.Event) {
			if event.Source.Component == v1alpha1.ControllerName || event.ReportingController == v1alpha1.ControllerName {
				events = append(events, event)
			}
		})
	if err != nil {
		return nil, fmt.Errorf("list the events of node %s: %w", node, err)
	}
	return events, nil
}

// NodeNames lists the names of the nodes that match a label selector.
func (c *Client) NodeNames(ctx context.Context, selector string) (map[string]bool, error) {
	names := map[string]bool{}
	return names, c.EachNodeMetadata(ctx, selector, func(node *metav1.PartialObjectMetadata) { names[node.Name] = true })
}

// EachNodeMetadata visits the nodes that match a label selector.
func (c *Client) EachNodeMetadata(ctx context.Context, selector string, visit func(*metav1.PartialObjectMetadata)) error {
	list := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List
	if err := Each(ctx, list, metav1.ListOptions{LabelSelector: selector}, visit); err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	return nil
}

// User returns the name under which the API server knows the caller.
func (c *Client) User(ctx context.Context) (string, error) {
	review, err := c.AuthenticationV1().SelfSubjectReviews().
		Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("ask who you are: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}
