package files

import (
	"fmt"

	"github.com/paddock/paddock/internal/tools/spec"
)

type tool struct {
	name, title, about string
	writes             bool
	parameters         func(*arguments) []parameter
	run                func(*call) (Reply, error)
}

// Tools describes the file tools to a model.
func Tools() []spec.Tool {
	var all []spec.Tool
	for _, t := range tools() {
		all = append(all, spec.Tool{Name: t.name, Title: t.title, Description: t.about, Schema: t.schema(), ReadOnly: !t.writes})
	}
	return all
}

func tools() []tool {
	return []tool{{
		name: "read", title: "Read a file", run: (*call).read,
		about: "Read a text file as lines, each after its number and a tab, or look at a PNG, JPEG, GIF or WebP image. " +
			"Lines are cut at 2000 characters. If there is more to read, the result ends with the offset to continue from.",
		parameters: func(a *arguments) []parameter {
			return []parameter{
				filePath(a),
				{name: "offset", into: &a.offset, most: unbounded, about: "The number of the first line to show. Lines count from 1."},
				{name: "limit", into: &a.limit, least: 1, most: unbounded, about: "The most lines to show. The default is 2000."},
			}
		},
	}, {
		name: "write", title: "Write a file", run: (*call).write, writes: true,
		about: "Create a file, with its parent directories, or replace all that it holds. To change part of a file, use edit.",
		parameters: func(a *arguments) []parameter {
			return []parameter{filePath(a), {name: "content", into: &a.content, required: true, about: "The whole content, written exactly as given."}}
		},
	}, {
		name: "edit", title: "Edit a file", run: (*call).edit, writes: true,
		about: "Replace exact text in a file. old_string must occur exactly once unless replace_all is set, so include enough " +
			"of the lines around it. Copy it from read with its indentation and without the line numbers. " +
			"The file keeps its line endings and every other byte.",
		parameters: func(a *arguments) []parameter {
			return []parameter{
				filePath(a),
				{name: "old_string", into: &a.oldText, required: true, least: 1, about: "The text to replace."},
				{name: "new_string", into: &a.newText, required: true, about: "The text to put in its place. Empty deletes it."},
				{name: "replace_all", into: &a.replaceAll, about: "Replace every occurrence."},
			}
		},
	}, {
		name: "glob", title: "Find files by name", run: (*call).globFiles,
		about: "Find files whose paths match a glob, newest first. " + walkRules,
		parameters: func(a *arguments) []parameter {
			return append(paging(a, "files", globFiles, mostGlobOffset),
				parameter{name: "pattern", into: &a.pattern, required: true, least: 1, about: "A glob such as **/*.go or src/*.{js,ts}. Only ** crosses directories."},
				parameter{name: "path", into: &a.path, about: "The directory that the pattern starts from. The default is the workspace."})
		},
	}, {
		name: "grep", title: "Search in files", run: (*call).grep,
		about: "Search text files for lines that match a regular expression, shown as path:line:text. Binary files are skipped. " + walkRules,
		parameters: func(a *arguments) []parameter {
			return append(paging(a, "matching lines (or files, in the other modes)", grepEntries, unbounded),
				parameter{name: "pattern", into: &a.pattern, required: true, least: 1, about: "A regular expression in RE2 syntax, matched against one line at a time."},
				parameter{name: "path", into: &a.path, about: "The file or directory to search. The default is the workspace."},
				parameter{name: "glob", into: &a.glob, about: "Search only files that match: by name, as *.{js,ts}, or by path, as src/**/*.go. A leading ! leaves them out instead."},
				parameter{name: "context", into: &a.context, most: mostContext, about: "Lines to show before and after each match."},
				parameter{name: "case_insensitive", into: &a.ignoreCase, about: "Ignore case."},
				parameter{
					name: "output_mode", into: &a.mode, choices: []string{modeContent, modeFiles, modeCount},
					about: "Show matching lines (the default), only the paths, or the number of matching lines in each file.",
				})
		},
	}, {
		name: "ls", title: "List a directory", run: (*call).ls,
		about: "List one directory by name. A directory ends with /, and a link shows its target. " + walkRules,
		parameters: func(a *arguments) []parameter {
			return append(paging(a, "entries", listEntries, unbounded),
				parameter{name: "path", into: &a.path, about: "The directory. The default is the workspace."},
				parameter{name: "include_ignored", into: &a.all, about: "Also list what git ignores."})
		},
	}}
}

const walkRules = "Dotfiles are included. What git ignores is left out, unless path names it, and so is .git."

func paging(a *arguments, what string, limit, mostOffset int) []parameter {
	return []parameter{
		{name: "offset", into: &a.offset, most: mostOffset, about: "How many " + what + " to skip."},
		{name: "limit", into: &a.limit, least: 1, most: unbounded, about: fmt.Sprintf("The most %s to show. The default is %d.", what, limit)},
	}
}

func filePath(a *arguments) parameter {
	return parameter{name: "file_path", into: &a.path, required: true, least: 1, about: "The file: absolute, or relative to the workspace."}
}
