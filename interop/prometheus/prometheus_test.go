// Package prometheus_test checks the dashboard and the alerts against a real Prometheus.
package prometheus_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/throttle/throttle/internal/servertest"
)

const (
	root      = "../.."
	dashboard = root + "/monitoring/dashboard.json"
	alerts    = root + "/monitoring/alerts.yml"
)

func TestAlertsFireWhenTheyShould(t *testing.T) {
	promtool := servertest.Find(t, "promtool")
	run(t, exec.Command(promtool, "check", "rules", alerts))
	run(t, exec.Command(promtool, "test", "rules", root+"/monitoring/alerts_test.yml"))
}

func TestPrometheusScrapesTheExample(t *testing.T) {
	prometheus, promtool := servertest.Find(t, "prometheus"), servertest.Find(t, "promtool")
	example := startExample(t)
	server := startPrometheus(t, prometheus, example)

	pending := dashboardQueries(t)
	t.Logf("%d queries of the dashboard", len(pending))
	// The alerts' own tests make up their input, so they would miss a metric that was renamed.
	for _, name := range regexp.MustCompile(`throttle_\w+`).FindAllString(string(read(t, alerts)), -1) {
		pending = append(pending, "count("+name+")")
	}
	for deadline := time.Now().Add(time.Minute); len(pending) > 0; time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("no value above 0 from:\n%s", strings.Join(pending, "\n"))
		}
		pending = slices.DeleteFunc(pending, func(query string) bool { return hasData(t, server, query) })
	}

	_, metrics := get(t, "http://"+example+"/metrics")
	lint := exec.Command(promtool, "check", "metrics")
	lint.Stdin = bytes.NewReader(metrics)
	run(t, lint)
}

func startExample(t *testing.T) (addr string) {
	program := filepath.Join(t.TempDir(), "observe.exe") // Windows needs the suffix, and the rest ignore it
	run(t, exec.Command("go", "build", "-C", root, "-o", program, "./examples/observe"))
	addr = servertest.FreeAddr(t)
	servertest.Start(t, exec.Command(program, "-addr", addr, "-for", "5m"), addr)
	return addr
}

func startPrometheus(t *testing.T, program, target string) (addr string) {
	dir, addr := t.TempDir(), servertest.FreeAddr(t)
	config := filepath.Join(dir, "prometheus.yml")
	text := fmt.Sprintf("scrape_configs: [{job_name: example, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", target)
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	servertest.Start(t, exec.Command(program, "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", addr), addr)
	return addr
}

// dashboardQueries returns the queries of the panels and the variables, as Grafana would send them.
func dashboardQueries(t *testing.T) (queries []string) {
	var d struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	if err := json.Unmarshal(read(t, dashboard), &d); err != nil || len(d.Panels) == 0 {
		t.Fatalf("%d panels: %v", len(d.Panels), err)
	}
	variables := strings.NewReplacer("$job", "example", "$host", ".*", "$__rate_interval", "1m")
	for _, panel := range d.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, v := range d.Templating.List {
		if v.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(variables.Replace(v.Query), "count by ($2) ($1)"))
		}
	}
	return queries
}

// hasData reports whether a query returns a finite value above 0.
func hasData(t *testing.T, server, query string) bool {
	status, body := get(t, "http://"+server+"/api/v1/query?query="+url.QueryEscape(query))
	if status == http.StatusServiceUnavailable { // it is still starting
		return false
	}
	var reply struct {
		Data struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	if err := json.Unmarshal(body, &reply); err != nil || status != http.StatusOK {
		t.Fatalf("%s: %d %s", query, status, body)
	}
	for _, sample := range reply.Data.Result {
		if v, err := strconv.ParseFloat(strings.Trim(string(sample.Value[1]), `"`), 64); err == nil && v > 0 && !math.IsInf(v, 0) {
			return true
		}
	}
	return false
}

func get(t *testing.T, url string) (status int, body []byte) {
	t.Helper()
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, body
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}
