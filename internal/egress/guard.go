package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"syscall"
)

var errForbidden = errors.New("link-local and cloud metadata addresses are refused")

// metadata lists the metadata services that are not at a link-local address.
var metadata = []netip.Prefix{
	netip.MustParsePrefix("fd00:ec2::/32"),      // AWS: instance metadata and pod identity
	netip.MustParsePrefix("fd20:ce::254/128"),   // Google Cloud
	netip.MustParsePrefix("100.100.100.200/32"), // Alibaba Cloud
	netip.MustParsePrefix("168.63.129.16/32"),   // Azure's host agent
	netip.MustParsePrefix("192.0.0.192/32"),     // Oracle Cloud
}

// nat64 addresses reach the IPv4 address in their last four bytes.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// CheckHost refuses a host that is written as a forbidden address, so that a user hears of it at
// once. Names pass: their addresses are checked on each connection.
func CheckHost(host string) error {
	if addr, err := netip.ParseAddr(host); err == nil && forbidden(addr) {
		return errForbidden
	}
	return nil
}

// CheckURL refuses a URL whose host or port can never be reached.
func CheckURL(u *url.URL) error {
	if u.Hostname() == "" {
		return fmt.Errorf("%s:// must be followed by a host", u.Scheme)
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); err != nil && u.Port() != "" {
		return errors.New("the port must be at most 65535")
	}
	return CheckHost(u.Hostname())
}

func forbidden(addr netip.Addr) bool {
	addr = addr.WithZone("").Unmap()
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsLinkLocalUnicast() || addr.IsLinkLocalMulticast() ||
		slices.ContainsFunc(metadata, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// checkDial sees the address after DNS and before connecting, so no name can slip past it.
func checkDial(_, address string, _ syscall.RawConn) error {
	if addr, err := netip.ParseAddrPort(address); err != nil || forbidden(addr.Addr()) {
		return errForbidden
	}
	return nil
}
