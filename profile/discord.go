package profile

import (
	"net/http"
	"strings"

	"github.com/throttle/throttle/internal/limit"
)

// Discord counts each bucket by its channel, guild or webhook, and pauses the whole bot only for
// a global limit.
var Discord = &Profile{
	Partition: discordMajorParameter,
	Peek:      onStatus(http.StatusTooManyRequests),
	Judge: func(_ *http.Request, resp *http.Response, body []byte) Verdict {
		if resp.StatusCode != http.StatusTooManyRequests {
			return Verdict{}
		}
		e := decode[struct {
			Global     bool
			RetryAfter float64 `json:"retry_after"`
		}](body)
		scope := resp.Header.Get("X-Ratelimit-Scope")
		global := e.Global || scope == "global" || resp.Header.Get("X-Ratelimit-Global") == "true"
		// A 429 that names no scope and no bucket comes from the edge, which blocks every route.
		known := scope != "" || resp.Header.Get("X-Ratelimit-Bucket") != ""
		return Verdict{Kind: Throttled, Wait: limit.Seconds(max(0, e.RetryAfter)), Local: known && !global}
	},
}

// discordMajorParameter returns the top-level resource of a path, such as "channels/1234".
// A webhook's includes its token.
func discordMajorParameter(req *http.Request) string {
	path := req.URL.Path
	for _, major := range [...]struct {
		prefix   string
		segments int
	}{{"/webhooks/", 2}, {"/channels/", 1}, {"/guilds/", 1}} {
		start := strings.Index(path, major.prefix)
		if start < 0 {
			continue
		}
		rest := path[start+len(major.prefix):]
		for range major.segments {
			_, rest, _ = strings.Cut(rest, "/")
		}
		return strings.TrimSuffix(path[start:len(path)-len(rest)], "/")
	}
	return ""
}
