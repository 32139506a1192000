package profile

import (
	"net/http"
	"strings"
	"time"
)

// GitHub keeps the core, search and GraphQL quotas apart, and recognises secondary limits and the
// GraphQL throttles that come in a 200. It also suits GitHub Enterprise Server.
var GitHub = &Profile{
	Quota: gitHubResource,
	Peek: func(req *http.Request, resp *http.Response) bool {
		return resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusTooManyRequests ||
			resp.StatusCode == http.StatusOK && gitHubResource(req) == "graphql"
	},
	Judge: judgeGitHub,
}

// gitHubPause is the least that GitHub asks for after a secondary limit that names no time.
const gitHubPause = time.Minute

func gitHubResource(req *http.Request) string {
	switch path := strings.TrimPrefix(req.URL.Path, "/api/v3"); {
	case path == "/graphql" || path == "/api/graphql":
		return "graphql"
	case path == "/search/code":
		return "code_search"
	case strings.HasPrefix(path, "/search/"):
		return "search"
	case path == "/rate_limit": // it is free, so a spent quota must not hold it
		return "rate_limit"
	}
	return "core"
}

func judgeGitHub(req *http.Request, resp *http.Response, body []byte) Verdict {
	if resp.StatusCode < http.StatusBadRequest && gitHubResource(req) == "rate_limit" {
		return Verdict{Kind: Exempt}
	}
	switch resp.StatusCode {
	case http.StatusOK:
		reply := decode[graphQL](body)
		for _, e := range reply.Errors {
			// Secondary limits count REST and GraphQL together.
			if secondary := isSecondaryLimit(e.Message); secondary || e.Type == "RATE_LIMITED" || e.Type == "RATE_LIMIT" {
				return Verdict{Kind: reply.throttled(), Wait: gitHubPause, Doubling: true, Local: !secondary}
			}
		}
	case http.StatusNotModified:
		if req.Header.Get("Authorization") != "" { // an anonymous one is not free
			return Verdict{Cost: new(int)}
		}
	case http.StatusTooManyRequests:
		return Verdict{Kind: Throttled, Wait: gitHubPause, Doubling: true}
	case http.StatusForbidden:
		e := decode[struct {
			Message string
			Docs    string `json:"documentation_url"`
		}](body)
		if isSecondaryLimit(e.Message) || strings.HasSuffix(e.Docs, "secondary-rate-limits") || strings.HasSuffix(e.Docs, "#abuse-rate-limits") {
			return Verdict{Kind: Throttled, Wait: gitHubPause, Doubling: true}
		}
	}
	return Verdict{}
}

func isSecondaryLimit(message string) bool {
	return strings.Contains(strings.ToLower(message), "exceeded a secondary rate limit")
}
