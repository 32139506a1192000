package inbound

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// proxies are the peers that may name their client.
type proxies struct {
	networks []netip.Prefix
	unix     bool
	header   string
}

func newProxies(trusted []string, header string) (proxies, error) {
	if header != "" && len(trusted) == 0 {
		return proxies{}, errors.New("ProxyHeader is set, but there are no TrustedProxies to believe")
	}
	p := proxies{header: http.CanonicalHeaderKey(cmp.Or(strings.TrimSpace(header), "X-Forwarded-For"))}
	for i, name := range trusted {
		name = strings.TrimSpace(name)
		if strings.EqualFold(name, "unix") {
			p.unix = true
			continue
		}
		network, err := netip.ParsePrefix(name)
		if addr, addrErr := netip.ParseAddr(name); addrErr == nil {
			network = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
		} else if err != nil || network.Addr().Is4In6() {
			return proxies{}, fmt.Errorf(`TrustedProxies[%d] is %q; want an address, a network such as 10.0.0.0/8, or "unix"`, i, name)
		}
		p.networks = append(p.networks, network)
	}
	return p, nil
}

// client returns the address that r is counted under. Each proxy appends its peer to the header,
// so that is the last address that is not a proxy's. The caller may have made up all before it.
func (p *proxies) client(r *http.Request) string {
	client := cmp.Or(r.RemoteAddr, "unknown") // an empty key would skip the rule
	lines := r.Header[p.header]
	if len(lines) == 0 || !p.trustsPeer(r) {
		return client
	}
	for _, line := range slices.Backward(lines) {
		for line != "" {
			var hop string
			if line, hop = cutLast(line, ','); p.header == "Forwarded" {
				hop = forwardedFor(hop)
			}
			addr := parseAddr(hop)
			if !addr.IsValid() {
				return client
			}
			if client = netip.AddrPortFrom(addr, 0).String(); !p.trusts(addr) {
				return client
			}
		}
	}
	return client
}

func (p *proxies) trustsPeer(r *http.Request) bool {
	if p.unix {
		if _, ok := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); ok {
			return true
		}
	}
	return p.trusts(parseAddr(r.RemoteAddr))
}

func (p *proxies) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(p.networks, func(n netip.Prefix) bool { return n.Contains(addr) })
}

// parseAddr reads an address with or without a port. It returns the zero Addr for anything else.
func parseAddr(s string) netip.Addr {
	s = strings.Trim(s, " \t\"")
	if bracketed, ok := strings.CutPrefix(s, "["); ok {
		s, _, _ = strings.Cut(bracketed, "]")
	} else if strings.Count(s, ":") == 1 {
		s, _, _ = strings.Cut(s, ":")
	}
	addr, _ := netip.ParseAddr(s)
	return addr.Unmap().WithZone("")
}

// forwardedFor returns the "for" parameter of an element of RFC 7239's Forwarded header.
func forwardedFor(element string) string {
	for element != "" {
		var pair string
		element, pair = cutLast(element, ';')
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(strings.TrimSpace(name), "for") {
			return value
		}
	}
	return ""
}

// cutLast splits s at the last sep outside double quotes. It reads from the end, so that a quote
// which the caller left open cannot swallow what a proxy appended.
func cutLast(s string, sep byte) (before, after string) {
	quoted := false
	for i := len(s) - 1; i >= 0; i-- {
		switch escaped := quoted && i > 0 && s[i-1] == '\\'; {
		case s[i] == '"' && !escaped:
			quoted = !quoted
		case s[i] == sep && !quoted:
			return s[:i], s[i+1:]
		}
	}
	return "", s
}
