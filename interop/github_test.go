package interop

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-github/v93/github"
	"golang.org/x/sync/errgroup"
)

// gitHubLimits follows GitHub's rules, with windows of seconds in place of hours and minutes.
type gitHubLimits struct {
	core, search window
	writes       window // a secondary limit, which no header reports
}

func (g *gitHubLimits) handle(p *provider, w http.ResponseWriter, r *http.Request) {
	resource, quota := "core", &g.core
	if strings.HasPrefix(r.URL.Path, "/search/") {
		resource, quota = "search", &g.search
	}
	ok := quota.take()
	h := w.Header()
	describeGitHubQuota(h, resource, quota)

	switch {
	case r.Header.Get("Authorization") != "Bearer secret":
		reply(w, http.StatusUnauthorized, `{"message":"Bad credentials"}`)
	case !ok:
		p.reject(w, http.StatusForbidden, `{"message":"API rate limit exceeded for user ID 1."}`)
	case resource == "search":
		p.applied[r.URL.RawQuery]++
		reply(w, http.StatusOK, `{"total_count":0,"items":[]}`)
	case r.Method == http.MethodGet:
		p.applied[r.URL.RawQuery]++
		reply(w, http.StatusOK, `[]`)
	case !g.writes.take():
		h.Set("Retry-After", g.writes.secondsLeft())
		p.reject(w, http.StatusForbidden, `{"message":"You have exceeded a secondary rate limit."}`)
	default:
		p.applied[readBody(r)]++
		reply(w, http.StatusCreated, `{}`)
	}
}

func describeGitHubQuota(h http.Header, resource string, quota *window) {
	h.Set("X-RateLimit-Resource", resource)
	h.Set("X-RateLimit-Limit", strconv.Itoa(quota.size))
	h.Set("X-RateLimit-Used", strconv.Itoa(quota.used))
	h.Set("X-RateLimit-Remaining", strconv.Itoa(quota.size-quota.used))
	h.Set("X-RateLimit-Reset", strconv.FormatInt(quota.end.Add(time.Second-1).Unix(), 10))
}

func gitHubClient(t *testing.T, p *provider) *github.Client {
	t.Helper()
	rt, token := p.transport(t, "api.github.com"), "secret"

	client, err := github.NewClient(
		github.WithTransport(rt),
		github.WithAuthToken(token),
		github.WithDisableRateLimitCheck(),
	)
	if err != nil {
		t.Fatal(err)
	}
	if client, err = client.Clone(github.WithURLs(&p.URL, &p.URL)); err != nil {
		t.Fatal(err)
	}
	return client
}

func createGist(t *testing.T, client *github.Client, i int) error {
	_, _, err := client.Gists.Create(t.Context(), github.CreateGistRequest{Description: new(fmt.Sprint("gist ", i))})
	return err
}

func TestGoGitHubStaysInsideBothQuotas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls, searches = 200, 30
		limits := gitHubLimits{
			core:   window{size: 50, length: 3 * time.Second},
			search: window{size: 10, length: 4 * time.Second},
			writes: window{size: calls, length: time.Minute},
		}
		p := startMemoryProvider(t, limits.handle)
		client := gitHubClient(t, p)

		var jobs errgroup.Group
		jobs.Go(func() error {
			return runJob(calls, func(i int) error {
				if i%2 == 0 {
					return createGist(t, client, i)
				}
				_, _, err := client.Repositories.ListTags(t.Context(), "owner", "repo", &github.ListOptions{Page: i})
				return err
			})
		})
		jobs.Go(func() error {
			return runJob(searches, func(i int) error {
				_, _, err := client.Search.Repositories(t.Context(), fmt.Sprint("stars:", i), nil)
				return err
			})
		})
		if err := jobs.Wait(); err != nil {
			t.Error(err)
		}
		p.checkAppliedOnce(t, calls+searches)
		p.checkNoRejection(t)
	})
}

func TestGoGitHubOutlastsASecondaryLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 100
		limits := gitHubLimits{core: window{size: 5000, length: time.Hour}, writes: window{size: 40, length: 3 * time.Second}}
		p := startMemoryProvider(t, limits.handle)
		client := gitHubClient(t, p)

		if err := runJob(calls, func(i int) error { return createGist(t, client, i) }); err != nil {
			t.Error(err)
		}
		p.checkAppliedOnce(t, calls)
		if p.rejections() == 0 {
			t.Error("nothing was rejected, so the job never met the limit")
		}
	})
}

func TestGoGitHubDoesNotRepeatAWriteThatMayHaveBeenApplied(t *testing.T) {
	t.Parallel()
	p := startProvider(t, func(p *provider, w http.ResponseWriter, r *http.Request) {
		p.applied[readBody(r)]++
		reply(w, http.StatusBadGateway, `{"message":"Server Error"}`)
	})

	err := createGist(t, gitHubClient(t, p), 0)
	if e, ok := errors.AsType[*github.ErrorResponse](err); !ok || e.Message != "Server Error" {
		t.Errorf("got %v, want GitHub's own error", err)
	}
	p.checkAppliedOnce(t, 1)
}
