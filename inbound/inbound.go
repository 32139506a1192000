// Package inbound limits the callers of a net/http service by the rules of a [throttle.Budget].
//
// A request over a limit is answered 429 with Retry-After. Every response to which a rule applied
// has the IETF RateLimit and RateLimit-Policy fields, which a [throttle.Transport] follows.
package inbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/hostname"
)

// Config sets up the middleware. Its zero value never waits, trusts no proxy and knows no users.
type Config struct {
	// User returns the id of the signed-in user, or "" if there is none. It must return only an id
	// that has been authenticated, since each id has a quota of its own. See [ByCaller].
	User func(*http.Request) string

	// TrustedProxies are the peers whose ProxyHeader is believed: addresses, networks such as
	// "10.0.0.0/8", or "unix" for whoever connects to a Unix socket.
	TrustedProxies []string

	// ProxyHeader is the one header in which those proxies name their client, such as "Forwarded"
	// or "X-Real-IP"; "" means "X-Forwarded-For".
	ProxyHeader string

	// Host is the name that Rule.Host is matched against; "" means "inbound". The Host header is
	// never used, because the caller chooses it.
	Host string

	// AllowAnyPath lets through paths with an empty, "." or ".." segment or an escaped slash, and
	// matches them as an [http.ServeMux] does. By default they are answered 400: routers disagree
	// on where they lead, so one could reach a handler and miss its rule.
	AllowAnyPath bool

	// IgnoreCase matches routes, which must then be in lower case, against the path in lower case.
	// Set it if the handler ignores case.
	IgnoreCase bool

	// Cost, if set, returns how many units a request spends in place of 1.
	Cost func(*http.Request) int

	// MaxWait is how long a request may wait for its turn; 0 means not at all.
	MaxWait time.Duration

	// Refuse, if set, writes the status and body for a request that is over a limit. Retry-After
	// and the RateLimit fields have been set by then.
	Refuse http.Handler
}

const defaultHost = "inbound"

// New returns middleware that admits requests by the rules of budget, or an error that names the
// field that makes no sense. The handler gets the request and the ResponseWriter unchanged.
func New(budget *throttle.Budget, config Config) (func(http.Handler) http.Handler, error) {
	if budget == nil {
		return nil, errors.New("inbound: the budget is nil")
	}
	if config.MaxWait < 0 {
		return nil, fmt.Errorf("inbound: MaxWait is %v, and must not be negative", config.MaxWait)
	}
	host, err := hostname.Pattern(cmp.Or(config.Host, defaultHost))
	if err != nil || host == "" || strings.HasPrefix(host, "*") {
		return nil, errors.New("inbound: Host must be one name, such as api.example.com")
	}
	config.Host = host
	proxies, err := newProxies(config.TrustedProxies, config.ProxyHeader)
	if err != nil {
		return nil, fmt.Errorf("inbound: %w", err)
	}
	if config.Refuse == nil {
		config.Refuse = http.HandlerFunc(tooManyRequests)
	}
	return func(next http.Handler) http.Handler {
		return &handler{Config: config, budget: budget, proxies: proxies, next: next}
	}, nil
}

type handler struct {
	Config
	budget  *throttle.Budget
	proxies proxies
	next    http.Handler
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.AllowAnyPath && ambiguous(r.URL) {
		http.Error(w, "The path has an empty or dot segment, or an escaped slash", http.StatusBadRequest)
		return
	}
	limits, done, err := h.budget.Admit(h.view(r))
	now := time.Now()
	advertise(w.Header(), limits, now)
	if err == nil {
		defer done()
		h.next.ServeHTTP(w, r)
	} else if held, ok := errors.AsType[*throttle.WaitError](err); ok {
		w.Header().Set("Retry-After", strconv.FormatInt(max(1, secondsUntil(held.RetryAt, now)), 10))
		h.Refuse.ServeHTTP(w, r)
	} else { // its context has ended, which is no fault of its quota
		http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
	}
}

// view returns r as rules see it. It is a copy, so that the handler's own outgoing calls do not
// inherit its cost and its ban on waiting.
func (h *handler) view(r *http.Request) *http.Request {
	ctx := throttle.WithMaxWait(r.Context(), h.MaxWait)
	if h.Cost != nil {
		ctx = throttle.WithCost(ctx, h.Cost(r))
	}
	if h.User != nil {
		if id := h.User(r); id != "" {
			ctx = context.WithValue(ctx, userKey{}, userPrefix+id)
		}
	}
	v := r.WithContext(ctx)
	v.Method = strings.ToUpper(r.Method)
	v.RemoteAddr = h.proxies.client(r)
	v.URL = &url.URL{Host: h.Host, RawQuery: r.URL.RawQuery}
	v.URL.Path, v.URL.RawPath = h.routePath(v.Method, r.URL)
	return v
}

func tooManyRequests(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, http.StatusText(http.StatusTooManyRequests), http.StatusTooManyRequests)
}
