package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/cli"
	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/task"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/terminal"
	"github.com/paddock/paddock/internal/text"
)

// mostInput bounds a task, and a schema.
const mostInput = 1 << 20

type runOptions struct {
	where  place
	policy cli.PolicyFlags

	runtime, model, effort, system, schema, name string
	command, fallbacks                           []string
	budget                                       float64

	projectSettings, json, confirm, checkpoint, allowHome bool
}

func newRun() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   `run --model MODEL [flags] ["TASK" | -]`,
		Short: "Have an agent do one task in this directory, with no server",
		Long: `Have an agent do one task in this directory, in a sandbox under your own policy, as
paddock run has it. Without a task, or with -, it is read from standard input.

Standard output gets what the agent says, and standard error what it does. The status
is 0 when it has finished, 1 when it could not, 2 when no answer fits the schema, 124
after the time limit, 125 when nothing could start, and 128+N after a signal.`,
		Example: `  paddockd run --model claude-opus-5-5 -p go "Make the tests pass"
  paddockd run --runtime codex --model openai/gpt-5 --fallback claude-code=claude-opus-5-5 <task.md
  paddockd run --model claude-haiku-5-5 --schema todos.json "List the TODOs" | jq .`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := o.task(cmd, args)
			if err != nil {
				return exit{supervisor.StatusFailure, err}
			}
			return o.run(t)
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return exit{supervisor.StatusFailure, fmt.Errorf("%w\nsee paddockd run --help", err)}
	})
	flags := cmd.Flags()
	flags.StringVar(&o.model, "model", "", "the `MODEL`: claude-… or PROVIDER/MODEL")
	flags.StringVar(&o.runtime, "runtime", wire.BuiltinRuntime, "the harness, by `NAME`: "+strings.Join(runtimeNames(), ", "))
	flags.StringArrayVar(&o.command, "command", nil, "one `WORD` of the command that starts an acp agent; repeat it for each")
	flags.BoolVar(&o.projectSettings, "project-settings", false, "let the harness load this directory's own settings and instructions")
	flags.StringVar(&o.effort, "effort", "", "how hard the model thinks, as a `LEVEL` such as low or high")
	flags.StringVar(&o.system, "system", "", "add `TEXT` to the system prompt")
	flags.StringArrayVar(&o.fallbacks, "fallback", nil, "go on with `ENTRY` if those before it fail: MODEL, RUNTIME or RUNTIME=MODEL")
	flags.Float64Var(&o.budget, "budget", 0, "stop once the model has cost `USD`")
	flags.BoolVar(&o.confirm, "confirm", false, "ask on the terminal before each call of a tool")
	flags.BoolVar(&o.json, "json", false, "print the API's events, one on each line")
	flags.StringVar(&o.schema, "schema", "", "print only an answer that fits the JSON Schema in `FILE`")
	o.where.addFlags(cmd)
	flags.StringVar(&o.name, "name", "", "call the sandbox `NAME`, and keep its log for paddock logs")
	o.policy.Register(cmd)
	flags.BoolVar(&o.checkpoint, "checkpoint", false, "take a checkpoint first, for paddock diff and undo")
	flags.BoolVar(&o.allowHome, "allow-home-workspace", false, "accept home, or a system directory, as the workspace")
	return cmd
}

func runtimeNames() []string { return append([]string{wire.BuiltinRuntime}, bridge.Runtimes()...) }

