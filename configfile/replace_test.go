package configfile

import (
	"fmt"
	"strings"
	"testing"
)

const (
	ruleA = "- host: a.test\n  limits: 1/s\n"
	ruleB = "- name: b\n  limits:\n  - 10/s\n  - rate: 5/1m30s\n    burst: 20\n  by: ip\n  max_in_flight: 10\n"
	both  = "rules:\n" + ruleA + ruleB
	end   = "end: true\n"
)

// reload returns what a watch would make of a change.
func reload(t *testing.T, before, after string) (dropped []string, err error) {
	t.Helper()
	old, err := parse([]byte(before), nil)
	if err != nil {
		t.Fatal(err)
	}
	doc, err := parse([]byte(after), nil)
	if err != nil {
		return nil, err
	}
	return doc.replace(&old)
}

func TestNoCutOfAFileIsApplied(t *testing.T) {
	const json = `{"rules": [{"host": "a.test", "limits": "1/s"}, {"max_in_flight": 10}]}`
	for _, c := range []struct{ before, after string }{
		{both, both},
		{json, json},
		{both, json},
		{both + end, "rules:\n" + ruleB + ruleA + "- {host: c.test, limits: 3/s}\n" + end},
	} {
		whole := strings.TrimSpace(c.after)
		for size := range len(whole) {
			if _, err := reload(t, c.before, whole[:size]); err == nil {
				t.Errorf("applied %q", whole[:size])
			}
		}
		if _, err := reload(t, c.before, whole); err != nil {
			t.Error(err)
		}
	}
}

func TestChanges(t *testing.T) {
	edited := strings.Replace(both, "1/s", "2/s", 1)
	editedUpTo := func(cut string) string { return strings.Split(edited, cut)[0] }
	for name, c := range map[string]struct{ before, after, want string }{
		"a value changes":                  {both, edited, "[] <nil>"},
		"the last value loses a digit":     {both, strings.TrimSuffix(both, "0\n") + "\n", "[] <nil>"},
		"a last comment goes":              {both + "# note\n", both, "[] <nil>"},
		"rules change places":              {both, "rules:\n" + ruleB + ruleA, "[] <nil>"},
		"an early rule goes":               {both, "rules:\n" + ruleB, "[a.test] <nil>"},
		"the last rule goes, with a mark":  {both, "rules:\n" + ruleA + end, "[b] <nil>"},
		"a limit goes, with a mark":        {both, strings.Replace(both, "  - 10/s\n", "", 1) + end, "[b] <nil>"},
		"all rules go":                     {both + end, "rules: []", "[a.test b] <nil>"},
		"an edit is cut before a rule":     {both, editedUpTo("- name"), "half-written"},
		"an edit is cut between limits":    {both, editedUpTo("  - rate"), "half-written"},
		"the version rises":                {"version: 1\n" + both, "version: 2\n" + both, "[] <nil>"},
		"the version goes":                 {"version: 1\n" + both, both, "older"},
		"a version may be a date and time": {"version: 202701021200\n" + both, "version: 202701021159\n" + both, "older"},
	} {
		if got := fmt.Sprintln(reload(t, c.before, c.after)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
