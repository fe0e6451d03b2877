//go:build linux

package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// What the plan assumes.
const (
	plannedSessions = 100_000
	// A busy session takes a turn with one command this often, in seconds, and every session has had this many.
	turnEvery, turnsKept = 20, 50
	// A replica's machine, and PostgreSQL's. Half of each is kept spare.
	replicaCores, replicaMemory, engineCores, usable = 16, 64e9, 64, 0.5
	// A replica's connections to PostgreSQL, and what that has been set to allow.
	replicaConnections, engineConnections = 18, 500
)

// busyShares are the plan's columns. As many again are warm, as far as there are any.
var busyShares = []float64{0.01, 0.1, 1}

// figures are all that the scale row has measured.
type figures struct {
	machine string
	load    float64
	rates   []rate
	cost    cost
}

func (f figures) lines() (lines []line) {
	add := func(what string, value float64, unit string) {
		lines = append(lines, line{what: what, ours: max(value, math.SmallestNonzeroFloat64), unit: unit})
	}
	for _, r := range f.rates {
		add(r.name+": 1 workspace", r.one, "events/s")
		add(fmt.Sprintf("%s: %d workspaces", r.name, manyWorkspaces), r.many, "events/s")
	}
	for _, row := range f.costRows() {
		for _, column := range costColumns {
			if value := column.of(row.use); slices.Contains(row.has, column.name) {
				add(row.name+": "+column.name, value/column.scale, column.unit)
			}
		}
	}
	return lines
}

type costRow struct {
	name string
	use  use
	has  []string
}

var costColumns = []struct {
	name, unit string
	scale      float64
	of         func(use) float64
}{
	{"Memory", "kB", 1e3, func(u use) float64 { return u.memory }},
	{"CPU", "ms", 1, func(u use) float64 { return u.server }},
	{"PostgreSQL's CPU", "ms", 1, func(u use) float64 { return u.engine }},
	{"Database", "kB", 1e3, func(u use) float64 { return u.database }},
	{"Its log", "kB", 1e3, func(u use) float64 { return u.log }},
	{"Storage", "kB", 1e3, func(u use) float64 { return u.stored }},
}

func (f figures) costRows() []costRow {
	state, turn := []string{"Memory", "CPU", "PostgreSQL's CPU"}, []string{"CPU", "PostgreSQL's CPU", "Database", "Its log", "Storage"}
	return []costRow{
		{"Idle for a second", f.cost.idle, append(state, "Database")},
		{"Warm for a second", f.cost.warm, state},
		{"Busy for a second, in a command that waits", f.cost.busy, state},
		{"The first turn, which starts a sandbox", f.cost.firstTurn, turn},
		{"A later turn", f.cost.laterTurn, turn},
	}
}

// round keeps two digits, which is as good as the figures are. What noise has made negative is 0.
func round(value float64) string {
	if value < 0.005 {
		return "0"
	}
	short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 1, 64), 64) // it has just been written
	text := strconv.FormatFloat(short, 'f', -1, 64)
	for i := len(text) - 3; short >= 1000 && i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func bytesOf(n float64) string {
	units := []string{"B", "kB", "MB", "GB", "TB"}
	for ; n >= 995 && len(units) > 1; n /= 1000 {
		units = units[1:]
	}
	return round(n) + " " + units[0]
}

// markdown has figures in all columns but the first.
func markdown(rows ...[]string) (text string) {
	for i, row := range rows {
		if text += "| " + strings.Join(row, " | ") + " |\n"; i == 0 {
			text += "|---|" + strings.Repeat("--:|", len(row)-1) + "\n"
		}
	}
	return text
}

func (f figures) eventsTable() string {
	rows := [][]string{{"Events a second", "1 workspace", fmt.Sprint(manyWorkspaces, " workspaces"), "CPU for an event", "PostgreSQL's"}}
	for _, r := range f.rates {
		engine := ""
		if r.replicas > 0 {
			engine = round(r.engine) + " ms"
		}
		rows = append(rows, []string{r.name, round(r.one), round(r.many), round(r.server) + " ms", engine})
	}
	text := markdown(rows...) + "\nThe machine: " + f.machine + ".\n"
	if f.load > float64(runtime.NumCPU()) {
		text += "**It was busy with other work, so these rates are far too low, and all that follows from them too gloomy.** Go by the CPU and the bytes.\n"
	}
	return text
}

func (f figures) costTable() string {
	rows := [][]string{{"One session"}}
	for _, column := range costColumns {
		rows[0] = append(rows[0], column.name)
	}
	for _, row := range f.costRows() {
		cells := []string{row.name}
		for _, column := range costColumns {
			switch value := column.of(row.use); {
			case !slices.Contains(row.has, column.name):
				cells = append(cells, "")
			case column.unit == "ms":
				cells = append(cells, round(value)+" ms")
			default:
				cells = append(cells, bytesOf(value))
			}
		}
		rows = append(rows, cells)
	}
	return markdown(rows...)
}

