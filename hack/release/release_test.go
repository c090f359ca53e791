package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// release runs the command on programs whose content is their own path.
func release(t *testing.T, platforms string, args ...string) (string, error) {
	t.Helper()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	dir := t.TempDir()
	for _, platform := range strings.Fields(platforms) {
		for _, program := range []string{"manager", "helm-hook", "kubectl-readiness"} {
			path := filepath.Join(dir, platform, program)
			err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700),
				os.WriteFile(path, []byte(platform+"/"+program), 0o600))
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	var out strings.Builder
	err := run(append([]string{"-programs", dir, "-platforms", platforms}, args...), &out)
	return strings.TrimSpace(out.String()), err
}

func untar(archive io.Reader) map[string]file {
	files := map[string]file{}
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		files[header.Name] = file{mode: must(header, err).Mode, content: must(io.ReadAll(entries))}
	}
}

func TestPushedImageHasEveryPlatform(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag := server.Listener.Addr().String() + "/team/controller:v1"
	pinned := must(release(t, "linux/amd64 linux/arm64", "-push", "-image", tag, "manager", "helm-hook"))

	index := must(remote.Index(must(name.NewTag(tag))))
	if want := tag + "@" + must(index.Digest()).String(); pinned != want {
		t.Errorf("it printed %s, but the registry has %s", pinned, want)
	}
	if err := validate.Index(index); err != nil {
		t.Error(err)
	}
	for _, arch := range []string{"amd64", "arm64"} {
		image := must(remote.Image(must(name.NewTag(tag)),
			remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
		config := must(image.ConfigFile())
		if config.Architecture != arch || config.Config.User != "65532:65532" ||
			!slices.Equal(config.Config.Entrypoint, []string{"/manager"}) {
			t.Errorf("the image for %s has the configuration %+v", arch, config)
		}
		files := untar(mutate.Extract(image))
		for _, program := range []string{"manager", "helm-hook"} {
			if got := files[program]; got.mode != 0o755 || string(got.content) != "linux/"+arch+"/"+program {
				t.Errorf("/%s for %s is %q, with mode %o", program, arch, got.content, got.mode)
			}
		}
		roots := files["etc/ssl/certs/ca-certificates.crt"].content
		count := bytes.Count(roots, []byte("BEGIN CERTIFICATE"))
		if count < 50 || !x509.NewCertPool().AppendCertsFromPEM(roots) {
			t.Errorf("the image for %s has %d roots, or none that parses", arch, count)
		}
	}
}

func TestSameProgramsGiveSameFiles(t *testing.T) {
	build := func() fs.FS {
		dir := t.TempDir()
		must(release(t, "linux/arm64", "-output", dir+"/ARCH.tar", "-image", "example.com/controller:v1", "manager"))
		must(release(t, "linux/arm64 windows/amd64", "-output", dir, "-plugin", "v1.0.0"))
		return os.DirFS(dir)
	}
	first, second := build(), build()
	names := must(fs.Glob(first, "*"))
	if len(names) != 4 || names[0] != "arm64.tar" {
		t.Fatalf("it wrote %v", names)
	}
	for _, name := range names {
		if !bytes.Equal(must(fs.ReadFile(first, name)), must(fs.ReadFile(second, name))) {
			t.Errorf("%s differs between two builds", name)
		}
	}
}

func TestKrewManifestMatchesArchives(t *testing.T) {
	dir := t.TempDir()
	must(release(t, "darwin/arm64 windows/amd64",
		"-output", dir, "-plugin", "v1.2.3", "-url", "https://example.com/v1.2.3"))
	manifest := string(must(os.ReadFile(dir + "/readiness.yaml")))
	listed := func(name, bin string) []byte {
		archive := must(os.ReadFile(filepath.Join(dir, name)))
		want := fmt.Sprintf("uri: https://example.com/v1.2.3/%s\n    sha256: \"%x\"\n    bin: %s\n",
			name, sha256.Sum256(archive), bin)
		if !strings.Contains(manifest, want) {
			t.Errorf("the manifest lacks %q:\n%s", want, manifest)
		}
		return archive
	}
	unix := listed("kubectl-readiness_v1.2.3_darwin_arm64.tar.gz", "kubectl-readiness")
	got := untar(must(gzip.NewReader(bytes.NewReader(unix))))["kubectl-readiness"]
	if string(got.content) != "darwin/arm64/kubectl-readiness" || got.mode != 0o755 {
		t.Errorf("the archive for macOS holds %q, with mode %o", got.content, got.mode)
	}
	windows := listed("kubectl-readiness_v1.2.3_windows_amd64.zip", "kubectl-readiness.exe")
	unzipped := must(zip.NewReader(bytes.NewReader(windows), int64(len(windows))))
	program := must(fs.ReadFile(unzipped, "kubectl-readiness.exe"))
	if string(program) != "windows/amd64/kubectl-readiness" {
		t.Errorf("the archive for Windows holds %q", program)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	for _, tc := range []struct{ platforms, image, program, want string }{
		{"", "example.com/a:v1", "manager", "-platforms is empty"},
		{"darwin/arm64", "example.com/a:v1", "manager", "an image needs linux/ARCH"},
		{"linux/amd64", "example.com/a:v1+x", "manager", "the image's name"},
		{"linux/amd64", "example.com/a:v1", "absent", "read absent for linux/amd64"},
	} {
		_, err := release(t, tc.platforms, "-image", tc.image, tc.program)
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v gave %v", tc, err)
		}
	}
}
