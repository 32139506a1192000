package configfile_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/configfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// link points a symbolic link somewhere at one stroke, as Kubernetes does.
func link(t *testing.T, path, target string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot swap a symbolic link to a directory")
	}
	must(t, os.Symlink(target, path+"_tmp"))
	must(t, os.Rename(path+"_tmp", path))
}

func perHour(n int) string { return fmt.Sprintf("rules:\n- host: a.test\n  limits: %d/hour\n", n) }

type watched struct {
	*testing.T
	budget  throttle.Budget
	reloads chan configfile.Reload
	stop    func()
}

// watch relies on events alone, unless config says to poll.
func watch(t *testing.T, path string, config configfile.Config) *watched {
	t.Helper()
	w := &watched{T: t, reloads: make(chan configfile.Reload, 100)}
	config.OnReload = func(r configfile.Reload) { w.reloads <- r }
	if config.Poll == 0 {
		config.Poll = time.Hour
	}
	var err error
	w.stop, err = configfile.Watch(path, &w.budget, config)
	must(t, err)
	t.Cleanup(w.stop)
	return w
}

func (w *watched) next() configfile.Reload {
	w.Helper()
	select {
	case r := <-w.reloads:
		return r
	case <-time.After(10 * time.Second):
		w.Fatal("no reload")
		return configfile.Reload{}
	}
}

func (w *watched) inForce(n int) {
	w.Helper()
	w.budget.Allow(w.Context(), "a.test")
	if stats := w.budget.Stats(); !slices.ContainsFunc(stats, func(s throttle.Stats) bool { return s.Limit == float64(n) }) {
		w.Fatalf("no limit of %d in %+v", n, stats)
	}
}

func (w *watched) applies(n int) {
	w.Helper()
	must(w.T, w.next().Err)
	w.inForce(n)
}

func TestWatchFollowsEachWayOfSaving(t *testing.T) {
	for name, save := range map[string]func(t *testing.T, path, text string){
		"in place": write,
		"renamed over it": func(t *testing.T, path, text string) {
			write(t, path+".tmp", text)
			must(t, os.Rename(path+".tmp", path))
		},
		"moved aside and written anew": func(t *testing.T, path, text string) {
			if err := os.Rename(path, path+"~"); !errors.Is(err, fs.ErrNotExist) {
				must(t, err)
			}
			write(t, path, text)
		},
		"through a link to another directory": func(t *testing.T, path, text string) {
			target := filepath.Join(filepath.Dir(path), "elsewhere", "real.yaml")
			write(t, target, text)
			if _, err := os.Lstat(path); err != nil {
				link(t, path, target)
			}
		},
		"as a ConfigMap": func(t *testing.T, path, text string) {
			dir, name := filepath.Split(path)
			data := filepath.Join(dir, "..data")
			old, first := os.Readlink(data)
			fresh, err := os.MkdirTemp(dir, "..stamp")
			must(t, err)
			write(t, filepath.Join(fresh, name), text)
			link(t, data, fresh)
			if first != nil {
				link(t, path, filepath.Join("..data", name))
			}
			must(t, os.RemoveAll(old))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "limits.yaml")
			save(t, path, perHour(1))
			w := watch(t, path, configfile.Config{})
			w.inForce(1)
			for n := 2; n <= 4; n++ {
				save(t, path, perHour(n))
				w.applies(n)
			}
			if w.budget.Allow(t.Context(), "a.test") {
				t.Error("a reload forgot what was spent")
			}
		})
	}
}

func TestWatchPollsForChangesThatRaiseNoEvent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "1", "etc", "limits.yaml"), perHour(1))
	write(t, filepath.Join(dir, "2", "etc", "limits.yaml"), perHour(2))
	link(t, filepath.Join(dir, "current"), "1")
	w := watch(t, filepath.Join(dir, "current", "etc", "limits.yaml"), configfile.Config{Poll: 20 * time.Millisecond})
	link(t, filepath.Join(dir, "current"), "2")
	w.applies(2)
}

func TestWatchKeepsTheLastGoodFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "limits.yaml")
	write(t, path, "version: 5\n"+perHour(1))
	w := watch(t, path, configfile.Config{})
	for _, c := range []struct{ text, says string }{
		{"", "line 1: the file is empty"},
		{"version: 6\n" + perHour(0), "line 4: N is 0"},
		{"\nversion: 4\n" + perHour(2), "line 2: version 4 is older than version 5"},
		{"version: 6\nrules:\n- host: b.test\n  limits: 2/s\n", "line 4: the file looks half-written"},
	} {
		write(t, path, c.text)
		if r := w.next(); !strings.Contains(fmt.Sprint(r.Err), path+": "+c.says) || r.Version != 5 {
			t.Errorf("%q: got %+v, want %q", c.text, r, c.says)
		}
		w.inForce(1)
	}
	must(t, os.Remove(path))
	if err := w.next().Err; !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	w.inForce(1)
	write(t, path, "version: 5\n"+perHour(3))
	w.applies(3)
}

func TestWatchWaitsForASlowWriter(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "limits.yaml")
	write(t, path, perHour(1))
	w := watch(t, path, configfile.Config{Settle: 400 * time.Millisecond})
	f, err := os.Create(path)
	must(t, err)
	defer f.Close()
	const rules = 30
	_, err = f.WriteString(perHour(2))
	for i := 1; i < rules && err == nil; i++ {
		time.Sleep(20 * time.Millisecond)
		_, err = fmt.Fprintf(f, "- {host: h%d.test, limits: 1/s}\n", i)
	}
	must(t, err)
	if r := w.next(); r.Err != nil || len(r.Rules) != rules {
		t.Errorf("got %d rules, %v", len(r.Rules), r.Err)
	}
}

func TestWatchIgnoresABusyNeighbourAndStops(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "limits.yaml")
	write(t, path, perHour(1))
	w := watch(t, path, configfile.Config{})
	var noise sync.WaitGroup
	quiet := make(chan struct{})
	defer noise.Wait()
	defer close(quiet)
	noise.Go(func() {
		for {
			select {
			case <-quiet:
				return
			case <-time.After(5 * time.Millisecond):
				_ = os.WriteFile(path+".log", []byte("line"), 0o600)
			}
		}
	})
	write(t, path, perHour(2))
	w.applies(2)
	time.Sleep(500 * time.Millisecond)
	w.stop()
	write(t, path, perHour(3))
	time.Sleep(500 * time.Millisecond)
	if w.inForce(2); len(w.reloads) > 0 {
		t.Errorf("reloaded again: %+v", w.next())
	}
}

func TestWatchFailsWithoutAGoodFirstFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "limits.yaml")
	write(t, path, perHour(0))
	_, err := configfile.Watch(path, new(throttle.Budget), configfile.Config{})
	if e, ok := errors.AsType[*configfile.Error](err); !ok || e.Path != path || e.Line != 3 {
		t.Errorf("got %v", err)
	}
	write(t, path, perHour(1))
	if _, err := configfile.Watch(path, nil, configfile.Config{}); err == nil {
		t.Error("a nil budget was accepted")
	}
	if _, err := configfile.Watch(path, new(throttle.Budget), configfile.Config{Poll: -1}); err == nil {
		t.Error("a negative Poll was accepted")
	}
}

type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestWatchLogsByDefault(t *testing.T) {
	logged := make(lines, 10)
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(logged, nil)))
	path := filepath.Join(t.TempDir(), "limits.yaml")
	write(t, path, perHour(1))
	stop, err := configfile.Watch(path, new(throttle.Budget), configfile.Config{})
	must(t, err)
	defer stop()
	for _, c := range []struct{ text, says string }{{"rule: []", "unknown key"}, {"rules: []", "rules=[a.test]"}} {
		write(t, path, c.text)
		select {
		case line := <-logged:
			if !strings.Contains(line, c.says) {
				t.Errorf("logged %q, want %q", line, c.says)
			}
		case <-time.After(10 * time.Second):
			t.Fatalf("%q was not logged", c.says)
		}
	}
}
