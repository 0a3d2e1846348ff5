package schema

import (
	"fmt"
	"net"
	"strconv"
)

// Address is where a node listens: a host, and the first of four ports.
type Address struct {
	Host string
	Port int
}

// ParseAddress reads HOST:PORT.
func ParseAddress(text string) (Address, error) {
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		return Address{}, fmt.Errorf("%q is not HOST:PORT", text)
	}
	port, err := strconv.Atoi(digits)
	if err != nil || port < 1 || port > 65535-3 {
		return Address{}, fmt.Errorf("the port in %q must be from 1 to 65532: a node also uses the next three", text)
	}
	return Address{host, port}, nil
}

func (a Address) at(offset int) string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port+offset)) }

// String returns the address of the PostgreSQL protocol, by which users know the node.
func (a Address) String() string { return a.at(0) }

// HTTP returns the address of the probes and metrics.
func (a Address) HTTP() string { return a.at(1) }

// Peer returns the address of calls between nodes.
func (a Address) Peer() string { return a.at(2) }

// Raft returns the address of consensus.
func (a Address) Raft() string { return a.at(3) }

// MarshalText writes HOST:PORT.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads HOST:PORT.
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}
