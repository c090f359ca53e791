// Package manifest reads rules and PodTemplates from files as kubectl does, and says what is wrong
// with them in the file's own terms.
package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Manifest is what some files hold.
type Manifest struct {
	Rules []Rule
	// Templates are for the rules' tests.
	Templates []corev1.PodTemplate
	// Skipped counts the objects of other kinds.
	Skipped int
	// Faults are those that belong to no one rule. Each names its file.
	Faults []string

	// files says where each rule's name was first seen.
	files map[string]string
	// aliased counts the bytes that aliases have added so far.
	aliased int
}

// Rule is one rule of a file.
type Rule struct {
	File string
	// Object has only its name if there are faults.
	Object v1alpha1.NodeReadinessRule
	// Document is the rule as written, in JSON, for the API server to judge.
	Document []byte
	// Faults each name the field and the fix.
	Faults, Warnings []string
}

// maxFileBytes is for one file, or for standard input.
const maxFileBytes = 64 << 20

// Read reads files, directories and, for "-", stdin. It fails only on what it cannot open, or is too large.
func Read(paths []string, recursive bool, stdin io.Reader) (*Manifest, error) {
	m := &Manifest{files: map[string]string{}}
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

func (m *Manifest) readPath(path string, recursive bool) error {
	info, err := os.Stat(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	if info.IsDir() {
		path += string(filepath.Separator) // Or a link to a directory would be taken for a file.
	}
	files, err := resource.ExpandPathsToFileVisitors(nil, path, recursive, resource.FileExtensions, nil)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := m.readFile(file.(*resource.FileVisitor).Path); err != nil {
			return err
		}
	}
	return nil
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
	decoded := transform.NewReader(source, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("%s is larger than the limit of %d MiB: split it, or leave out the objects that are not rules",
			name, maxFileBytes>>20)
	}
	// Files that were joined each bring their byte-order mark.
	m.split(name, bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n")))
	return nil
}

// split reads each document by itself, so that a fault in one hides none in the others.
func (m *Manifest) split(file string, data []byte) {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for before := 0; ; {
		source, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			m.Faults = append(m.Faults, fmt.Sprintf("%s: %.100s: put --- on a line of its own", file, err.Error()))
			return
		}
		if err := m.addDocument(&document{file: file, before: before, source: source, aliased: &m.aliased}); err != nil {
			m.Faults = append(m.Faults, fmt.Sprintf("%s: the document at line %d: %v", file, before+1, err))
		}
		before += bytes.Count(source, []byte("\n")) + 1
	}
}
