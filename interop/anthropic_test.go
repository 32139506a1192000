package interop

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"golang.org/x/time/rate"

	"github.com/throttle/throttle"
)

// anthropicModels follows Anthropic's rules: each model has requests a minute, which refill steadily.
type anthropicModels map[string]*rate.Limiter

func (m anthropicModels) handle(p *provider, w http.ResponseWriter, r *http.Request) {
	body := readBody(r)
	var call struct{ Model string }
	if err := json.Unmarshal([]byte(body), &call); err != nil {
		reply(w, http.StatusBadRequest, `{}`)
		return
	}
	bucket, h := m[call.Model], w.Header()
	ok, left, each := bucket.Allow(), bucket.Tokens(), 1/float64(bucket.Limit())
	full := time.Now().Add(time.Duration((float64(bucket.Burst()) - left) * each * float64(time.Second)))
	h.Set("Anthropic-Ratelimit-Requests-Limit", strconv.Itoa(bucket.Burst()))
	h.Set("Anthropic-Ratelimit-Requests-Remaining", strconv.Itoa(int(left)))
	h.Set("Anthropic-Ratelimit-Requests-Reset", full.Add(time.Second-1).UTC().Format(time.RFC3339))
	if !ok {
		h.Set("Retry-After", fmt.Sprint(math.Ceil((1-left)*each)))
		p.reject(w, http.StatusTooManyRequests, `{"type":"error","error":{"type":"rate_limit_error"}}`)
		return
	}
	p.applied[body]++
	reply(w, http.StatusOK, `{"type":"message","content":[]}`)
}

func anthropicMessages(p *provider, rt *throttle.Transport) *anthropic.MessageService {
	key := "sk-secret"

	client := anthropic.NewClient(
		option.WithAPIKey(key),
		option.WithHTTPClient(&http.Client{Transport: rt}),
		option.WithMaxRetries(0),
	)
	return new(anthropic.NewMessageService(append(client.Options, option.WithBaseURL(p.URL))...))
}

func anthropicPrompt(model string, i int) anthropic.MessageNewParams {
	return anthropic.MessageNewParams{
		Model: model, MaxTokens: 1000,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(fmt.Sprint("prompt ", i)))},
	}
}

func askAnthropic(t *testing.T, messages *anthropic.MessageService, model string) func(int) error {
	return func(i int) error {
		_, err := messages.New(t.Context(), anthropicPrompt(model, i))
		return err
	}
}

func TestAnthropicSpentModelHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const spentCalls, calls = 20, 600
		models := anthropicModels{"spent": perMinute(5), "fresh": perMinute(200)}
		models["spent"].AllowN(time.Now(), 5)
		p := startMemoryProvider(t, models.handle)
		messages, spent := anthropicMessages(p, p.transport(t, "api.anthropic.com")), make(chan error)
		go func() { spent <- runJob(spentCalls, askAnthropic(t, messages, "spent")) }()
		time.Sleep(time.Second)

		start := time.Now()
		err := runJob(calls, askAnthropic(t, messages, "fresh"))
		checkTook(t, start, 2*time.Minute, 1.1)
		if err := errors.Join(err, <-spent); err != nil {
			t.Error(err)
		}
		p.checkAppliedOnce(t, spentCalls+calls)
	})
}

func TestAnthropicCallOutlastsA502(t *testing.T) {
	t.Parallel()
	p := startProvider(t, func(p *provider, w http.ResponseWriter, r *http.Request) {
		if p.rejected == 0 {
			p.reject(w, http.StatusBadGateway, `{}`)
			return
		}
		anthropicModels{"any": perMinute(50)}.handle(p, w, r)
	})
	if err := askAnthropic(t, anthropicMessages(p, p.transport(t, "api.anthropic.com")), "any")(0); err != nil {
		t.Error(err)
	}
	p.checkAppliedOnce(t, 1)
}
