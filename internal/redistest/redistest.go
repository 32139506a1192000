// Package redistest starts Redis servers for tests, and does to them what happens in production.
package redistest

import (
	"context"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/throttle/throttle/internal/servertest"
)

// A Server is a redis-server or, where that is not installed and CI is not set, a miniredis.
type Server struct {
	Addr string
	// Client has go-redis's defaults, so it ignores the deadlines of contexts.
	Client *redis.Client

	t    testing.TB
	args []string
	stop func()
	mini *miniredis.Miniredis
}

// Start starts a server that ends with the test.
func Start(t testing.TB) *Server {
	t.Helper()
	return start(t)
}

func start(t testing.TB, args ...string) *Server {
	t.Helper()
	s := &Server{Addr: servertest.FreeAddr(t), t: t, args: args}
	s.Restart()
	s.Client = redis.NewClient(&redis.Options{Addr: s.Addr})
	t.Cleanup(func() { _ = s.Client.Close() })
	return s
}

// Stop kills the server.
func (s *Server) Stop() { s.stop() }

// Restart starts a stopped server again, empty.
func (s *Server) Restart() {
	s.t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil && os.Getenv("CI") == "" && s.args == nil {
		s.mini = miniredis.NewMiniRedis()
		if err := s.mini.StartAddr(s.Addr); err != nil {
			s.t.Fatal(err)
		}
		s.stop = s.mini.Close
		s.t.Cleanup(s.stop)
		return
	}
	args := []string{"--bind", "127.0.0.1", "--port", port(s.Addr), "--save", "", "--enable-debug-command", "local"}
	cmd := exec.Command(servertest.Find(s.t, "redis-server"), append(args, s.args...)...)
	cmd.Dir = s.t.TempDir()
	s.stop = servertest.Start(s.t, cmd, s.Addr)
}

// Freeze keeps the server from doing anything for d, and returns when that is over.
func (s *Server) Freeze(d time.Duration) {
	if s.mini != nil {
		s.mini.Lock()
		defer s.mini.Unlock()
		time.Sleep(d)
		return
	}
	if err := s.Client.WithTimeout(d+time.Minute).Do(context.Background(), "DEBUG", "SLEEP", d.Seconds()).Err(); err != nil {
		s.t.Error(err)
	}
}

// StartCluster starts a Cluster of three nodes, for which nothing stands in.
func StartCluster(t testing.TB) []*Server {
	t.Helper()
	const slots = 16384
	nodes := make([]*Server, 3)
	var firstBus string
	for i := range nodes {
		bus := port(servertest.FreeAddr(t))
		nodes[i] = start(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		client := nodes[i].Client
		err := client.ClusterAddSlotsRange(t.Context(), i*slots/len(nodes), (i+1)*slots/len(nodes)-1).Err()
		if i == 0 {
			firstBus = bus
		} else if err == nil {
			err = client.Do(t.Context(), "CLUSTER", "MEET", "127.0.0.1", port(nodes[0].Addr), firstBus).Err()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	deadline := time.Now().Add(time.Minute)
	for _, node := range nodes {
		for !strings.Contains(node.Client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") {
			if time.Now().After(deadline) {
				t.Fatal("the cluster did not form")
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
	return nodes
}

func port(addr string) string {
	_, p, _ := net.SplitHostPort(addr) // FreeAddr's are well formed
	return p
}
