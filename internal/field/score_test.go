package field

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"
	"time"
)

// delayed is a client that sleeps before each call.
type delayed struct {
	base http.RoundTripper
	by   time.Duration
}

func (d delayed) wrap(base http.RoundTripper, _ World) http.RoundTripper { return delayed{base, d.by} }

func (d delayed) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(d.by)
	return d.base.RoundTrip(req)
}

func TestWhatIsBad(t *testing.T) {
	const s = time.Second
	job := World{Provider: Provider{Work: s, Uniform: true}, Traffic: Traffic{Calls: 200, Workers: 2}}
	limited := job
	limited.Limit = bucket(1, 1)
	service := World{Provider: Provider{Limit: bucket(10, 50), Work: 10 * ms}, Traffic: Traffic{Calls: 200, Load: 0.5, Deadline: 4 * s}}
	for _, test := range []struct {
		name   string
		world  World
		client Client
		want   bool
	}{
		{"a job that is a little slow", job, delayed{by: s / 10}.wrap, false},
		{"a job at two thirds of its pace", job, delayed{by: s / 2}.wrap, true},
		{"a job that drops calls", limited, direct, true},
		{"a service that is a little slow", service, delayed{by: s / 2}.wrap, false},
		{"a service that takes half of its deadline", service, delayed{by: 2 * s}.wrap, true},
		{"a service that misses its deadline", service, delayed{by: 4 * s}.wrap, true},
	} {
		if got := Run(t, test.world, test.client)[0]; got.Bad() != test.want {
			t.Errorf("%s: got %v, want Bad to be %v", test.name, got, test.want)
		}
	}
}

func TestPlainRetriesRepeatThemselves(t *testing.T) {
	w := World{Provider: Provider{Limit: bucket(10, 5), Dialect: Bare429, Network: 10 * ms}, Traffic: Traffic{Calls: 300, Load: 2, Deadline: time.Minute}}
	scores := Run(t, w, Plain, Plain)
	if a, b := scores[0], scores[1]; a.Rejected == 0 || a.Rejected != b.Rejected || a.Share != 1 {
		t.Errorf("got %v and %v, want the same rejections and a share of 1", a, b)
	}
}

func TestSummarise(t *testing.T) {
	scores := make([]Score, 40)
	for i := range scores {
		scores[i] = Score{World: World{Traffic: Traffic{Workers: 1}}, Share: float64(40-i) / 32, Rejected: 5}
	}
	scores[0].Failed = 1
	want := Summary{Worlds: 40, Bad: 26, Failing: 1, Worst: 1.0 / 32, Low: 3.0 / 32, Median: 21.0 / 32, Mean: 20.5 / 32, Rejected: 5}
	if got := Summarise(scores); fmt.Sprintf("%.6v", got) != fmt.Sprintf("%.6v", want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// Published figures name their seeds, and the peers' are not measured again with ours.
func TestSeedsKeepTheirMeaning(t *testing.T) {
	want := map[string]string{
		"jobs": "d17cf441", "services": "7c9354f4", "hard-jobs": "dad6ac1b", "hard-services": "9bd5199c", "light-services": "dc4957f5",
	}
	for _, f := range Families {
		if got := fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, f.Worlds(0, 200)))); got != want[f.Name] {
			t.Errorf("the %s hash to %s, want %s", f.Name, got, want[f.Name])
		}
	}
}
