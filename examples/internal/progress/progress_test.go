package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestALogGetsAWholeLineEachSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		bar := Start(&out, "job", 2, func() int { return 3 })
		bar.Step()
		time.Sleep(1500 * time.Millisecond)
		bar.Step()
		done, took := bar.Stop()

		const want = "job           [##########          ]   1/2    3 rejected   1.0s\n" +
			"job           [####################]   2/2    3 rejected   1.5s\n\n"
		if out.String() != want || done != 2 || took != 1500*time.Millisecond {
			t.Errorf("%d steps in %v, shown as:\n%s", done, took, &out)
		}
	})
}
