package command

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// RefuseDroppedFlags returns an error if a flag that holds one value is given two different ones. The flag library
// would keep the last in silence, and the command would then act on less than it was asked to, or on another cluster.
func RefuseDroppedFlags(root *cobra.Command, args []string) (refusal error) {
	cmd, rest, err := root.Find(args)
	if err != nil {
		return nil // Running the command reports it.
	}
	given := map[string]string{}
	// This sets no flag. Running the command reports what does not parse.
	_ = cmd.Flags().ParseAll(rest, func(flag *pflag.Flag, value string) error {
		_, isList := flag.Value.(pflag.SliceValue)
		if earlier, repeated := given[flag.Name]; repeated && earlier != value && !isList {
			// The values are not shown, as they may be credentials.
			refusal = fmt.Errorf("--%s is given more than once, but '%s' takes only one value for it",
				flag.Name, cmd.CommandPath())
		}
		given[flag.Name] = value
		return refusal
	})
	return refusal
}
