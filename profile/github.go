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
	switch resp.StatusCode {
	case http.StatusOK:
		if gitHubResource(req) == "rate_limit" {
			return Verdict{Kind: Exempt}
		}
		if body == nil {
			break
		}
		reply := decode[graphQL](body)
		for _, e := range reply.Errors {
			if e.Type == "RATE_LIMITED" || e.Type == "RATE_LIMIT" || isSecondaryLimit(e.Message) {
				return Verdict{Kind: reply.throttled(), Wait: gitHubPause, Local: true}
			}
		}
	case http.StatusNotModified:
		return Verdict{Cost: new(int)}
	case http.StatusTooManyRequests:
		return Verdict{Kind: Throttled, Wait: gitHubPause}
	case http.StatusForbidden:
		e := decode[struct {
			Message string
			Docs    string `json:"documentation_url"`
		}](body)
		if isSecondaryLimit(e.Message) || strings.HasSuffix(e.Docs, "secondary-rate-limits") || strings.HasSuffix(e.Docs, "#abuse-rate-limits") {
			return Verdict{Kind: Throttled, Wait: gitHubPause}
		}
	}
	return Verdict{}
}

func isSecondaryLimit(message string) bool {
	return strings.Contains(strings.ToLower(message), "exceeded a secondary rate limit")
}
