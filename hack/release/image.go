package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// publishImage writes one file for each platform, as that is what every engine loads,
// and pushes one index for them all. In output, ARCH stands for the architecture.
func publishImage(built programs, names []string, reference, output string, push bool, out io.Writer) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return fmt.Errorf("the image's name: %w", err)
	}
	var index v1.ImageIndex = empty.Index
	for _, platform := range built.platforms {
		arch, isLinux := strings.CutPrefix(platform, "linux/")
		if !isLinux {
			return fmt.Errorf("the platform is %s: an image needs linux/ARCH", platform)
		}
		image, err := imageOf(built, names, arch, tag.TagStr())
		if err != nil {
			return err
		}
		if output != "" {
			if err := tarball.WriteToFile(strings.ReplaceAll(output, "ARCH", arch), tag, image); err != nil {
				return fmt.Errorf("write %s: %w", tag, err)
			}
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	if push {
		if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("push %s: %w", tag, err)
		}
	}
	digest, err := index.Digest()
	if err == nil {
		_, err = fmt.Fprintf(out, "%s@%s\n", tag.Name(), digest)
	}
	return err
}

func imageOf(built programs, names []string, arch, version string) (v1.Image, error) {
	var files []file
	for _, name := range names {
		program, err := built.read("linux/"+arch, name)
		if err != nil {
			return nil, err
		}
		files = append(files, program)
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + names[0]}, User: "65532:65532", WorkingDir: "/",
			Labels: map[string]string{
				"org.opencontainers.image.source": homepage, "org.opencontainers.image.version": version,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	for _, files := range [][]file{baseFiles(), files} {
		content, err := tarOf(files...)
		if err != nil {
			return nil, err
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
		layer, err := tarball.LayerFromOpener(open,
			tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}

// baseFiles takes Mozilla's roots from a pinned module, as the build machine's would differ.
func baseFiles() []file {
	var roots []byte
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is trusted only up to some date.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return []file{
		{name: "etc/", mode: 0o755},
		{name: "etc/passwd", mode: 0o644, content: []byte("nonroot:x:65532:65532::/:/sbin/nologin\n")},
		{name: "etc/group", mode: 0o644, content: []byte("nonroot:x:65532:\n")},
		{name: "etc/ssl/", mode: 0o755},
		{name: "etc/ssl/certs/", mode: 0o755},
		{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, content: roots},
		{name: "tmp/", mode: 0o1777},
	}
}
