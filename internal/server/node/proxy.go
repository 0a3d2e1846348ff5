package node

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/pires/go-proxyproto"
)

// Networks are addresses, or ranges of them. Nil is a setting that was not given.
type Networks []netip.Prefix

// ParseNetworks reads addresses and ranges such as 10.0.0.5 and 10.1.0.0/24, or the one word none.
func ParseNetworks(texts []string) (Networks, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	networks := Networks{}
	if slices.Equal(texts, []string{"none"}) {
		return networks, nil
	}
	for _, text := range texts {
		text = strings.TrimSpace(text)
		network, err := netip.ParsePrefix(text)
		if address, notOne := netip.ParseAddr(text); notOne == nil {
			network, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not an address or a range, such as 10.0.0.5 or 10.1.0.0/24", text)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

func (networks Networks) contain(address net.Addr) bool {
	ip := ipOf(address)
	return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(ip) })
}

func ipOf(address net.Addr) netip.Addr {
	tcp, _ := address.(*net.TCPAddr) // any other kind has the zero address
	return tcp.AddrPort().Addr().Unmap().WithZone("")
}

// proxiedListener gives each connection from a trusted proxy the address in its PROXY header.
//
// A proxy must send the header. If that were optional, a client could send its own through a proxy that
// sends none. Nobody else's connection is searched for one, so a forged header is only a malformed request.
type proxiedListener struct {
	net.Listener
	trusted Networks
}

// Accept does not wait for the header, which is read at the connection's first use.
func (l proxiedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil || !l.trusted.contain(conn.RemoteAddr()) {
		return conn, err
	}
	return proxiedConn{proxyproto.NewConn(conn, proxyproto.WithPolicy(proxyproto.REQUIRE)), conn.RemoteAddr()}, nil
}

type proxiedConn struct {
	net.Conn
	proxy net.Addr
}

// RemoteAddr gives a client on the loopback of a proxy's machine that machine's
// address. Its bytes cross the network, so it must use TLS like any other.
func (c proxiedConn) RemoteAddr() net.Addr {
	client := c.Conn.RemoteAddr()
	if ipOf(client).IsLoopback() && !ipOf(c.proxy).IsLoopback() {
		return c.proxy
	}
	return client
}
