package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
)

// readProfile returns one of the manager's profiles.
func (r *rig) readProfile(path string) []byte {
	response, err := http.Get("http://" + r.pprof + "/debug/pprof/" + path)
	if !r.check(err) {
		return nil
	}
	profile, err := io.ReadAll(response.Body)
	r.check(errors.Join(err, response.Body.Close()))
	return profile
}

// saveProfile does nothing without -profile.
func (r *rig) saveProfile(name, path string) {
	if r.profiles != "" {
		r.check(os.WriteFile(filepath.Join(r.profiles, name+".pprof"), r.readProfile(path), 0o644))
	}
}

// profileCPU saves CPU profiles of the API server and, if one runs, of the manager. It does nothing without -profile.
func (r *rig) profileCPU(step string) (wait func()) {
	var profiling sync.WaitGroup
	if r.profiles == "" {
		return profiling.Wait
	}
	seconds := fmt.Sprint(1 + r.nodes/200)
	profiling.Go(func() {
		profile, err := r.observerClient.CoreV1().RESTClient().Get().
			AbsPath("/debug/pprof/profile").Param("seconds", seconds).DoRaw(r.ctx)
		r.check(err)
		r.check(os.WriteFile(filepath.Join(r.profiles, "api-server-in-"+step+".pprof"), profile, 0o644))
	})
	if r.manager != nil {
		profiling.Go(func() { r.saveProfile("cpu-in-"+step, "profile?seconds="+seconds) })
	}
	return profiling.Wait
}
