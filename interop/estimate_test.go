package interop

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/openai/openai-go/v4"

	"github.com/throttle/throttle"
)

func streamOpenAI(ctx context.Context, chat *openai.ChatCompletionService, params openai.ChatCompletionNewParams, estimate int) error {
	ctx, settle := throttle.WithEstimate(ctx, estimate)
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := chat.NewStreaming(ctx, params)
	defer stream.Close()
	for stream.Next() {
		if usage := stream.Current().Usage; usage.TotalTokens > 0 {
			settle(int(usage.TotalTokens))
		}
	}
	return stream.Err()
}

func streamAnthropic(ctx context.Context, messages *anthropic.MessageService, params anthropic.MessageNewParams, estimate int) error {
	ctx, settle := throttle.WithEstimate(ctx, estimate)
	stream := messages.NewStreaming(ctx, params)
	defer stream.Close()
	var message anthropic.Message
	for stream.Next() {
		if err := message.Accumulate(stream.Current()); err != nil {
			return err
		}
	}
	if stream.Err() == nil {
		settle(int(message.Usage.InputTokens + message.Usage.OutputTokens))
	}
	return stream.Err()
}

// Each stream costs 100 tokens, which it tells only in its second half.
const (
	streamCost     = 100
	streamEstimate = 10 * streamCost
)

var streamers = map[string]struct {
	start, end string
	connect    func(*testing.T, *provider, *throttle.Transport) func(int) error
}{
	"api.openai.com": {
		`data: {"choices":[{"delta":{"content":"hi"}}]}` + "\n\n",
		`data: {"choices":[],"usage":{"total_tokens":100}}` + "\n\ndata: [DONE]\n\n",
		func(t *testing.T, p *provider, rt *throttle.Transport) func(int) error {
			chat := openAIService(p, rt)
			return func(i int) error {
				return streamOpenAI(t.Context(), chat, openAIPrompt(fmt.Sprint("prompt ", i), streamEstimate), streamEstimate)
			}
		},
	},
	"api.anthropic.com": {
		"event: message_start\ndata: " + `{"type":"message_start","message":{"usage":{"input_tokens":30,"output_tokens":1}}}` + "\n\n",
		"event: message_delta\ndata: " + `{"type":"message_delta","delta":{},"usage":{"output_tokens":70}}` + "\n\n" +
			"event: message_stop\ndata: " + `{"type":"message_stop"}` + "\n\n",
		func(t *testing.T, p *provider, rt *throttle.Transport) func(int) error {
			messages := anthropicMessages(p, rt)
			return func(i int) error {
				return streamAnthropic(t.Context(), messages, anthropicPrompt("any", i), streamEstimate)
			}
		},
	},
}

func TestStreamsSettleTheirEstimates(t *testing.T) {
	const calls, tokensPerMinute, streaming = 1500, 30_000, 2 * time.Second
	for host, sdk := range streamers {
		t.Run(host, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tokens := perMinute(tokensPerMinute)
				p := startMemoryProvider(t, func(p *provider, w http.ResponseWriter, r *http.Request) {
					if !tokens.AllowN(time.Now(), streamCost) {
						p.reject(w, http.StatusTooManyRequests, `{}`)
						return
					}
					p.applied[readBody(r)]++
					p.mu.Unlock() // so that streams overlap
					defer p.mu.Lock()
					w.Header().Set("Content-Type", "text/event-stream")
					fmt.Fprint(w, sdk.start)
					w.(http.Flusher).Flush()
					time.Sleep(streaming)
					fmt.Fprint(w, sdk.end)
				})
				rt := p.transport(t, host)
				limits := []throttle.Limit{{N: tokensPerMinute, Per: time.Minute, Burst: tokensPerMinute}}
				if err := rt.Budget.Update([]throttle.Rule{{Limits: limits}}); err != nil {
					t.Fatal(err)
				}

				start := time.Now()
				if err := runJob(calls, sdk.connect(t, p, rt)); err != nil {
					t.Error(err)
				}
				checkTook(t, start, (calls*streamCost/tokensPerMinute-1)*time.Minute+streaming, 1.2)
				p.checkAppliedOnce(t, calls)
				p.checkNoRejection(t)
			})
		})
	}
}
