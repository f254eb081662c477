package main

import (
	"cmp"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/dataset"
)

// specFiles is the --dataset flag.
type specFiles []string

func (s *specFiles) register(flags *pflag.FlagSet) {
	flags.StringArrayVar((*[]string)(s), "dataset", nil, "a dataset specification `file` (may be repeated)")
}

func (s *specFiles) catalog() (*dataset.Catalog, error) {
	catalog, err := dataset.NewCatalog(*s...)
	if err != nil {
		return nil, usageError{err}
	}
	return catalog, nil
}

func (s *specFiles) lookup(name string) (*dataset.Dataset, error) {
	catalog, err := s.catalog()
	if err != nil {
		return nil, err
	}
	ds, err := catalog.Lookup(name)
	if err != nil {
		return nil, usageError{err}
	}
	return ds, nil
}

func newDatasetsCommand() *cobra.Command {
	var specs specFiles
	var asCapnp bool
	cmd := &cobra.Command{
		Use:   "datasets [NAME]",
		Short: "List the datasets, or show one's specification",
		Example: `  deliver datasets
  deliver datasets http_requests
  deliver datasets --dataset app.yaml app
  deliver datasets http_requests --capnp > http_requests.capnp`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 && asCapnp {
				return usagef("--capnp needs a dataset's name")
			} else if len(args) == 0 {
				return listDatasets(specs)
			}
			ds, err := specs.lookup(args[0])
			if err != nil {
				return err
			}
			if asCapnp {
				return printText(capnp.Schema(ds))
			}
			return printText(ds.YAML())
		},
	}
	specs.register(cmd.Flags())
	cmd.Flags().BoolVar(&asCapnp, "capnp", false, "show its Cap'n Proto schema")
	return cmd
}

func listDatasets(specs specFiles) error {
	catalog, err := specs.catalog()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tFIELDS\tSCOPE\tTIME FIELD")
	for _, name := range catalog.Names() {
		ds, err := catalog.Lookup(name)
		if err != nil {
			return err
		}
		scope := "zone, account"
		if !ds.InScope(dataset.Zone) || !ds.InScope(dataset.Account) {
			scope = string(ds.Scopes[0])
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", name, len(ds.Fields), scope, cmp.Or(ds.TimeField, "-"))
	}
	return table.Flush()
}

func printText(text []byte, err error) error {
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}
