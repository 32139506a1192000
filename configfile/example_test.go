package configfile_test

import (
	"fmt"
	"log"

	"github.com/throttle/throttle/configfile"
)

func ExampleParse() {
	file, err := configfile.Parse([]byte(`
rules:
  - host: api.example.com
    limits: [100/s, 30 per 1m]
`), configfile.Config{})
	if err != nil {
		log.Fatal(err)
	}
	for _, limit := range file.Rules[0].Limits {
		fmt.Println(limit.N, "in", limit.Per)
	}

	_, err = configfile.Parse([]byte("rules:\n  - limits: lots"), configfile.Config{})
	fmt.Println(err)
	// Output:
	// 100 in 1s
	// 30 in 1m0s
	// configfile: line 2: "lots" is not a rate such as 100/s, 5000/hour or "30 per 1m"
}
