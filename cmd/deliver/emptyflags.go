package main

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// mayBeEmpty lists the flags for which an empty value means something.
var mayBeEmpty = []string{"description", "records-path"}

// refuseEmptyFlags keeps an unset shell variable from passing for a flag that was not given,
// which could mean no redaction, no checksum, or every zone.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if (len(values) == 0 || slices.Contains(values, "")) && !slices.Contains(mayBeEmpty, flag.Name) {
			err = usagef("--%s is empty", flag.Name)
		}
	})
	return err
}
