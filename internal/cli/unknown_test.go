package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestAnUnknownCommandGetsANextStep(t *testing.T) {
	for typed, want := range map[string]string{
		"version": "did you mean p --version?", "lsit": "did you mean p list?", "python": "run it; see p --help",
	} {
		run := func(*cobra.Command, []string) {}
		root := &cobra.Command{
			Use: "p", Version: "1", Args: NoArguments("run it; "), Run: run,
			SuggestionsMinimumDistance: 2, SilenceErrors: true, SilenceUsage: true,
		}
		root.AddCommand(&cobra.Command{Use: "list", Run: run})
		root.SetArgs([]string{typed})
		if err := root.Execute(); err == nil || !strings.HasSuffix(err.Error(), "\n"+want) {
			t.Errorf("%s: got %v, want %q", typed, err, want)
		}
	}
}
