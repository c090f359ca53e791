package settings

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/probe"
)

// probe builds the one probe that is set. Its errors do not quote the value, which may hold credentials.
func (v values) probe() (probe.Probe, error) {
	var chosen []Setting
	for _, s := range []Setting{checkEndpoint, checkTCP, checkGRPC, checkExec, checkFile} {
		if v[s] != "" {
			chosen = append(chosen, s)
		}
	}
	switch {
	case len(chosen) == 0:
		return probe.Probe{}, fmt.Errorf("a probe is required: set %s, %s, %s, %s or %s",
			checkEndpoint, checkTCP, checkGRPC, checkExec, checkFile)
	case len(chosen) > 1:
		return probe.Probe{}, fmt.Errorf("%s and %s are both set, but a reporter runs one probe", chosen[0], chosen[1])
	}
	if err := v.checkOptions(chosen[0]); err != nil {
		return probe.Probe{}, err
	}
	p, err := v.build(chosen[0])
	if err != nil {
		return p, fmt.Errorf("%s %w", chosen[0], err)
	}
	return p, nil
}

func (v values) checkOptions(kind Setting) error {
	if v[checkGRPCService] != "" && kind != checkGRPC {
		return fmt.Errorf("%s needs %s", checkGRPCService, checkGRPC)
	}
	if v[checkCAFile] == "" {
		return nil
	}
	if kind != checkEndpoint && kind != checkGRPC {
		return fmt.Errorf("%s needs %s or %s", checkCAFile, checkEndpoint, checkGRPC)
	}
	if _, err := probe.LoadCA(v[checkCAFile]); err != nil {
		return fmt.Errorf("%s: %w", checkCAFile, err)
	}
	return nil
}

func (v values) build(kind Setting) (probe.Probe, error) {
	switch value := v[kind]; kind {
	case checkEndpoint:
		return probe.HTTP(value, v[checkCAFile])
	case checkTCP:
		return probe.TCP(value)
	case checkGRPC:
		return probe.GRPC(value, v[checkGRPCService], v[checkCAFile])
	case checkFile:
		return probe.File(value), nil
	default:
		var argv []string
		if json.Unmarshal([]byte(value), &argv) != nil {
			return probe.Probe{}, errors.New(`must be a JSON list of strings, such as ["/bin/check", "--quick"]`)
		}
		return probe.Exec(argv)
	}
}
