package main

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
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
