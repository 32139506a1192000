// Package call holds the plain net/http steps that every example repeats.
package call

import (
	"fmt"
	"io"
	"net/http"
)

// Read takes the results of Client.Do or Client.Get, and returns the body and headers of a 200.
// Any other status is an error.
func Read(resp *http.Response, err error) ([]byte, http.Header, error) {
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Status, body)
	}
	return body, resp.Header, err
}
