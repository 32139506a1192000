package throttle

import (
	"net/http"
	"net/netip"
)

// ByAll is a [Rule.By] that counts all matching requests together, whatever their host.
func ByAll(*http.Request) string { return "all" }

// ByKey is a [Rule.By] that counts requests by the key that [WithKey] gave them.
func ByKey(r *http.Request) string { return optionsOf(r.Context()).key }

// ByHeader returns a [Rule.By] that counts requests by a header, such as Authorization or a
// tenant's id.
func ByHeader(name string) func(*http.Request) string {
	name = http.CanonicalHeaderKey(name)
	return func(r *http.Request) string { return r.Header.Get(name) }
}

// ByIP is a [Rule.By] that counts a server's requests by the address in RemoteAddr. IPv6 addresses
// are counted by their /64 network, since one caller usually holds all of it.
func ByIP(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	addr := peer.Addr()
	if err != nil {
		if addr, err = netip.ParseAddr(r.RemoteAddr); err != nil {
			return r.RemoteAddr
		}
	}
	if addr = addr.Unmap(); addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
}
