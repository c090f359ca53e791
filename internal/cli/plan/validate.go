package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/advice"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// validate has the API server judge a rule in a dry run: by the CRD that is installed,
// and by any webhook or policy.
func (p *planner) validate(ctx context.Context, rule *Rule) error {
	verb, request, err := p.dryRun(rule)
	if err != nil {
		return err
	}
	result := request.Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict).Do(ctx)
	// The plan gives the webhook's advice itself, by what the files make of the stored rules.
	var own []string
	for _, clash := range advice.Clashes(rule.applied, p.stored.Sources) {
		own = append(own, clash.Message())
	}
	for _, warning := range result.Warnings() {
		if !slices.Contains(own, warning.Text) {
			rule.Warnings = append(rule.Warnings, "the API server warns: "+warning.Text)
		}
	}
	var accepted v1alpha1.NodeReadinessRule
	if err = result.Into(&accepted); err == nil {
		rule.Validated = true
		rule.settled.Unlimited = gate.LacksMaxHeld(&accepted.Status)
		return nil
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !answered || apierrors.IsUnauthorized(err):
		return fmt.Errorf("validate rule %s: %w", rule.Name, err)
	case apierrors.IsForbidden(err) && !p.may(ctx, verb, rule.Name):
		p.report.Miss("could not check the rules against the CRD's schema and the webhook: "+
			"even a dry run needs permission to %s %s", verb, v1alpha1.Resource)
	case status.Status().Code >= http.StatusInternalServerError,
		apierrors.IsTooManyRequests(err), apierrors.IsAlreadyExists(err):
		p.report.Miss("could not have rule %s validated: %v", rule.Name, err)
	case len(p.stored.Sources) > 0 && advice.OnlyClashes(status.Status()):
		// The webhook knows only the stored rules. findClashes goes by what the files make of them.
		rule.Validated = true
	default:
		rule.Validated, rule.Errors = true, refusals(status.Status())
	}
	return nil
}

// dryRun takes the file's spec for the whole spec, so a stored rule has its own replaced.
func (p *planner) dryRun(rule *Rule) (verb string, request *rest.Request, err error) {
	if rule.Action == ActionCreate {
		request = p.client.RuleAPI.Post().Resource(v1alpha1.Resource).SetHeader("Content-Type", "application/json")
		return "create", request.Body(rule.source.Document), nil
	}
	var document struct {
		Spec json.RawMessage `json:"spec"`
	}
	if err := json.Unmarshal(rule.source.Document, &document); err != nil {
		return "", nil, fmt.Errorf("read the spec of rule %s: %w", rule.Name, err)
	}
	patch := fmt.Appendf(nil, `[{"op":"add","path":"/spec","value":%s}]`, document.Spec)
	request = p.client.RuleAPI.Patch(types.JSONPatchType).Resource(v1alpha1.Resource).Name(rule.Name)
	return "patch", request.Body(patch), nil
}

// may tells a missing right from a webhook's refusal, which has the same status code.
func (p *planner) may(ctx context.Context, verb, name string) bool {
	attributes := &authorizationv1.ResourceAttributes{
		Verb: verb, Group: v1alpha1.GroupVersion.Group, Resource: v1alpha1.Resource,
	}
	if verb != "create" {
		attributes.Name = name
	}
	review, err := p.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
		&authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes},
		}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed
}

func refusals(status metav1.Status) []string {
	// The file's fields are all known to this release, so it is the CRD that lacks them.
	if _, fields, found := strings.Cut(status.Message, "strict decoding error: "); found {
		return []string{fields + ": the cluster's CRD is too old for this rule: apply the release's crds.yaml first"}
	}
	if status.Details == nil || len(status.Details.Causes) == 0 {
		return []string{status.Message}
	}
	var faults []string
	for _, cause := range status.Details.Causes {
		switch {
		case cause.Field == "<nil>": // It only says that more checks follow once these are fixed.
		case cause.Field == "":
			faults = append(faults, cause.Message)
		case cause.Message == "Required value":
			faults = append(faults, cause.Field+": missing: add it")
		default:
			faults = append(faults, cause.Field+": "+cause.Message)
		}
	}
	if len(faults) == 0 {
		return []string{status.Message}
	}
	slices.Sort(faults)
	return faults
}
