package node

import (
	"net"
	"testing"
)

type connFrom struct {
	net.Conn
	address net.Addr
}

func (c connFrom) RemoteAddr() net.Addr { return c.address }

func TestAClientIsOnLoopbackOnlyIfItsProxyIs(t *testing.T) {
	at := func(ip string) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip)} }
	for _, c := range []struct{ client, proxy, want string }{
		{"127.0.0.1", "192.0.2.1", "192.0.2.1"}, {"::1", "192.0.2.1", "192.0.2.1"}, {"127.0.0.2", "127.0.0.1", "127.0.0.2"}, {"192.0.2.7", "127.0.0.1", "192.0.2.7"},
	} {
		if got := ipOf(proxiedConn{connFrom{address: at(c.client)}, at(c.proxy)}.RemoteAddr()); got.String() != c.want {
			t.Errorf("%s through %s is %s, want %s", c.client, c.proxy, got, c.want)
		}
	}
}
