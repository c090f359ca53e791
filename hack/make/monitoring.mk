# Debian's package has both prometheus and promtool. It is unpacked, not installed,
# and its lists are our own, so this needs no root and starts no service.
PROMETHEUS_DIR ?= $(BIN)/prometheus/usr/bin
PROMETHEUS_APT := -o Dir::State::Lists=$(BIN)/prometheus/lists -o Dir::Cache=$(BIN)/prometheus/cache

$(BIN)/prometheus/usr/bin/promtool:
	@command -v apt-get >/dev/null || { echo "No apt-get: set PROMETHEUS_DIR to a folder with prometheus and promtool." >&2; exit 1; }
	mkdir -p $(BIN)/prometheus/{lists,cache/archives}/partial
	apt-get -qq $(PROMETHEUS_APT) update
	@# Later releases have promtool in a package of its own.
	cd $(BIN)/prometheus && apt-get -qq $(PROMETHEUS_APT) download $$(apt-cache $(PROMETHEUS_APT) pkgnames prom | grep -xE 'prometheus|promtool') \
		&& for deb in *.deb; do dpkg -x "$$deb" .; done && rm -rf *.deb lists cache

.PHONY: test-monitoring
test-monitoring: control-plane $(PROMETHEUS_DIR)/promtool ## Test the alerts and the dashboard on a real Prometheus
	PATH="$(abspath $(PROMETHEUS_DIR)):$$PATH" go test -tags e2e,grpcnotrace $(TESTFLAGS) ./test/integration/monitoring
