package profile

import (
	"net/http"
	"strings"
)

// Slack pauses only the method, or the webhook, that was throttled.
var Slack = &Profile{
	Partition: func(req *http.Request) string {
		if strings.HasPrefix(req.URL.Path, "/files-") { // downloads, each of which has a path of its own
			return "files"
		}
		return req.URL.Path
	},
	Judge: func(_ *http.Request, resp *http.Response, _ []byte) Verdict {
		return Verdict{Local: resp.StatusCode == http.StatusTooManyRequests}
	},
}
