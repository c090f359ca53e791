package probe

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
)

// TCP passes while a host:port accepts a connection.
func TCP(address string) (Probe, error) {
	if !isHostPort(address) {
		return Probe{}, errors.New("must be host:port, such as 127.0.0.1:8080")
	}
	return Probe{target: "TCP " + address, check: func(ctx context.Context) (Outcome, string) {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return NoAnswer, err.Error()
		}
		defer connection.Close()
		return Healthy, "connected"
	}}, nil
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, "/@?# $") {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0
}
