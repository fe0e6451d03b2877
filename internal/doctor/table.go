package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// String is the report for a person to read: the checks of the back end in use, the
// table of all, and what keeps the others from a clean column.
func (r Report) String() string {
	var out strings.Builder
	for _, check := range r.Checks {
		check.print(&out, check.Name)
	}
	if len(r.Backends) < 2 {
		return out.String()
	}
	out.WriteString("\n" + r.table())
	gap := "\n"
	for _, column := range r.Backends {
		for _, check := range column.Checks {
			// A back end that does not start is no fault while nothing uses it.
			if check.Status == Failed && check.Name == "sandbox" {
				check.Status = absent
			}
			if column.Name != r.Backend && check.Status != OK {
				out.WriteString(gap)
				check.Detail, gap = check.Name+": "+check.Detail, ""
				check.print(&out, column.Name)
			}
		}
	}
	return out.String()
}

// absent is shown for a back end that does not start.
const absent Status = "no"

func (c Check) print(out *strings.Builder, label string) {
	line := func(status Status, label, detail string) {
		fmt.Fprintf(out, "%-8s %-11s %s\n", status, label, text.Escape(detail))
	}
	line(c.Status, label, c.Detail)
	for fix := range strings.Lines(c.Fix) {
		line("", "", strings.TrimSuffix(fix, "\n"))
	}
}

func (r Report) table() string {
	var out strings.Builder
	row := func(label string, cell func(Column) string) {
		line := fmt.Sprintf("%-12s", label)
		for _, column := range r.Backends {
			line += fmt.Sprintf("%-11s", cell(column))
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	row("", func(c Column) string { return c.Name })
	longest := slices.MaxFunc(r.Backends, func(a, b Column) int { return len(a.Checks) - len(b.Checks) })
	for i, check := range longest.Checks {
		row(check.Name, func(c Column) string {
			switch {
			case i >= len(c.Checks):
				return "-"
			case i == 0 && c.Checks[i].Status == Failed:
				return string(absent)
			}
			return string(c.Checks[i].Status)
		})
	}
	return out.String()
}
