package interop

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v93/github"
	"github.com/gregjones/httpcache"

	"github.com/throttle/throttle"
)

// gitHubApp follows GitHub's rules for an app: a token lasts an hour, and a 304 is free.
type gitHubApp struct {
	core               window
	tokens             map[string]time.Time
	expired, unchanged int
}

func (g *gitHubApp) handle(p *provider, w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/access_tokens") {
		token, end := fmt.Sprint("ghs_", len(g.tokens)), time.Now().Add(time.Hour)
		g.tokens["token "+token] = end
		reply(w, http.StatusCreated, fmt.Sprintf(`{"token":%q,"expires_at":%q}`, token, end.Format(time.RFC3339)))
		return
	}
	if time.Now().After(g.tokens[r.Header.Get("Authorization")]) {
		g.expired++
		reply(w, http.StatusUnauthorized, `{"message":"Bad credentials"}`)
		return
	}

	etag := strconv.Quote(r.URL.Path)
	unchanged := r.Header.Get("If-None-Match") == etag
	ok := unchanged || g.core.take()
	describeGitHubQuota(w.Header(), "core", &g.core)
	if !ok {
		p.reject(w, http.StatusForbidden, `{"message":"API rate limit exceeded for installation ID 2."}`)
		return
	}
	w.Header().Set("ETag", etag)
	w.Header().Set("Cache-Control", "private, max-age=60, s-maxage=60")
	w.Header().Set("Vary", "Accept, Authorization")
	if unchanged {
		g.unchanged++
		w.WriteHeader(http.StatusNotModified)
		return
	}
	p.applied[r.URL.Path]++
	reply(w, http.StatusOK, `{"name":"repo"}`)
}

func gitHubAppClient(t *testing.T, p *provider, budget *throttle.Budget) (*github.Client, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	privateKey := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	const appID, installationID = 1, 2
	base := p.base

	installation, err := ghinstallation.New(base, appID, installationID, privateKey)
	if err != nil {
		return nil, err
	}
	cache := httpcache.NewMemoryCacheTransport()
	cache.Transport = &throttle.Transport{Base: installation, Budget: budget}
	client, err := github.NewClient(github.WithTransport(cache), github.WithDisableRateLimitCheck())
	if err != nil {
		return nil, err
	}
	installation.BaseURL = p.URL
	return client.Clone(github.WithURLs(&p.URL, &p.URL))
}

func TestGitHubAppSendsNoExpiredTokenAndPaysForNo304(t *testing.T) {
	for name, rules := range map[string][]throttle.Rule{
		"reported": nil, "configured too": {{Limits: []throttle.Limit{{N: 100, Per: time.Hour, Burst: 100}}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const repos = 250 // so that calls wait through two renewals of the token
				app := gitHubApp{core: window{size: 100, length: time.Hour}, tokens: map[string]time.Time{}}
				p := startMemoryProvider(t, app.handle)
				budget := p.transport(t, "api.github.com").Budget
				client, err := gitHubAppClient(t, p, budget)
				if err != nil {
					t.Fatal(err)
				}
				if err := budget.Update(rules); err != nil {
					t.Fatal(err)
				}
				readAll := func() {
					if err := runJob(repos, func(i int) error {
						_, _, err := client.Repositories.Get(t.Context(), "owner", fmt.Sprint("repo", i))
						return err
					}); err != nil {
						t.Error(err)
					}
				}
				readAll()
				time.Sleep(20 * time.Minute)

				start := time.Now()
				readAll()
				checkTook(t, start, repos*latency, 1) // no slower than one at a time with no limit
				p.checkAppliedOnce(t, repos)
				p.checkNoRejection(t)
				if app.expired > 0 || app.unchanged != repos || len(app.tokens) < 3 {
					t.Errorf("got %d expired tokens, %d 304s and %d tokens, want 0, %d and at least 3", app.expired, app.unchanged, len(app.tokens), repos)
				}
			})
		})
	}
}
