package peek_test

import (
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle/internal/peek"
)

func TestBodyIsGivenBack(t *testing.T) {
	const text, patience = "0123456789", time.Second
	for name, tt := range map[string]struct {
		maxBytes int
		stall    time.Duration // after the first half
		end      error
		whole    bool
	}{
		"short":            {100, 0, nil, true},
		"exactly the most": {10, 0, nil, true},
		"too long":         {3, 0, nil, false},
		"too slow":         {100, time.Hour, nil, false},
		"broken":           {100, 0, io.ErrUnexpectedEOF, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, w := io.Pipe()
				go func() {
					_, _ = io.WriteString(w, text[:5])
					time.Sleep(tt.stall)
					_, _ = io.WriteString(w, text[5:])
					w.CloseWithError(tt.end)
				}()
				resp, start := &http.Response{Body: r}, time.Now()
				data, whole := peek.Body(t.Context(), resp, tt.maxBytes, patience)
				if whole != tt.whole || len(data) > tt.maxBytes+1 || string(data) != text[:len(data)] || time.Since(start) > patience {
					t.Errorf("Body = %q, %v after %v", data, whole, time.Since(start))
				}
				if all, err := io.ReadAll(resp.Body); string(all) != text || !errors.Is(err, tt.end) {
					t.Errorf("the caller then read %q, %v", all, err)
				}
			})
		})
	}
}
