package inbound

import (
	"net/http"

	"github.com/throttle/throttle"
)

type userKey struct{}

// userPrefix keeps users' keys apart from addresses, none of which begins with it.
const userPrefix = "user "

// ByCaller is a [throttle.Rule.By] that counts by the user that [Config.User] names, and otherwise
// by IP address. No user id shares a count with an address, even if it looks like one.
func ByCaller(r *http.Request) string {
	if user := ByUser(r); user != "" {
		return user
	}
	return throttle.ByIP(r)
}

// ByUser is a [throttle.Rule.By] that counts signed-in users, and skips everyone else.
func ByUser(r *http.Request) string {
	user, _ := r.Context().Value(userKey{}).(string)
	return user
}

// ByAnonymous is a [throttle.Rule.By] that counts by IP address, and skips signed-in users.
// Beside a rule with [ByUser], it gives the two kinds of caller different limits.
func ByAnonymous(r *http.Request) string {
	if ByUser(r) != "" {
		return ""
	}
	return throttle.ByIP(r)
}
