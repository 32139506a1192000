package crawl

import "github.com/throttle/throttle"

// PerServer returns a rule named "server" that counts together all sites with the same IP address.
// To choose the resolver or size the cache, set the rule's By to the Key of your own [Servers].
func PerServer(limits ...throttle.Limit) throttle.Rule {
	return throttle.Rule{Name: "server", By: new(Servers).Key, Limits: limits}
}

// Total returns a rule named "crawl" that counts every request together, whatever its site.
func Total(limits ...throttle.Limit) throttle.Rule {
	return throttle.Rule{Name: "crawl", By: throttle.ByAll, Limits: limits}
}
