package interop

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stripe/stripe-go/v85"
	"golang.org/x/time/rate"
)

// stripeAccount follows Stripe's rules for a live account, and has its occasional mishaps.
type stripeAccount struct {
	global    *rate.Limiter
	endpoints map[string]*rate.Limiter
	results   map[string]string // by idempotency key

	started, locked, lost, replayed int
}

func (s *stripeAccount) handle(p *provider, w http.ResponseWriter, r *http.Request) {
	limited := func(reason string) {
		w.Header().Set("Stripe-Rate-Limited-Reason", reason)
		p.reject(w, http.StatusTooManyRequests, `{"error":{"type":"invalid_request_error","code":"rate_limit"}}`)
	}
	key := r.Header.Get("Idempotency-Key")
	switch result, seen := s.results[key]; {
	case !s.global.Allow():
		limited("global-rate")
	case !s.endpoints[r.URL.Path].Allow():
		limited("endpoint-rate")
	case seen && key != "":
		s.replayed++
		reply(w, http.StatusOK, result)
	default:
		s.create(p, w, r, key)
	}
}

func (s *stripeAccount) create(p *provider, w http.ResponseWriter, r *http.Request, key string) {
	if s.started++; s.started%37 == 0 {
		s.locked++
		reply(w, http.StatusTooManyRequests, `{"error":{"type":"invalid_request_error","code":"lock_timeout"}}`)
		return
	}
	description := r.PostFormValue("description")
	p.applied[description]++
	s.results[key] = fmt.Sprintf(`{"id":"obj_%d","description":%q}`, s.started, description)
	if s.started%41 == 0 { // the write is done, but its reply never arrives
		s.lost++
		panic(http.ErrAbortHandler)
	}
	reply(w, http.StatusOK, s.results[key])
}

func TestStripeGoChargesOnce(t *testing.T) {
	t.Parallel()
	const calls = 400
	account := stripeAccount{
		global:    rate.NewLimiter(100, 100),
		endpoints: map[string]*rate.Limiter{"/v1/customers": rate.NewLimiter(25, 25), "/v1/payment_intents": rate.NewLimiter(25, 25)},
		results:   map[string]string{},
	}
	p := startProvider(t, account.handle)
	rt, key := p.transport(t, "api.stripe.com"), "sk_test_secret"

	backends := stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		HTTPClient:        &http.Client{Transport: rt},
		MaxNetworkRetries: stripe.Int64(0),
	})
	client := stripe.NewClient(key, stripe.WithBackends(backends))
	backends.API.(*stripe.BackendImplementation).URL = p.URL

	create := func(i int, description *string) (string, error) {
		if i%2 == 0 {
			customer, err := client.V1Customers.Create(t.Context(), &stripe.CustomerCreateParams{Description: description})
			return customer.Description, err
		}
		intent, err := client.V1PaymentIntents.Create(t.Context(), &stripe.PaymentIntentCreateParams{Description: description})
		return intent.Description, err
	}
	err := runJob(calls, func(i int) error {
		want := fmt.Sprint("order ", i)
		got, err := create(i, &want)
		if err == nil && got != want {
			return fmt.Errorf("got the result of %q", got)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
	p.checkAppliedOnce(t, calls)
	p.Close() // so that the counts stand still
	if p.rejected == 0 || account.locked == 0 || account.lost == 0 || account.replayed != account.lost {
		t.Errorf("%d rejections, %d lock timeouts, %d lost replies and %d replays: want some of each, and a replay for each loss",
			p.rejected, account.locked, account.lost, account.replayed)
	}
}
