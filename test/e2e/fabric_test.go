//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// The fabric is a bridge that carries the traffic between the pods of guests, and nothing else. So a link to it can
// be cut or slowed while the node stays Ready.

// mostGuests is how many the fabric has routes for.
const mostGuests = 100

// podSubnet is that of a guest, or for 0 of the first node.
func podSubnet(number int) string { return fmt.Sprintf("10.32.%d.0/24", number) }

func fabricAddress(number int) string { return fmt.Sprint("198.51.100.", number) }

// joinFabric runs in a guest.
func joinFabric(number int) error {
	var script strings.Builder
	fmt.Fprintf(&script, "link set fabric up\naddress add %s/24 dev fabric\n", fabricAddress(number))
	for other := 1; other <= mostGuests; other++ {
		if other != number {
			fmt.Fprintf(&script, "route add %s via %s\n", podSubnet(other), fabricAddress(other))
		}
	}
	_, err := execute(script.String(), "ip", "-batch", "-")
	return err
}

func (g *guest) fabricPort() string { return fmt.Sprint("fabric", g.first.Process.Pid) }

// cutLink loses all that the guest's pods send, and all that is sent to them.
func (g *guest) cutLink() {
	g.T.Helper()
	g.run("ip", "link", "set", g.fabricPort(), "nomaster")
}

// limitLink sets the speed at which the guest's pods receive, until it is powered off.
func (g *guest) limitLink(mbps int) {
	g.T.Helper()
	g.run("tc", "qdisc", "replace", "dev", g.fabricPort(), "root", "tbf",
		"rate", strconv.Itoa(mbps)+"mbit", "burst", "128k", "latency", "50ms")
}

// traffic returns the bytes that have crossed the guest's link, in both directions.
func (g *guest) traffic() int64 {
	g.T.Helper()
	var links []struct {
		Stats struct {
			Received struct{ Bytes int64 } `json:"rx"`
			Sent     struct{ Bytes int64 } `json:"tx"`
		} `json:"stats64"`
	}
	g.Must(json.Unmarshal([]byte(g.run("ip", "-json", "-statistics", "link", "show", g.fabricPort())), &links))
	return links[0].Stats.Received.Bytes + links[0].Stats.Sent.Bytes
}

// awaitTraffic waits until a megabyte more has crossed the guest's link.
func (g *guest) awaitTraffic() {
	g.T.Helper()
	before := g.traffic()
	g.Eventually("data crosses the link of "+g.name, func() error {
		crossed := g.traffic() - before
		return harness.Want(crossed > 1e6, "%d bytes have", crossed)
	})
}
