package manager

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const (
	reviewTimeout = 10 * time.Second
	// An answer is kept for a while, so that a scrape seldom costs requests. A refusal goes sooner.
	admissionLifetime, refusalLifetime = time.Minute, 30 * time.Second
	mostAnswers                        = 256
)

// scrapers asks the API server who may read the metrics. controller-runtime has a filter for that, but it links in
// gRPC, OpenTelemetry and much of the API server, all of which take memory and never run.
type scrapers struct {
	client kubernetes.Interface
	// answers has the HTTP status for each scrape.
	answers *cache.LRUExpireCache
}

type scrape struct {
	token      [sha256.Size]byte
	verb, path string
}

func newScrapeFilter(config *rest.Config, httpClient *http.Client) (metricsserver.Filter, error) {
	client, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("create the client that checks scrapers: %w", err)
	}
	s := scrapers{client, cache.NewLRUExpireCache(mostAnswers)}
	return func(log logr.Logger, metrics http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			status, err := s.answer(request)
			if err != nil {
				log.Error(err, "Cannot check who asks for the metrics")
			}
			if status != http.StatusOK {
				http.Error(w, http.StatusText(status), status)
				return
			}
			metrics.ServeHTTP(w, request)
		}), nil
	}, nil
}

func (s scrapers) answer(request *http.Request) (status int, err error) {
	words := strings.Fields(request.Header.Get("Authorization"))
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") {
		return http.StatusUnauthorized, nil
	}
	asked := scrape{sha256.Sum256([]byte(words[1])), strings.ToLower(request.Method), request.URL.Path}
	if known, has := s.answers.Get(asked); has {
		return known.(int), nil
	}
	switch status, err = s.review(request.Context(), words[1], asked); {
	case status == http.StatusOK:
		s.answers.Add(asked, status, admissionLifetime)
	case err == nil:
		s.answers.Add(asked, status, refusalLifetime)
	}
	return status, err
}

func (s scrapers) review(ctx context.Context, token string, asked scrape) (status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	identity, err := s.client.AuthenticationV1().TokenReviews().Create(ctx,
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return http.StatusInternalServerError, fmt.Errorf("review the token: %w", err)
	}
	if !identity.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}
	user := identity.Status.User
	question := authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: asked.verb, Path: asked.path},
	}
	for key, values := range user.Extra {
		question.Extra[key] = authorizationv1.ExtraValue(values)
	}
	access, err := s.client.AuthorizationV1().SubjectAccessReviews().Create(ctx,
		&authorizationv1.SubjectAccessReview{Spec: question}, metav1.CreateOptions{})
	if err != nil {
		return http.StatusInternalServerError, fmt.Errorf("review the access of %s: %w", user.Username, err)
	}
	if !access.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
