// Package docs_test checks the manual against the product.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	fenced     = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
	makeCall   = regexp.MustCompile("(?m)(?:^ *|`)make ([a-z][a-z0-9-]*)(?:[ `]|$)")
	makeTarget = regexp.MustCompile(`(?m)^([a-z][a-z0-9 -]*):`)
)

// read returns the files with a suffix, by their path from the root.
func read(t *testing.T, suffixes ...string) map[string]string {
	t.Helper()
	root, files := os.DirFS(testcluster.RepoPath()), map[string]string{}
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if slices.Contains([]string{"bin", "dist", ".git"}, path) && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || !slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(path, s) }) {
			return err
		}
		content, err := fs.ReadFile(root, path)
		files[path] = string(content)
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	return files
}

func anchors(page string) (slugs []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return slugs
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := read(t, ".md")
	for path, page := range pages {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			target, anchor, _ := strings.Cut(match[1], "#")
			if target == "" {
				target = filepath.Base(path)
			}
			target = filepath.Join(filepath.Dir(path), target)
			_, err := os.Stat(testcluster.RepoPath(target))
			if err != nil || anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s links to %s, which does not exist", path, match[1])
			}
		}
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	pages := read(t, ".md")
	for path := range pages {
		if filepath.Dir(path) == "docs" && !strings.Contains(pages["README.md"], "]("+path+")") {
			t.Errorf("the README does not link to %s", path)
		}
	}
}

func TestMakeTargetsExist(t *testing.T) {
	var targets []string
	for _, makefile := range read(t, "Makefile", ".mk") {
		for _, match := range makeTarget.FindAllStringSubmatch(makefile, -1) {
			targets = append(targets, strings.Fields(match[1])...)
		}
	}
	for path, page := range read(t, ".md") {
		for _, match := range makeCall.FindAllStringSubmatch(page, -1) {
			if !slices.Contains(targets, match[1]) {
				t.Errorf("%s says `make %s`, which is no target", path, match[1])
			}
		}
	}
}

func TestTheAPIServerTakesEveryRuleShown(t *testing.T) {
	e, tried := harness.New(t, testcluster.Options{}), 0
	for path, page := range read(t, ".md") {
		for _, block := range fenced.FindAllStringSubmatch(page, -1) {
			if block[1] != "yaml" || !strings.HasPrefix(block[2], "apiVersion: "+v1alpha1.GroupVersion.String()) {
				continue
			}
			objects, err := testcluster.Decode([]byte(block[2]))
			e.Must(err)
			if tried++; len(objects) > 0 {
				err := e.Client.Create(t.Context(), objects[0], client.DryRunAll, client.FieldValidation("Strict"))
				if err != nil {
					t.Errorf("%s: %v", path, err)
				}
			}
		}
	}
	if tried == 0 {
		t.Error("found no rule in the manual")
	}
}
