package inbound_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/inbound"
)

// forEachSetting runs a test under each algorithm, over a range of N, Per and Burst.
func forEachSetting(t *testing.T, test func(*testing.T, []throttle.Limit)) {
	algorithms := []string{"token", "leaky", "fixed", "sliding"}
	var settings [][]throttle.Limit
	for _, l := range []throttle.Limit{
		{N: 1, Per: time.Second}, {N: 10, Per: time.Second}, {N: 100, Per: time.Second}, {N: 5, Per: 250 * time.Millisecond},
		{N: 7, Per: 10 * time.Second}, {N: 30, Per: time.Minute}, {N: 300, Per: time.Minute}, {N: 100, Per: time.Hour},
	} {
		for algorithm := range algorithms {
			l.Algorithm = throttle.Algorithm(algorithm)
			settings = append(settings, []throttle.Limit{l})
		}
		for _, burst := range []int{3, 2 * l.N} {
			settings = append(settings, []throttle.Limit{{N: l.N, Per: l.Per, Burst: burst}})
		}
	}
	settings = append(settings,
		[]throttle.Limit{{N: 10, Per: time.Second, Burst: 10}, {N: 100, Per: time.Minute, Algorithm: throttle.FixedWindow}},
		[]throttle.Limit{{N: 5, Per: time.Second, Algorithm: throttle.FixedWindow}, {N: 60, Per: time.Minute, Algorithm: throttle.SlidingWindow}},
	)

	for _, limits := range settings {
		var name []string
		for _, l := range limits {
			name = append(name, fmt.Sprintf("%s %d per %v burst %d", algorithms[l.Algorithm], l.N, l.Per, l.Burst))
		}
		t.Run(strings.Join(name, " and "), func(t *testing.T) { test(t, limits) })
	}
}

func TestFieldsTellTheTruth(t *testing.T) {
	state := regexp.MustCompile(`;r=(\d+);t=(\d+)`)
	forEachSetting(t, func(t *testing.T, limits []throttle.Limit) {
		synctest.Test(t, func(t *testing.T) {
			h := limited(t, inbound.Config{}, empty, throttle.Rule{Limits: limits})
			random := rand.New(rand.NewPCG(3, 4))
			for range 300 {
				wait := 0
				for _, item := range state.FindAllStringSubmatch(expect(t, h, get(peer), http.StatusOK).Get("RateLimit"), -1) {
					if seconds, _ := strconv.Atoi(item[2]); item[1] == "0" {
						wait = max(wait, seconds)
					}
				}
				if wait > 0 { // r=0 was no false alarm, and t was rounded up by less than a second
					time.Sleep(time.Duration(wait-1) * time.Second)
					expectField(t, expect(t, h, get(peer), http.StatusTooManyRequests), "Retry-After", "1")
					time.Sleep(time.Second)
				}
				if random.IntN(10) == 0 {
					time.Sleep(time.Duration(random.Int64N(int64(limits[0].Per / 10))))
				}
			}
		})
	})
}
