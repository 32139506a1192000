// Package configfile reads [throttle.Rule] values from a YAML or JSON file, and keeps a
// [throttle.Budget] up to date as the file changes.
//
//	version: 7
//	rules:
//	  - host: api.example.com
//	    limits: [100/s, 5000/hour]
//	  - name: tenants
//	    by: header X-Tenant
//	    limits:
//	      - rate: 30 per 1m
//	        algorithm: sliding window
//	end: true
//
// The format is described in docs/configfile.md.
package configfile

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/throttle/throttle"
)

// Config says how a file is read. Its zero value is ready for use.
type Config struct {
	// By holds the functions that a rule's "by" may name, in any letter case. They take precedence
	// over the built-in all, ip, key, user, caller, anonymous and "header NAME".
	By map[string]func(*http.Request) string

	// OnReload is called each time [Watch] applies or refuses a change, one call at a time. If it
	// is nil, refusals and dropped limits are logged with [log/slog].
	OnReload func(Reload)

	// Settle is how long a file must stay the same before Watch believes it; 0 means 200ms.
	Settle time.Duration

	// Poll is how often Watch looks at the file unprompted, for the changes that raise no event, as
	// on a network file system; 0 means 5s.
	Poll time.Duration
}

// A File is what a valid file says.
type File struct {
	// Version is 0 if the file has none.
	Version int64
	Rules   []throttle.Rule
}

// An Error says where a file is at fault.
type Error struct {
	Path string // "" from Parse
	Line int    // counting from 1; 0 if no one line is at fault
	Err  error
}

func (e *Error) Error() string {
	where := "configfile: "
	if e.Path != "" {
		where += e.Path + ": "
	}
	if e.Line > 0 {
		where += fmt.Sprintf("line %d: ", e.Line)
	}
	return where + e.Err.Error()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func errorAt(line int, format string, args ...any) error {
	return &Error{Line: line, Err: fmt.Errorf(format, args...)}
}

// inFile adds the path to an error from parsing.
func inFile(path string, err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.Path = path
	}
	return err
}

// Parse reads YAML or JSON. It returns rules that a Budget accepts, or an [*Error].
func Parse(data []byte, config Config) (File, error) {
	doc, err := parse(data, config.By)
	return doc.File, err
}

// Load is [Parse] for the file at path.
func Load(path string, config Config) (File, error) {
	data, err := read(path)
	if err != nil {
		return File{}, err
	}
	file, err := Parse(data, config)
	return file, inFile(path, err)
}

// read stops once it has enough to show that the file is too large.
func read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("configfile: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err != nil {
		return nil, fmt.Errorf("configfile: %w", err)
	}
	return data, nil
}
