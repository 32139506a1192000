package interop

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/throttle/throttle"
)

func TestOAuth2OutlastsItsTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls, lifetime = 120, 3 * time.Second
		quota := window{size: 40, length: 2 * lifetime} // a token taken before a wait is dead after it
		p := startMemoryProvider(t, func(p *provider, w http.ResponseWriter, r *http.Request) {
			expiry, err := time.Parse("Bearer "+time.RFC3339Nano, r.Header.Get("Authorization"))
			if err != nil || time.Now().After(expiry) {
				reply(w, http.StatusUnauthorized, `{"error":"invalid_token"}`)
			} else if p.admit(w, &quota) {
				p.applied[readBody(r)]++
			}
		})
		// A token is its own expiry. It comes with no delay, since oauth2 fetches it under a mutex,
		// and virtual time stands still while a goroutine waits for one.
		issuer := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			token := time.Now().Add(lifetime).Format(time.RFC3339Nano)
			reply(w, http.StatusOK, fmt.Sprintf(`{"access_token":%q,"expires_in":%.0f}`, token, lifetime.Seconds()))
		}))
		issuing := context.WithValue(t.Context(), oauth2.HTTPClient, issuer.Client())
		config := clientcredentials.Config{ClientID: "id", ClientSecret: "secret", TokenURL: issuer.URL}
		source := config.TokenSource(issuing)

		client := &http.Client{Transport: &throttle.Transport{
			Base: &oauth2.Transport{Source: source},
		}}

		client.Transport.(*throttle.Transport).Base.(*oauth2.Transport).Base = p.base
		err := runJob(calls, func(i int) error {
			return fetch(t.Context(), client, http.MethodPost, p.URL+"/notes", strings.NewReader(strconv.Itoa(i)))
		})
		if err != nil {
			t.Error(err)
		}
		p.checkAppliedOnce(t, calls)
		p.checkNoRejection(t)
	})
}
