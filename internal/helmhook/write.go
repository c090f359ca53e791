package helmhook

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
)

const pollInterval = 250 * time.Millisecond

// errTerminating is worth waiting out: the object can be created again once it is gone.
var errTerminating = errors.New("it is still being deleted")

// write creates an object, or gives the existing one its spec. adopt sees the existing
// one first, and may refuse it or change its metadata. The spec is replaced, not applied,
// so that a field goes whichever field manager once set it.
func write(
	ctx context.Context, client dynamic.ResourceInterface, wanted *unstructured.Unstructured,
	adopt func(*unstructured.Unstructured) error,
) error {
	attempt := func(ctx context.Context) error {
		live, err := client.Get(ctx, wanted.GetName(), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			_, err = client.Create(ctx, wanted, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
			return err
		case err != nil:
			return err
		case live.GetDeletionTimestamp() != nil:
			return errTerminating
		}
		if err := adopt(live); err != nil {
			return err
		}
		live.Object["spec"] = wanted.Object["spec"]
		_, err = client.Update(ctx, live, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict})
		return err
	}
	if err := retry(ctx, attempt); err != nil {
		return fmt.Errorf("write %s %s: %w", wanted.GetKind(), wanted.GetName(), err)
	}
	log.Printf("%s %s is up to date", wanted.GetKind(), wanted.GetName())
	return nil
}

// retry repeats an attempt until it succeeds or is refused for what it asks. Much else
// passes by itself within seconds: a new CRD is not served yet, or not in its new form, a
// new role is not in force yet, the webhook is starting.
func retry(ctx context.Context, attempt func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		err := attempt(ctx)
		if err == nil || apierrors.IsInvalid(err) || errors.Is(err, errNotOurs) {
			return true, err
		}
		if ctx.Err() == nil && (last == nil || last.Error() != err.Error()) {
			log.Printf("Waiting: %v", err)
			last = err
		}
		return false, nil
	})
	if wait.Interrupted(err) && last != nil {
		return fmt.Errorf("timed out: %w", last)
	}
	return err
}
