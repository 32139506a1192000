package debugthrottle

import (
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"
)

var formats = template.FuncMap{"number": number, "duration": duration, "percent": percent}

// number rounds to three digits, or to a whole number if that has more.
func number(x float64) string {
	switch {
	case x >= 100:
		return strconv.FormatFloat(x, 'f', 0, 64)
	case x < 0.001: // an idle quota's rate only ever nears 0
		return "0"
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}

func duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d >= 10*time.Second:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(time.Second / 10)
	case d >= time.Millisecond:
		d = d.Round(time.Millisecond)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func percent(share float64) string { return number(math.Round(100*share)) + "%" }
