package evaluation

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

type object = v1alpha1.NodeReadinessEvaluation

// metadataOnly spares the API server from encoding the whole object for an answer.
const metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// write brings a node's evaluation in line, and returns its version.
func (c *Controller) write(ctx context.Context, name string, s *state) (version, error) {
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: name, UID: s.uid, Controller: new(true)}
	evaluation, err := c.getOrCreate(ctx, owner, s.version)
	if err != nil {
		return "", err
	}
	otherNode := func(o metav1.OwnerReference) bool { return o.Kind == owner.Kind && o.UID != owner.UID }
	if slices.ContainsFunc(evaluation.OwnerReferences, otherNode) {
		// It tells of an earlier node of this name. That must be gone before the object passes for this node's.
		evaluation.Status = v1alpha1.NodeReadinessEvaluationStatus{}
		if err := c.updateStatus(ctx, evaluation, s); err != nil {
			return "", err
		}
		err = c.takeOver(ctx, evaluation, owner)
	} else if err = c.takeOver(ctx, evaluation, owner); err == nil {
		err = c.updateStatus(ctx, evaluation, s)
	}
	return version(evaluation.ResourceVersion), err
}

// getOrCreate lets the API server answer from its cache, if that has the known version or a later one.
func (c *Controller) getOrCreate(ctx context.Context, owner metav1.OwnerReference, known version) (*object, error) {
	evaluation := &object{}
	if known != "" || c.versions.Get(owner.Name) != nil {
		request := c.Client.Get().Resource(v1alpha1.EvaluationResource).Name(owner.Name)
		if known != "" {
			request.Param("resourceVersion", string(known))
		}
		err := do(ctx, request, evaluation)
		if err == nil {
			return evaluation, nil
		}
		if !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("get the evaluation of node %s: %w", owner.Name, err)
		}
	}
	evaluation.APIVersion, evaluation.Kind = v1alpha1.GroupVersion.String(), v1alpha1.EvaluationKind
	evaluation.Name, evaluation.Spec.NodeName = owner.Name, owner.Name
	evaluation.OwnerReferences = []metav1.OwnerReference{owner}
	if err := send(ctx, c.Client.Post(), evaluation, evaluation); err != nil {
		return nil, fmt.Errorf("create the evaluation of node %s: %w", owner.Name, err)
	}
	return evaluation, nil
}

func (c *Controller) updateStatus(ctx context.Context, evaluation *object, s *state) error {
	status := merge(&evaluation.Status, s)
	if equality.Semantic.DeepEqual(&status, &evaluation.Status) {
		return nil
	}
	evaluation.Status = status
	request := c.Client.Put().Name(evaluation.Name).SubResource("status")
	if err := send(ctx, request, evaluation, evaluation); err != nil {
		return fmt.Errorf("update the evaluation of node %s: %w", evaluation.Name, err)
	}
	c.problems.wrote()
	return nil
}

// metadataPatch is a merge patch.
type metadataPatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
}

// takeOver makes the node the owner, and clears managedFields. The API server tracks the fields of an object only
// while it has some, and for a list of rules that is much of the cost of each write. A role that does not allow
// this is no fault: the garbage collector deletes an evaluation whose node is gone, and it is created again.
func (c *Controller) takeOver(ctx context.Context, evaluation *object, owner metav1.OwnerReference) error {
	patch := metadataPatch{metav1.ObjectMeta{ResourceVersion: evaluation.ResourceVersion}}
	owners := evaluation.OwnerReferences
	if !slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == owner.UID }) {
		patch.Metadata.OwnerReferences = []metav1.OwnerReference{owner}
	}
	applied := func(e metav1.ManagedFieldsEntry) bool { return e.Operation == metav1.ManagedFieldsOperationApply }
	if fields := evaluation.ManagedFields; len(fields) > 0 && !slices.ContainsFunc(fields, applied) {
		patch.Metadata.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	}
	denied := time.Since(time.Unix(c.patchDenied.Load(), 0)) < deniedPause
	if denied || patch.Metadata.OwnerReferences == nil && patch.Metadata.ManagedFields == nil {
		return nil
	}
	err := send(ctx, c.Client.Patch(types.MergePatchType).Name(evaluation.Name), &patch, evaluation)
	if apierrors.IsForbidden(err) {
		c.patchDenied.Store(time.Now().Unix())
	} else if err != nil {
		return fmt.Errorf("patch the evaluation of node %s: %w", evaluation.Name, err)
	}
	return nil
}

// send writes, and gives the evaluation the metadata that is stored. An older CRD drops our own fields, and
// would warn of each.
func send[B object | metadataPatch](ctx context.Context, request *rest.Request, body *B, evaluation *object) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request.Resource(v1alpha1.EvaluationResource).Body(encoded).SetHeader("Accept", metadataOnly).
		Param("fieldValidation", metav1.FieldValidationIgnore).Param("fieldManager", v1alpha1.ControllerName)
	var answer object
	if err := do(ctx, request, &answer); err != nil {
		return err
	}
	evaluation.ObjectMeta = answer.ObjectMeta
	return nil
}

func do(ctx context.Context, request *rest.Request, answer *object) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw() // Its error is the one above.
	return json.Unmarshal(body, answer)
}
