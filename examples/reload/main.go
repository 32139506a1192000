// Reload shows a limit changing while a caller waits for it, and a bad edit being refused.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/configfile"
)

const limits = `version: %d
rules:
  - host: api.example.com
    limits: %s
end: true
`

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	dir, err := os.MkdirTemp("", "reload")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "limits.yaml")
	save := func(version int, rate string) error {
		fmt.Fprintf(out, "saving version %d with %s\n", version, rate)
		return os.WriteFile(path, fmt.Appendf(nil, limits, version, rate), 0o600)
	}
	if err := save(1, "1/hour"); err != nil {
		return err
	}

	budget := new(throttle.Budget)
	reloads := make(chan configfile.Reload)
	stop, err := configfile.Watch(path, budget, configfile.Config{OnReload: func(r configfile.Reload) { reloads <- r }})
	if err != nil {
		return err
	}
	defer stop()

	ctx, start := context.Background(), time.Now()
	fmt.Fprintln(out, "the first call may go:", budget.Allow(ctx, "api.example.com"))
	second := make(chan error, 1)
	go func() { second <- budget.Wait(ctx, "api.example.com") }()
	fmt.Fprintln(out, "the second has an hour to wait")

	for _, rate := range []string{"10/fortnight", "10/s"} {
		if err := save(2, rate); err != nil {
			return err
		}
		r := <-reloads
		if r.Err != nil {
			fmt.Fprintln(out, "refused:", r.Err)
		}
		fmt.Fprintf(out, "version %d is in force\n", r.Version)
	}
	if err := <-second; err != nil {
		return err
	}
	fmt.Fprintf(out, "the second call went after %.1fs\n", time.Since(start).Seconds())
	return nil
}
