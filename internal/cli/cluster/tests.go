package cluster

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/advice"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// shippedAccount is the manager's in the release's manifests.
var shippedAccount = types.NamespacedName{Namespace: "nrr-system", Name: "nrr-controller-manager"}

// testRights are those without which no test can run. The others in the shipped Role have a fall-back.
var testRights = []authorizationv1.ResourceAttributes{
	{Verb: "list", Resource: "podtemplates"}, {Verb: "watch", Resource: "podtemplates"},
	{Verb: "create", Resource: "pods"}, {Verb: "delete", Resource: "pods"},
	{Verb: "list", Resource: "pods"}, {Verb: "watch", Resource: "pods"},
}

// TestInspection is what can be told of a rule's tests without running them.
type TestInspection struct {
	// Blockers keep a test from ever starting. Warnings may, or may cost money.
	Blockers, Warnings []gate.Problem
	// Unseen says what could not be checked.
	Unseen []string
}

// InspectTests checks the manager's rights and the template of each test of a rule, and stores nothing. A missing
// template is among the rule's Problems.
func (c *Client) InspectTests(ctx context.Context, survey *Survey, rule *gate.Rule) TestInspection {
	var found TestInspection
	if !rule.HasTests() {
		return found
	}
	pool := advice.Pool{Karpenter: c.Serves(ctx, task.NodeClaims.Group)}
	for i := range survey.Nodes {
		if node := survey.Nodes[i].Node; rule.Selects(node) {
			pool.Nodes = append(pool.Nodes, node)
		}
	}
	for _, spec := range rule.Spec.Checks {
		if spec.Test == nil {
			continue
		}
		found.add(c.checkTestRights(ctx, spec))
		found.Warnings = append(found.Warnings, advice.LabelWarnings(rule, spec, pool)...)
		if template := survey.Facts.TestTemplate(rule, spec); template != nil {
			found.add(c.tryTestPod(ctx, rule, spec, template))
			found.add(advice.TestBlocker(spec, &template.Spec, pool), nil)
			found.Warnings = append(found.Warnings, advice.TestWarnings(spec, &template.Spec, pool)...)
		}
	}
	return found
}

func (t *TestInspection) add(blocker *gate.Problem, unseen error) {
	if blocker != nil {
		t.Blockers = append(t.Blockers, *blocker)
	}
	if unseen != nil && !slices.Contains(t.Unseen, "could not "+unseen.Error()) {
		t.Unseen = append(t.Unseen, "could not "+unseen.Error())
	}
}

func (c *Client) checkTestRights(ctx context.Context, spec v1alpha1.Check) (*gate.Problem, error) {
	lack, err := c.managerLacks(ctx, spec.Test.Namespace, testRights)
	if err != nil {
		return nil, fmt.Errorf("check the controller's permission to run tests: %w", err)
	}
	if lack == "" {
		return nil, nil
	}
	return &gate.Problem{
		Reason: v1alpha1.ReasonWatchForbidden, Check: spec.Name, Fix: check.TestRoleFix(spec.Test.Namespace),
		Cause: lack + " in namespace " + spec.Test.Namespace,
	}, nil
}

// managerLacks says which of some rights the manager does not have. It is empty if it has all.
func (c *Client) managerLacks(
	ctx context.Context, namespace string, rights []authorizationv1.ResourceAttributes,
) (string, error) {
	account, err := c.managerAccount(ctx)
	if err != nil {
		return "", err
	}
	var missing []string
	for _, right := range rights {
		right.Namespace = namespace
		review, err := c.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + account.Namespace + ":" + account.Name,
				Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + account.Namespace},
				ResourceAttributes: &right,
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return "", err
		}
		if !review.Status.Allowed {
			missing = append(missing, right.Verb+" "+path.Join(right.Resource, right.Subresource))
		}
	}
	if len(missing) == 0 {
		return "", nil
	}
	return fmt.Sprintf("the controller's service account %s may not %s", account, strings.Join(missing, ", ")), nil
}

// managerAccount returns the service account of the controller's pods, or with no pod the shipped one.
func (c *Client) managerAccount(ctx context.Context) (types.NamespacedName, error) {
	pods, err := c.ControllerPods(ctx)
	if err != nil {
		return types.NamespacedName{}, err
	}
	account := shippedAccount
	if len(pods) > 0 {
		account = types.NamespacedName{Namespace: pods[0].Namespace, Name: pods[0].Account}
	}
	if account.Name == "" {
		return account, fmt.Errorf("pod %s has no service account", pods[0].NamespacedName)
	}
	if len(pods) == 0 {
		_, err = c.CoreV1().ServiceAccounts(account.Namespace).Get(ctx, account.Name, metav1.GetOptions{})
	}
	return account, err
}

// tryTestPod has the API server, its admission and its quotas judge the pod, in a dry run.
func (c *Client) tryTestPod(
	ctx context.Context, rule *gate.Rule, spec v1alpha1.Check, template *corev1.PodTemplateSpec,
) (*gate.Problem, error) {
	namespace := spec.Test.Namespace
	// A refusal for our own lack of rights would look like one by admission.
	review, err := c.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Resource: "pods"},
		},
	}, metav1.CreateOptions{})
	if err != nil || !review.Status.Allowed {
		return nil, fmt.Errorf("try the pod of check %s: that needs permission to create pods in namespace %s",
			spec.Name, namespace)
	}
	dryRun := &task.Task{ObjectMeta: metav1.ObjectMeta{Name: "dry-run"}, Spec: v1alpha1.NodeReadinessTaskSpec{
		RuleUID: rule.UID, Node: "any-node", NodeUID: uuid.NewUUID(), Check: spec.Name,
		Test: &v1alpha1.TestRun{Namespace: namespace},
	}}
	_, err = c.CoreV1().Pods(namespace).Create(ctx, task.NewPod(dryRun, template, nil),
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err == nil, apierrors.IsAlreadyExists(err):
		return nil, nil
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsNotFound(err):
		return new(task.PodRefused(spec, task.Refusal(err))), nil
	}
	return nil, fmt.Errorf("try the pod of check %s: %w", spec.Name, err)
}
