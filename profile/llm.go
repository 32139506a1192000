package profile

import (
	"net/http"
	"strings"
)

// OpenAI keeps organisations and projects apart, and never repeats a 429 that is about billing or
// about a request larger than the whole quota.
var OpenAI = &Profile{
	Credentials: []string{"Openai-Organization", "Openai-Project"},
	Peek:        onStatus(http.StatusTooManyRequests),
	Judge: func(_ *http.Request, _ *http.Response, body []byte) Verdict {
		e := decode[llmFailure](body).Error
		if e.Type == "insufficient_quota" || e.Code == "insufficient_quota" || strings.HasPrefix(e.Message, "Request too large") {
			return Verdict{Kind: Final}
		}
		return Verdict{}
	},
}

// Anthropic repeats a request that was shed with a 529, and never one that met the monthly spend cap.
var Anthropic = &Profile{
	Peek: onStatus(http.StatusTooManyRequests),
	Judge: func(_ *http.Request, resp *http.Response, body []byte) Verdict {
		if resp.StatusCode == statusOverloaded {
			return Verdict{Kind: Throttled}
		}
		if decode[llmFailure](body).Error.Details.Code == "enforced_spend_limit_reached" {
			return Verdict{Kind: Final}
		}
		return Verdict{}
	},
}

const statusOverloaded = 529

type llmFailure struct {
	Error struct {
		Type, Code, Message string
		Details             struct {
			Code string `json:"error_code"`
		}
	}
}
