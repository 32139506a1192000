package main

import (
	"testing"

	"github.com/throttle/throttle/examples/internal/fake"
)

func TestABatchLargerThanTheQuotaFinishes(t *testing.T) {
	openai := fake.NewOpenAI(requestsPerSecond, tokensPerSecond)
	defer openai.Close()
	tokens, err := run(t.Output(), openai)
	if answered := openai.Requests() - openai.Rejected(); answered != prompts || tokens <= tokensPerSecond || err != nil {
		t.Errorf("%d answers for %d tokens, %v; want %d, beyond one bucket", answered, tokens, err, prompts)
	}
	if n := openai.Rejected(); n > prompts/10 { // a few may come as the opening burst empties the bucket
		t.Errorf("%d rejections", n)
	}
}
