package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
)

const (
	manual = "../../docs/plugin.md"
	marker = "<!-- The rest is written by: go test ./internal/cli -update -->\n"
)

var update = flag.Bool("update", false, "write the reference in docs/plugin.md again")

func reference(cmd *cobra.Command) string {
	var b strings.Builder
	if cmd.HasParent() && !cmd.HasSubCommands() {
		cmd.DisableFlagsInUseLine = true
		fmt.Fprintf(&b, "\n### `%s`\n\n%s.\n", cmd.UseLine(), cmd.Short)
		var rows string
		cmd.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) {
			if f.Name != "output" { // The page describes it once, for all commands.
				rows += flagRow(f)
			}
		})
		if rows != "" {
			b.WriteString("\n| Flag | Meaning |\n|---|---|\n" + rows)
		}
	}
	for _, sub := range cmd.Commands() {
		b.WriteString(reference(sub))
	}
	return b.String()
}

func flagRow(f *pflag.Flag) string {
	name, usage := "`--"+f.Name+"`", f.Usage
	if f.Shorthand != "" {
		name = "`-" + f.Shorthand + "`, " + name
	}
	if !strings.Contains(" false 0s [] ", f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return "| " + name + " | " + usage + " |\n"
}

func TestManualAgreesWithTheCommands(t *testing.T) {
	data, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	prose, got, _ := strings.Cut(string(data), marker)
	for _, state := range nodestate.Urgency {
		if !strings.Contains(prose, "`"+string(state)+"`") {
			t.Errorf("%s does not explain the state %s", manual, state)
		}
	}
	want := reference(New(genericiooptions.NewTestIOStreamsDiscard(), clock.RealClock{}))
	if *update {
		if err := os.WriteFile(manual, []byte(prose+marker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s is out of date: run go test ./internal/cli -update (-want +got):\n%s", manual, diff)
	}
}
