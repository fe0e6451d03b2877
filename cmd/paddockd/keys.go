package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/keys"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/text"
)

func newKeys() *cobra.Command {
	return group("keys", "Create, list and revoke API keys", newKeysCreate(), newKeysList(), newKeysRevoke())
}

// withStore opens the database beside a server that may be running.
func (p *place) withStore(prepare func(datadir.Dir) error, use func(*store.DB) error) error {
	c, dir, err := p.load()
	if err == nil && c.Database.URL == "" {
		err = prepare(dir)
	}
	if err != nil {
		return err
	}
	db, err := store.Open(p.cmd.Context(), c.Store(dir))
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

func newKeysCreate() *cobra.Command {
	var where place
	var workspace string
	var params wire.APIKeyParams
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Make a key and print it, this once",
		Args:  exactly(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flag("environment").Changed && !cmd.Flag("role").Changed {
				params.Role = wire.RoleWorker
			}
			if err := keys.Check(workspace, params); err != nil {
				return err
			}
			prepare := func(dir datadir.Dir) error { return cmp.Or(dir.Make(), dir.CheckWhole(), dir.CheckOwner()) }
			return where.withStore(prepare, func(db *store.DB) error {
				var key *wire.NewAPIKey
				err := db.Write(cmd.Context(), workspace, func(tx *store.Tx) (err error) {
					key, err = keys.Create(tx, params)
					return err
				})
				if err == nil {
					_, err = fmt.Println(key.Key)
				}
				return err
			})
		},
	}
	where.addStoreFlags(cmd)
	cmd.Flags().StringVar(&workspace, "workspace", keys.DefaultWorkspace, "the workspace's `NAME`; a new one is made")
	cmd.Flags().StringVar(&params.Role, "role", wire.RoleMember, "the `ROLE`: operator, admin, member or read-only")
	cmd.Flags().StringVar(&params.EnvironmentID, "environment", "", "make a worker's key, which can only serve the self_hosted environment with this `ID`")
	cmd.Flags().StringVar(&params.Name, "name", "", "a `TEXT` to know it by")
	return cmd
}

func newKeysList() *cobra.Command {
	var where place
	var only string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the keys, without their values",
		Args:  exactly(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return where.withStore(datadir.Dir.Check, func(db *store.DB) error {
				workspaces, err := db.Workspaces(cmd.Context())
				if err != nil {
					return err
				}
				if only != "" {
					if !slices.Contains(workspaces, only) {
						return fmt.Errorf("there is no workspace %q\nleave out --workspace to see them all", only)
					}
					workspaces = []string{only}
				}
				all := []*wire.APIKey{}
				for _, workspace := range workspaces {
					if err := db.Read(cmd.Context(), workspace, func(tx *store.Tx) error {
						found, _, err := tx.Keys(store.Query{OldestFirst: true})
						all = append(all, found...)
						return err
					}); err != nil {
						return err
					}
				}
				if asJSON {
					return json.NewEncoder(os.Stdout).Encode(all)
				}
				return printKeys(all)
			})
		},
	}
	where.addStoreFlags(cmd)
	cmd.Flags().StringVar(&only, "workspace", "", "only the keys of this `NAME`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printKeys(all []*wire.APIKey) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) } // Flush tells of a failure
	row("ID", "KEY", "WORKSPACE", "ROLE", "CREATED", "REVOKED", "NAME")
	for _, key := range all {
		revoked := "-"
		if key.RevokedAt != nil {
			revoked = key.RevokedAt.Format(time.DateOnly)
		}
		row(key.ID, key.Hint+"...", key.Workspace, key.Role, key.CreatedAt.Format(time.DateOnly), revoked, text.Escape(key.Name))
	}
	return table.Flush()
}

func newKeysRevoke() *cobra.Command {
	var where place
	cmd := &cobra.Command{
		Use:   "revoke ID-OR-KEY",
		Short: "Revoke a key, and end its streams",
		Args:  exactly(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return where.withStore(datadir.Dir.Check, func(db *store.DB) error {
				key, err := keys.Find(cmd.Context(), db, args[0])
				if err != nil {
					return err
				} else if key == nil {
					return errors.New("there is no such key\npaddockd keys list shows their IDs")
				}
				return db.Write(cmd.Context(), key.Workspace, func(tx *store.Tx) error {
					_, err := tx.RevokeKey(key.ID)
					return err
				})
			})
		},
	}
	where.addStoreFlags(cmd)
	return cmd
}
