package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/server"
)

func newServe() *cobra.Command {
	var where place
	var listen string
	var noFirstKey bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the API",
		Long: `Serves the API until SIGTERM or Ctrl-C. Standard output gets the address and, the
first time, an admin's key. Standard error gets the log, as lines of JSON.`,
		Args: exactly(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if runtime.GOOS != "linux" {
				return errors.New("the server runs only on Linux\nrun it in a Linux VM")
			}
			c, dir, err := where.load()
			if err != nil {
				return err
			}
			c.Listen = cmp.Or(listen, c.Listen)
			var level slog.Level
			if err := level.UnmarshalText([]byte(c.Log.Level)); err != nil {
				return err
			}
			log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
			slog.SetDefault(log)
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // a second signal ends it at once

			s, err := server.Open(c, dir, version(), log)
			if err != nil {
				return err
			}
			if err = announce(ctx, s, !noFirstKey); err == nil {
				err = s.Serve(ctx)
			}
			return errors.Join(err, s.Close())
		},
	}
	where.addStoreFlags(cmd)
	cmd.Flags().StringVar(&listen, "listen", "", "the `ADDR` and port (default 127.0.0.1:7420)")
	cmd.Flags().BoolVar(&noFirstKey, "no-first-key", false, "make no first key, as when standard output goes to a log")
	return cmd
}

func announce(ctx context.Context, s *server.Server, firstKey bool) error {
	var lines string
	if firstKey {
		key, err := s.FirstKey(ctx)
		if err != nil {
			return err
		} else if key != "" {
			lines = "Your first API key, shown only this once: " + key + "\n"
		}
	}
	_, err := fmt.Print(lines + "Listening on " + s.URL + "\nThe console is at " + s.ConsoleURL() + "\n")
	return err
}
