//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/store/pgtest"
)

var scalingPage = flag.String("scaling", "", "write the scale row's figures, and what follows from them, into this `page`")

// measureScale takes the figures of docs/scaling.md, on a PostgreSQL with its defaults.
func measureScale(l *lab) (lines []line, err error) {
	postgres, err := pgtest.Start()
	if errors.Is(err, pgtest.ErrMissing) {
		return []line{{what: "Events a second, and the cost of a session", absent: err}}, nil
	} else if err != nil {
		return nil, err
	}
	defer postgres.Stop()
	f := figures{machine: strings.TrimPrefix(strings.SplitN(l.describe(), "\n", 2)[0], "- Machine: ")}
	average, _ := os.ReadFile("/proc/loadavg") // without it, the machine passes for quiet
	_, _ = fmt.Sscan(string(average), &f.load)
	for _, setup := range setups {
		measured, err := l.measureEvents(postgres, setup)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", setup.name, err)
		}
		f.rates = append(f.rates, measured)
	}
	if f.cost, err = l.measureCost(postgres); err != nil {
		return nil, err
	}
	if *scalingPage != "" {
		err = f.writeInto(*scalingPage)
	}
	return f.lines(), err
}

// installation is a database of its own, with a directory as its storage.
type installation struct {
	servertest.Installation
	conn    *pgx.Conn
	storage string
	// postmaster is the ID of PostgreSQL's first process.
	postmaster string
}

func (l *lab) install(postgres *pgtest.Server) (i *installation, remove func(), err error) {
	address, drop, err := postgres.NewDatabase()
	if err != nil {
		return nil, nil, err
	}
	i = &installation{Installation: servertest.Installation{Database: address, MasterKey: servertest.NewMasterKey()}}
	if i.storage, err = os.MkdirTemp(l.dir, ""); err != nil {
		return nil, nil, err
	}
	i.Storage = fmt.Sprintf("url = %q", i.storage)
	if i.conn, err = pgx.Connect(l.ctx, address); err != nil {
		return nil, nil, err
	}
	remove = func() {
		_ = i.conn.Close(context.Background()) // the drop ends it anyway
		drop()
	}
	stat, err := processStat(strconv.Itoa(int(i.conn.PgConn().PID())))
	if err != nil {
		remove()
		return nil, nil, err
	}
	i.postmaster = stat[1]
	return i, remove, nil
}

// processStat returns the fields that follow a process's name.
func processStat(pid string) ([]string, error) {
	data, err := os.ReadFile("/proc/" + pid + "/stat")
	return strings.Fields(string(data[strings.LastIndex(string(data), ")")+1:])), err
}

// treeCPU is the milliseconds that a process and its descendants have run, those that have ended too.
func treeCPU(pid string) (total float64) {
	stat, err := processStat(pid)
	if err != nil {
		return 0 // it has just ended, and counts in its parent
	}
	for _, ticks := range stat[11:15] {
		n, _ := strconv.ParseFloat(ticks, 64) // the kernel has written it
		total += 10 * n
	}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children") // the pattern is sound
	for _, list := range lists {
		children, _ := os.ReadFile(list) // a thread may have ended
		for child := range strings.FieldsSeq(string(children)) {
			total += treeCPU(child)
		}
	}
	return total
}

// distant has the installation's replicas reach PostgreSQL through a relay, which holds back each thing that they send.
func (i *installation) distant(delay time.Duration) (relay io.Closer, err error) {
	address, err := url.Parse(i.Database)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	target := address.Host
	address.Host = listener.Addr().String()
	i.Database = address.String()
	go func() {
		for replica, err := listener.Accept(); err == nil; replica, err = listener.Accept() {
			go relayLate(replica, target, delay)
		}
	}()
	return listener, nil
}

func relayLate(replica net.Conn, target string, delay time.Duration) {
	defer replica.Close()
	postgres, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer postgres.Close()
	go func() {
		defer replica.Close()
		_, _ = io.Copy(replica, postgres) // either may hang up
	}()
	for buffer := make([]byte, 256<<10); err == nil; {
		var n int
		if n, err = replica.Read(buffer); err == nil {
			time.Sleep(delay)
			_, err = postgres.Write(buffer[:n])
		}
	}
}
