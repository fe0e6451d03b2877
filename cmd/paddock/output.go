package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// entryJSON is one value of a policy in --json output.
type entryJSON struct {
	Key    string `json:"key"`
	Name   string `json:"name,omitempty"`
	Value  string `json:"value"`
	Layer  string `json:"layer"`
	Source string `json:"source,omitempty"`
	Line   int    `json:"line,omitempty"`
}

func entriesJSON(entries []policy.Entry) []entryJSON {
	all := []entryJSON{}
	for _, e := range entries {
		all = append(all, entryJSON{e.Key, e.Name, e.Value, e.Origin.Layer, e.Origin.Source, e.Origin.Line})
	}
	return all
}

// showJSON also escapes the characters that JSON lets through and a terminal acts on.
func showJSON(value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	var out strings.Builder
	for _, r := range string(data) {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err = fmt.Println(out.String())
	return err
}

// showRows prints escaped cells in columns.
func showRows(rows [][]string) error {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = text.Escape(row[i])
		}
		_, _ = fmt.Fprintln(columns, strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	_ = columns.Flush() // a Builder cannot fail
	_, err := fmt.Print(table.String())
	return err
}

// takes checks the number of a command's arguments, which what describes.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("%s takes %s\nsee %s --help", cmd.Name(), what, cmd.CommandPath())
		}
		return nil
	}
}

// createFile writes a file. With force it replaces one, and never writes through a link.
func createFile(path, content string, force bool) error {
	if info, err := os.Lstat(path); force && err == nil && !info.IsDir() {
		_ = os.Remove(path) // if it stays, the next step says so
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if os.IsExist(err) {
		return fmt.Errorf("%s exists already\nreplace it with --force", text.Escape(path))
	}
	if err == nil {
		_, err = file.WriteString(content)
		if closeErr := file.Close(); err == nil {
			err = closeErr
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write the policy: %w\ncheck that its directory exists and is writable", err)
	}
	return nil
}
