// Package manifest reads rules from files as kubectl would, and says what is wrong
// with them in the file's own terms.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Manifest is what some files hold.
type Manifest struct {
	Rules []Rule
	// Skipped counts the objects of other kinds.
	Skipped int
	// Templates are the PodTemplates among those, which a test may name.
	Templates []corev1.PodTemplate
	// Faults are those that belong to no one rule. Each names its file.
	Faults []string
}

// Rule is one rule of a file.
type Rule struct {
	File string
	// Object has only its name if there are faults.
	Object v1alpha1.NodeReadinessRule
	// Document is the rule as written, in JSON, for the API server to judge.
	Document []byte
	// Faults each name the field and the mend.
	Faults, Warnings []string
}

// extensions are those that kubectl takes from a folder.
var extensions = []string{".json", ".yaml", ".yml"}

// Read reads files, folders and, for "-", stdin. It fails only on what it cannot open.
func Read(paths []string, recursive bool, stdin io.Reader) (*Manifest, error) {
	m := &Manifest{}
	for _, path := range paths {
		var err error
		switch {
		case path == "-":
			err = m.read("standard input", stdin)
		case strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://"):
			err = errors.New("URLs are not fetched: pipe the file in, with -f -")
		default:
			err = m.readPath(path, recursive)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
	}
	return m, nil
}

func (m *Manifest) readPath(root string, recursive bool) error {
	info, err := os.Stat(root)
	if err != nil {
		return errors.Unwrap(err)
	}
	if !info.IsDir() {
		return m.readFile(root)
	}
	return fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && !recursive:
			return fs.SkipDir
		case entry.IsDir() || !slices.Contains(extensions, filepath.Ext(path)):
			return nil
		}
		return m.readFile(filepath.Join(root, path))
	})
}

func (m *Manifest) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return m.read(path, file)
}

func (m *Manifest) read(name string, source io.Reader) error {
	data, err := io.ReadAll(transform.NewReader(source, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if err != nil {
		return err
	}
	for _, doc := range split(data) {
		if doc.fault != "" {
			m.Faults = append(m.Faults, name+": "+doc.fault)
			continue
		}
		m.add(name, doc, doc.value)
	}
	return nil
}
