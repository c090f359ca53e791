package command

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

const helpWidth = 80

const usageTemplate = `Usage:
  {{if .HasAvailableSubCommands}}{{.CommandPath}} COMMAND{{else}}{{.UseLine}}{{end}}
{{- if .HasExample}}

Examples:
{{.Example}}{{end}}
{{- if .HasAvailableSubCommands}}

Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name 8}} {{.Short}}{{end}}{{end}}{{end}}

Flags:
{{.LocalNonPersistentFlags.FlagUsagesWrapped WIDTH}}
'kubectl readiness options' lists the connection flags, which are kubectl's.
`

// ShortenHelp moves the connection flags out of each command's help and into an
// options command, as kubectl does.
func ShortenHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(usageTemplate, "WIDTH", fmt.Sprint(helpWidth), 1))
	root.AddCommand(&cobra.Command{
		Use:   "options",
		Short: "List the connection flags that every command takes",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			cmd.Print(root.PersistentFlags().FlagUsagesWrapped(helpWidth))
		},
	})
}

// One accepts exactly one argument, and names it if it is missing.
func One(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("name one %s: %s", what, cmd.UseLine())
		}
		return nil
	}
}

var kindPrefix = regexp.MustCompile(`^(no|nodes?|po|pods?|nrr|nodereadinessrules?)([.][^/]*)?/`)

// Names drops the kind from arguments such as node/a, which `kubectl get -o name` prints.
func Names(args []string) []string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = kindPrefix.ReplaceAllString(arg, "")
	}
	return names
}
