package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
)

func newRoot() *cobra.Command {
	return New(genericiooptions.NewTestIOStreamsDiscard(), clock.RealClock{})
}

// eachFlag visits the flags of every command, with the words that name the command.
func eachFlag(cmd *cobra.Command, path []string, visit func(path []string, flag *pflag.Flag)) {
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) { visit(path, flag) })
	}
	for _, sub := range cmd.Commands() {
		eachFlag(sub, append(slices.Clone(path), sub.Name()), visit)
	}
}

func TestNoRepeatedFlagIsDropped(t *testing.T) {
	// Without a kubeconfig, a command that wrongly runs would try localhost.
	t.Setenv("KUBECONFIG", t.TempDir())
	lists, singles := 0, 0
	eachFlag(newRoot(), nil, func(path []string, flag *pflag.Flag) {
		again := "--" + flag.Name
		if flag.Shorthand != "" {
			again = "-" + flag.Shorthand
		}
		args := append(slices.Clone(path), "--"+flag.Name+"=first", again+"=second")
		if _, isList := flag.Value.(pflag.SliceValue); isList {
			lists++
			if got := parseList(t, args, flag.Name); !slices.Equal(got, []string{"first", "second"}) {
				t.Errorf("%q gives %q", args, got)
			}
			return
		}
		singles++
		streams, _, _, errOut := genericiooptions.NewTestIOStreams()
		code := Run(t.Context(), args, streams, clock.RealClock{})
		if code != ExitError || !strings.Contains(errOut.String(), "--"+flag.Name+" is given more than once") {
			t.Errorf("%q exits with %d, and says %q", args, code, errOut)
		}
	})
	if lists == 0 || singles == 0 {
		t.Errorf("the walk found %d flags that take a list, and %d others", lists, singles)
	}
}

func parseList(t *testing.T, args []string, name string) []string {
	root := newRoot()
	if err := command.RefuseDroppedFlags(root, args); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	cmd, rest, err := root.Find(args)
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.ParseFlags(rest); err != nil {
		t.Fatal(err)
	}
	return cmd.Flag(name).Value.(pflag.SliceValue).GetSlice()
}

func TestOnlyADroppedValueIsRefused(t *testing.T) {
	for line, refused := range map[string]bool{
		"--context a status --context b":            true,
		"status -ojson --output yaml":               true,
		"status -o json --output=json":              false,
		"status --context a -- --context b":         false,
		"status --as --context --context b":         false,
		"__complete status --context a --context b": false,
	} {
		if err := command.RefuseDroppedFlags(newRoot(), strings.Fields(line)); (err != nil) != refused {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
