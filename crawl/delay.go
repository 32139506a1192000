package crawl

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/temoto/robotstxt"
)

var (
	directive    = regexp.MustCompile(`(?i)^[\s\x{FEFF}]*(user-agent|allow|disallow|crawl-delay)\s*:\s*([^\s#]*)`)
	productToken = regexp.MustCompile(`^[\w.*-]*`)
	decimal      = regexp.MustCompile(`^\d*\.?\d+([eE][+-]?\d+)?`)
)

// crawlDelay returns the delay that a robots.txt asks of the named crawler, up to longest.
func crawlDelay(file []byte, agent string, longest time.Duration) (time.Duration, error) {
	robots, err := robotstxt.FromBytes(tidy(file, longest))
	if err != nil {
		return 0, err
	}
	return robots.FindGroup(groupName(agent)).CrawlDelay, nil
}

// tidy rewrites a file as the lines that bear on its delays, in a form that the parser reads right.
// The parser refuses a whole file for one bad line, overflows on a huge delay, and would compile
// a regular expression for each path.
func tidy(file []byte, longest time.Duration) []byte {
	var out []byte
	for line := range bytes.FieldsFuncSeq(file, func(r rune) bool { return r == '\n' || r == '\r' }) {
		match := directive.FindSubmatch(line)
		if match == nil {
			continue
		}
		field, value := strings.ToLower(string(match[1])), string(match[2])
		switch number := decimal.FindString(value); {
		case field == "user-agent":
			out = fmt.Appendf(out, "User-agent: %s\n", groupName(value))
		case out == nil: // it belongs to no group
		case field == "crawl-delay" && number != "":
			seconds, _ := strconv.ParseFloat(number, 64) // the only error comes with infinity
			out = fmt.Appendf(out, "Crawl-delay: %g\n", min(seconds, longest.Seconds()))
		default: // any other rule still ends its group's list of agents
			out = append(out, "Allow: /\n"...)
		}
	}
	return out
}

// groupName returns the first word of a user agent. The parser matches names by prefix, and the
// closing slash keeps a group for "example" from applying to "examplebot".
func groupName(agent string) string {
	name := productToken.FindString(agent)
	if name == "*" {
		return name
	}
	return name + "/"
}
