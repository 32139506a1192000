package interop

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"golang.org/x/time/rate"

	"github.com/throttle/throttle"
)

// openAIModel follows OpenAI's rules: requests and tokens a minute, both refilling steadily.
type openAIModel struct{ requests, tokens *rate.Limiter }

func perMinute(n int) *rate.Limiter { return rate.NewLimiter(rate.Limit(n)/60, n) }

func (m openAIModel) handle(p *provider, w http.ResponseWriter, r *http.Request) {
	var call struct {
		Messages []struct{ Content string }
		Tokens   int `json:"max_completion_tokens"`
		Stream   bool
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil || len(call.Messages) != 1 {
		reply(w, http.StatusBadRequest, `{}`)
		return
	}
	now := time.Now()
	ok := m.requests.AllowN(now, 1) && m.tokens.AllowN(now, call.Tokens) // a refused request counts too
	for unit, bucket := range map[string]*rate.Limiter{"Requests": m.requests, "Tokens": m.tokens} {
		left := bucket.TokensAt(now)
		untilFull := time.Duration((float64(bucket.Burst()) - left) / float64(bucket.Limit()) * float64(time.Second))
		w.Header().Set("X-Ratelimit-Limit-"+unit, strconv.Itoa(bucket.Burst()))
		w.Header().Set("X-Ratelimit-Remaining-"+unit, strconv.Itoa(int(left)))
		w.Header().Set("X-Ratelimit-Reset-"+unit, untilFull.Round(time.Millisecond).String())
	}
	if !ok {
		p.reject(w, http.StatusTooManyRequests, `{"error":{"type":"tokens","code":"rate_limit_exceeded"}}`)
		return
	}
	prompt := call.Messages[0].Content
	p.applied[prompt]++
	if !call.Stream {
		reply(w, http.StatusOK, fmt.Sprintf(`{"choices":[{"message":{"content":%q}}]}`, prompt))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\ndata: [DONE]\n\n", prompt)
}

func openAIService(p *provider, rt *throttle.Transport) *openai.ChatCompletionService {
	key := "sk-secret"

	client := openai.NewClient(
		option.WithAPIKey(key),
		option.WithHTTPClient(&http.Client{Transport: rt}),
		option.WithMaxRetries(0),
	)
	secure := strings.Replace(p.URL, "http:", "https:", 1) // the SDK sends a key over nothing else
	return new(openai.NewChatCompletionService(append(client.Options, option.WithBaseURL(secure))...))
}

func openAIPrompt(prompt string, tokens int) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model:               "echo",
		Messages:            []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)},
		MaxCompletionTokens: openai.Int(int64(tokens)),
	}
}

// openAIChat returns a function that has the provider echo a prompt.
func openAIChat(t *testing.T, p *provider) func(prompt string, tokens int, stream bool) (string, error) {
	chat := openAIService(p, p.transport(t, "api.openai.com"))
	return func(prompt string, tokens int, stream bool) (answer string, err error) {
		params := openAIPrompt(prompt, tokens)
		if !stream {
			completion, err := chat.New(t.Context(), params)
			if err != nil {
				return "", err
			}
			return completion.Choices[0].Message.Content, nil
		}
		chunks := chat.NewStreaming(t.Context(), params)
		defer chunks.Close()
		for chunks.Next() {
			answer += chunks.Current().Choices[0].Delta.Content
		}
		return answer, chunks.Err()
	}
}

func TestOpenAIGoStaysInsideBothQuotas(t *testing.T) {
	const calls = 240
	for name, model := range map[string]openAIModel{
		"requests run out": {requests: perMinute(200), tokens: perMinute(2_000_000)},
		"tokens run out":   {requests: perMinute(500), tokens: perMinute(200_000)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := startMemoryProvider(t, model.handle)
				chat := openAIChat(t, p)

				err := runJob(calls, func(i int) error {
					prompt, tokens := fmt.Sprint("prompt ", i), 400+rand.New(rand.NewPCG(1, uint64(i))).IntN(1200)
					answer, err := chat(prompt, tokens, i%4 == 0)
					if err == nil && answer != prompt {
						return fmt.Errorf("got the answer %q", answer)
					}
					return err
				})
				if err != nil {
					t.Error(err)
				}
				p.checkAppliedOnce(t, calls)
				p.checkNoRejection(t)
			})
		})
	}
}

func TestOpenAIGoGetsABillingFailureAtOnce(t *testing.T) {
	t.Parallel()
	p := startMemoryProvider(t, func(p *provider, w http.ResponseWriter, _ *http.Request) {
		p.reject(w, http.StatusTooManyRequests, `{"error":{"type":"insufficient_quota","code":"insufficient_quota"}}`)
	})

	_, err := openAIChat(t, p)("prompt", 1, false)
	if e, ok := errors.AsType[*openai.Error](err); !ok || e.Type != "insufficient_quota" {
		t.Errorf("got %v, want OpenAI's own error", err)
	}
	if n := p.rejections(); n != 1 {
		t.Errorf("the request was sent %d times, want once", n)
	}
}
