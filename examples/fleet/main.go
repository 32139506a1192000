// Fleet starts several processes that keep one limit between them, on the Redis at -redis or on an
// embedded one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/redisstore"
)

const (
	perSecond, burst = 100, 10

	// memberVariable marks a member process, and holds the address of Redis.
	memberVariable = "FLEET_MEMBER_OF"
)

func main() {
	addr := flag.String("redis", "", "the `address` of Redis; an embedded one if empty")
	members := flag.Int("members", 4, "how many processes to start")
	length := flag.Duration("for", 3*time.Second, "how long each one sends")
	flag.Parse()

	var err error
	if shared, ok := os.LookupEnv(memberVariable); ok {
		err = member(shared, *length)
	} else {
		err = lead(os.Stdout, *addr, *members, *length)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// member goes as fast as the shared budget lets it, and prints how many requests that was.
func member(addr string, length time.Duration) error {
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	budget, err := throttle.NewBudget(throttle.Config{
		Rules: []throttle.Rule{{Host: "api.example.com", Limits: []throttle.Limit{{N: perSecond, Per: time.Second, Burst: burst}}}},
		Store: redisstore.New(client, redisstore.Config{Prefix: "throttle-example"}),
	})
	if err != nil {
		return err
	}
	budget.Observe(throttle.Hooks{Error: func(_ context.Context, e throttle.Event) { log.Print(e.Err) }})

	ctx, cancel := context.WithTimeout(context.Background(), length)
	defer cancel()
	sent := 0
	for budget.Wait(ctx, "api.example.com") == nil { // a Transport on this budget would wait likewise
		sent++
	}
	_, err = fmt.Println(sent)
	return err
}

func lead(out io.Writer, addr string, members int, length time.Duration) error {
	if members < 1 {
		return errors.New("-members must be at least 1")
	}
	if addr == "" {
		embedded, err := miniredis.Run()
		if err != nil {
			return err
		}
		defer embedded.Close()
		addr = embedded.Addr()
	}

	start := time.Now()
	counts, errs := make([]int, members), make([]error, members)
	var running sync.WaitGroup
	for i := range members {
		running.Go(func() { counts[i], errs[i] = runMember(addr, length) })
	}
	running.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}

	total, took := 0, time.Since(start).Seconds()
	for i, count := range counts {
		fmt.Fprintf(out, "process %d sent %d\n", i+1, count)
		total += count
	}
	fmt.Fprintf(out, "together %d in %.1fs, of %.0f allowed\n", total, took, burst+perSecond*took)
	return nil
}

func runMember(addr string, length time.Duration) (sent int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, "-for", length.String())
	cmd.Env, cmd.Stderr = append(os.Environ(), memberVariable+"="+addr), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(output)))
}
