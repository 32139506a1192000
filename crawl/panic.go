package crawl

import "fmt"

// recovering calls a user's code and turns its panic into an error. Inside singleflight's DoChan
// a panic would end the program, with no caller there to recover it.
func recovering[T any](what string, f func() (T, error)) (result T, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("crawl: panic in %s: %v", what, p)
		}
	}()
	return f()
}
