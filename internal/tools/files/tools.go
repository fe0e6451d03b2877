package files

import "github.com/paddock/paddock/internal/tools/spec"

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
	}}
}

func filePath(a *arguments) parameter {
	return parameter{name: "file_path", into: &a.path, required: true, least: 1, about: "The file: absolute, or relative to the workspace."}
}
