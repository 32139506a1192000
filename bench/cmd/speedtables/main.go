// Command speedtables reads the output of package speed's benchmarks from standard input, and
// rewrites the tables of the Markdown file that it is given.
package main

import (
	"fmt"
	"io"
	"log"
	"os"

	"github.com/throttle/throttle/bench/internal/page"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: speedtables benchmarks.md < results")
	}
	if err := publish(os.Stdin, os.Args[1], tables); err != nil {
		log.Fatal("speedtables: ", err)
	}
}

// publish writes all of the tables or none, so that a page never mixes two runs.
func publish(output io.Reader, path string, tables []table) error {
	results, err := read(output)
	if err != nil {
		return err
	}
	parts := map[string]string{"machine": results.machine}
	for _, t := range tables {
		if parts[t.benchmark], err = t.render(results); err != nil {
			return fmt.Errorf("benchmark %s: %w", t.benchmark, err)
		}
	}
	return page.Rewrite(path, parts)
}
