package interop

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/throttle/throttle"
)

func TestOAuth2OutlastsItsTokens(t *testing.T) {
	t.Parallel()
	const calls, lifetime = 120, 3 * time.Second
	quota := window{size: 40, length: 2 * lifetime} // a token taken before a wait is dead after it
	expiry := map[string]time.Time{}
	p := startProvider(t, func(p *provider, w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			token := strconv.Itoa(len(expiry))
			expiry["Bearer "+token] = time.Now().Add(lifetime)
			reply(w, http.StatusOK, fmt.Sprintf(`{"access_token":%q,"expires_in":%.0f}`, token, lifetime.Seconds()))
		case time.Now().After(expiry[r.Header.Get("Authorization")]):
			reply(w, http.StatusUnauthorized, `{"error":"invalid_token"}`)
		case p.admit(w, &quota):
			p.applied[readBody(r)]++
		}
	})
	config := clientcredentials.Config{ClientID: "id", ClientSecret: "secret", TokenURL: p.URL + "/token"}
	source := config.TokenSource(t.Context())

	client := &http.Client{Transport: &throttle.Transport{
		Base: &oauth2.Transport{Source: source},
	}}

	err := runJob(calls, func(i int) error {
		return fetch(t.Context(), client, http.MethodPost, p.URL+"/notes", strings.NewReader(strconv.Itoa(i)))
	})
	if err != nil {
		t.Error(err)
	}
	p.checkAppliedOnce(t, calls)
	p.checkNoRejection(t)
}