// need is what some sessions need together. CPU is in cores, and log is bytes a second.
type need struct{ events, cores, engineCores, memory, log float64 }

func (f figures) need(busy, warm float64) need {
	c, turns := f.cost, busy/turnEvery
	cores := func(of func(use) float64) float64 {
		return (turns*of(c.laterTurn) + busy*max(of(c.busy), 0) + warm*max(of(c.warm), 0)) / 1000
	}
	return need{
		events: turns * eventsInTurn, log: turns * c.laterTurn.log, memory: busy*c.busy.memory + warm*c.warm.memory,
		cores: cores(func(u use) float64 { return u.server }), engineCores: cores(func(u use) float64 { return u.engine }),
	}
}

// replicas is not a whole number. Each must also carry its share of the events.
func (f figures) replicas(n need) float64 {
	return max(n.cores/(replicaCores*usable), n.memory/(replicaMemory*usable), n.events/f.distant().many)
}

func (f figures) distant() rate { return f.rates[len(f.rates)-1] }

func (f figures) planTable() string {
	rows := [][]string{{round(plannedSessions) + " sessions, of which are busy"}}
	kept := func(first, later float64) string { return bytesOf(plannedSessions * (first + (turnsKept-1)*later)) }
	for column, share := range busyShares {
		busy := share * plannedSessions
		n := f.need(busy, min(busy, plannedSessions-busy))
		replicas := math.Ceil(f.replicas(n))
		rows[0] = append(rows[0], round(100*share)+"%")
		for i, cell := range [][2]string{
			{"Events a second", round(n.events)},
			{"Cores for the replicas and their sandboxes", round(n.cores)},
			{"Memory for them", bytesOf(n.memory)},
			{"Replicas", round(replicas)},
			{"Workspaces to spread the busy sessions over, at least", round(math.Ceil(n.events / f.distant().one))},
			{"PostgreSQL's cores", round(n.engineCores)},
			{"Its connections", round(replicas * replicaConnections)},
			{"Its log, each second", bytesOf(n.log)},
			{"Its size", kept(f.cost.firstTurn.database, f.cost.laterTurn.database)},
			{"Its growth in a day", bytesOf(86400 * busy / turnEvery * f.cost.laterTurn.database)},
			{"Saves to the storage, each second", round(busy / turnEvery)},
			{"The storage, before any real files", kept(f.cost.firstTurn.stored, f.cost.laterTurn.stored)},
		} {
			if column == 0 {
				rows = append(rows, []string{cell[0]})
			}
			rows[i+1] = append(rows[i+1], cell[1])
		}
	}
	return fmt.Sprintf("A busy session takes a turn every %d s, as many sessions are warm as are busy, and each has had %d turns. A replica has %d cores and %s,\n"+
		"and is planned to %s%% of either, and to no more events than one has carried above with PostgreSQL 1 ms away.\n\n",
		turnEvery, turnsKept, replicaCores, bytesOf(replicaMemory), round(100*usable)) + markdown(rows...)
}

func (f figures) limitsTable() string {
	type limit struct {
		name string
		busy float64
	}
	one := f.need(1, 1)
	limits := []limit{
		{"One workspace's writes, with PostgreSQL 1 ms away", f.distant().one / one.events},
		{"One replica", 1 / f.replicas(one)},
		{fmt.Sprintf("PostgreSQL's connections, with `max_connections = %d`", engineConnections), float64(engineConnections/replicaConnections) / f.replicas(one)},
		{fmt.Sprintf("%s%% of a PostgreSQL with %d cores", round(100*usable), engineCores), engineCores * usable / one.engineCores},
	}
	slices.SortStableFunc(limits, func(a, b limit) int { return cmp.Compare(a.busy, b.busy) })
	rows := [][]string{{"Limit", "Is reached at this many busy sessions"}}
	for _, l := range limits {
		rows = append(rows, []string{l.name, round(l.busy)})
	}
	return markdown(rows...)
}

// writeInto replaces what stands between a page's marks.
func (f figures) writeInto(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page := string(data)
	for name, table := range map[string]string{"events": f.eventsTable(), "cost": f.costTable(), "plan": f.planTable(), "limits": f.limitsTable()} {
		opening, closing := "<!-- bench: "+name+" -->\n", "\n<!-- end -->"
		before, rest, opened := strings.Cut(page, opening)
		_, after, closed := strings.Cut(rest, closing)
		if !opened || !closed {
			return fmt.Errorf("%s has no place for the %s table\nname docs/scaling.md", path, name)
		}
		page = before + opening + table + closing + after
	}
	return os.WriteFile(path, []byte(page), 0o644)
}