// task reads all that can be wrong before anything starts.
func (o *runOptions) task(cmd *cobra.Command, args []string) (t task.Task, err error) {
	// An unset variable in a script must not mean another harness, or no check.
	for _, name := range []string{"runtime", "schema", "name", "effort"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return t, fmt.Errorf("--%s is empty\ngive it a value, or leave it out", name)
		}
	}
	if t.System = o.system; o.model == "" {
		return t, errors.New("no model is named\nadd one, such as --model claude-opus-5-5")
	}
	if err := o.readEntries(&t); err != nil {
		return t, err
	}
	if cmd.Flag("budget").Changed {
		if math.IsNaN(o.budget) || o.budget < 0.01 || o.budget > 1e8 {
			return t, errors.New("--budget must be a number of dollars, and at least 0.01")
		}
		t.Budget = &wire.Budget{Type: "limit", MaxListCost: *wire.Cents(int64(math.Round(o.budget * 100)))}
	}
	if o.schema != "" {
		if t.Schema, err = readSchema(o.schema); err != nil {
			return t, fmt.Errorf("--schema %s: %w", o.schema, err)
		}
	}
	if o.confirm {
		tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
		if err != nil {
			return t, errors.New("--confirm needs a terminal, and there is none\nleave it out: the policy holds all the same")
		}
		t.Confirm = task.Asker(tty)
	}
	t.Show = func(e wire.Event, data []byte) error {
		if o.json {
			return task.WriteJSON(o.events(), data)
		}
		return task.WriteText(o.events(), os.Stderr, e)
	}
	t.Text, err = readTask(args)
	return t, err
}

// events is where those go that do not have to make room for an answer.
func (o *runOptions) events() *os.File {
	if o.schema != "" {
		return os.Stderr
	}
	return os.Stdout
}

func (o *runOptions) readEntries(t *task.Task) error {
	commandUsed, harnessUsed := false, false
	runtime := func(name string) (*wire.Runtime, error) {
		if !slices.Contains(runtimeNames(), name) {
			return nil, fmt.Errorf("there is no runtime %q\nthe runtimes are %s", name, strings.Join(runtimeNames(), ", "))
		}
		r := &wire.Runtime{Type: name}
		if name != wire.BuiltinRuntime {
			r.ProjectSettings, harnessUsed = o.projectSettings, true
		}
		if name == "acp" {
			r.Command, commandUsed = o.command, true
		}
		return r, nil
	}
	first, err := runtime(o.runtime)
	if err != nil {
		return err
	}
	if t.Entry = (task.Entry{Model: &task.Model{ID: o.model}, Runtime: first}); o.effort != "" {
		t.Model.Effort = &wire.Tagged{Type: o.effort}
	}
	for _, given := range o.fallbacks {
		var entry task.Entry
		name, model, both := strings.Cut(given, "=")
		if !both && !slices.Contains(runtimeNames(), given) {
			model = given
		} else if entry.Runtime, err = runtime(name); err != nil {
			return fmt.Errorf("--fallback: %w", err)
		}
		if model != "" {
			entry.Model = &task.Model{ID: model}
		} else if both || given == "" {
			return errors.New("--fallback lacks a model\nwrite MODEL, RUNTIME or RUNTIME=MODEL")
		}
		t.Fallbacks = append(t.Fallbacks, entry)
	}
	switch {
	case len(o.command) > 0 && !commandUsed:
		return errors.New("--command is for an acp agent\nadd --runtime acp, or name a harness's program under [runtimes] in --config")
	case len(o.command) == 0 && commandUsed:
		return errors.New("an acp agent needs --command\ngive it once for each word, as in --command gemini --command=--acp")
	case o.projectSettings && !harnessUsed:
		return errors.New("--project-settings is for a harness\nadd --runtime, or leave it out")
	}
	return nil
}

func readBounded(from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, mostInput+1))
	if len(data) > mostInput {
		return nil, fmt.Errorf("it has more than %d MiB", mostInput>>20)
	}
	return data, err
}

func readSchema(path string) (*task.Schema, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the path
	}
	defer file.Close()
	data, err := readBounded(file)
	if err != nil {
		return nil, err
	}
	return task.ParseSchema(data)
}

func readTask(args []string) (string, error) {
	var data []byte
	var err error
	switch {
	case len(args) > 1:
		return "", errors.New("the task must be one argument\nput it in quotes")
	case len(args) == 1 && args[0] != "-":
		data = []byte(args[0])
	case len(args) == 1 || !terminal.Is(os.Stdin):
		if data, err = readBounded(os.Stdin); err == nil {
			data, err = text.Normalize(data)
		}
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the task: %w", err)
	case !utf8.Valid(data):
		return "", errors.New("the task is not text in UTF-8\nconvert it, or name the file in the task")
	case strings.TrimSpace(string(data)) == "":
		return "", errors.New("there is no task\ngive it in quotes after the flags, or on standard input")
	}
	return string(data), nil
}
