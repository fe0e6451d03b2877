package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// ErrNotEmpty is returned by CheckEmpty and MoveTo.
var ErrNotEmpty = errors.New("the database is not empty")

// The tables that describe a database, and not an installation.
var ownTables = []string{"migrations", "commits"}

// CheckEmpty refuses a PostgreSQL database that has a row in any table of its schema.
func (db *DB) CheckEmpty(ctx context.Context) error {
	return db.postgres.alone(ctx, func(tx pgx.Tx) error {
		tables, err := postgresTables(ctx, tx)
		if err != nil {
			return err
		}
		return checkEmpty(ctx, tx, tables)
	})
}

// MoveTo copies every table of a SQLite database, which nothing else may be writing, into an empty PostgreSQL one. It reads
// the rows back, and commits only if they are the same. It returns how many there are.
func (db *DB) MoveTo(ctx context.Context, target *DB) (moved int64, err error) {
	var tables []string
	next := map[string]int64{}
	if err := db.Read(ctx, "", func(tx *Tx) error {
		return tx.each(func(rows *sql.Rows) error {
			var name string
			var last int64
			err := rows.Scan(&name, &last)
			if !slices.Contains(ownTables, name) {
				tables, next[name] = append(tables, name), last+1
			}
			return err
		}, `SELECT name, COALESCE(seq, 0) FROM sqlite_schema LEFT JOIN sqlite_sequence USING (name)
			WHERE type = 'table' AND substr(name, 1, 7) <> 'sqlite_' ORDER BY name`)
	}); err != nil {
		return 0, err
	}
	err = target.postgres.alone(ctx, func(tx pgx.Tx) error {
		theirs, err := postgresTables(ctx, tx)
		if err != nil {
			return err
		}
		for _, table := range theirs {
			// A replica that starts now waits for the end.
			if _, err := tx.Exec(ctx, "LOCK TABLE "+quoted(table)); err != nil {
				return err
			}
		}
		if err := checkEmpty(ctx, tx, theirs); err != nil {
			return err
		}
		for _, table := range tables {
			if !slices.Contains(theirs, table) {
				return fmt.Errorf("the table %q is not one of paddockd's, and would be left behind\ndrop it from the SQLite database", table)
			}
			n, err := db.moveTable(ctx, tx, table, next[table])
			if err != nil {
				return fmt.Errorf("the table %s: %w", table, err)
			}
			moved += n
		}
		return nil
	})
	return moved, err
}

// alone runs f in a transaction that may take any time.
func (p *postgres) alone(ctx context.Context, f func(pgx.Tx) error) error {
	conn, err := pgx.ConnectConfig(ctx, p.config)
	if err != nil {
		return err
	}
	defer hangUp(conn.PgConn())
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, f)
}

func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }

func postgresTables(ctx context.Context, tx pgx.Tx) ([]string, error) {
	rows, _ := tx.Query(ctx, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename <> ALL ($1) ORDER BY 1", ownTables) // rows has the error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

func checkEmpty(ctx context.Context, tx pgx.Tx, tables []string) error {
	for _, table := range tables {
		var used bool
		if err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT 1 FROM "+quoted(table)+")").Scan(&used); err != nil {
			return err
		} else if used {
			return fmt.Errorf("%w: its table %s has rows", ErrNotEmpty, table)
		}
	}
	return nil
}

type column struct {
	Name, Type string
	Counts     bool
}

// moveTable copies one. next is the first number that its counter, if it has one, has never given out.
func (db *DB) moveTable(ctx context.Context, tx pgx.Tx, table string, next int64) (int64, error) {
	described, _ := tx.Query(ctx, `SELECT column_name::text, data_type::text, is_identity = 'YES' FROM information_schema.columns
		WHERE table_schema = current_schema() AND table_name = $1 ORDER BY ordinal_position`, table) // described has the error
	columns, err := pgx.CollectRows(described, pgx.RowToStructByPos[column])
	if err != nil {
		return 0, err
	}
	all := "SELECT * FROM " + quoted(table)
	from, err := db.reader.QueryContext(ctx, all)
	if err != nil {
		return 0, err
	}
	defer from.Close()
	names, err := from.Columns()
	if err != nil {
		return 0, err
	} else if !slices.EqualFunc(names, columns, func(name string, c column) bool { return name == c.Name }) {
		return 0, fmt.Errorf("its columns, %s, are not those that paddockd makes", strings.Join(names, ", "))
	}

	var sent, stored digest
	var unread error
	if _, err := tx.CopyFrom(ctx, pgx.Identifier{table}, names, pgx.CopyFromFunc(func() (values []any, _ error) {
		if !from.Next() {
			return nil, from.Err()
		}
		values, unread = scanRow(from.Scan, columns)
		sent.add(values)
		return mapText(values, escapeText), unread
	})); err != nil {
		return 0, errors.Join(unread, err)
	}
	back, _ := tx.Query(ctx, all) // back has the error
	defer back.Close()
	for back.Next() {
		values, err := scanRow(back.Scan, columns)
		if err != nil {
			return 0, err
		}
		stored.add(mapText(values, unescapeText))
	}
	if err := back.Err(); err != nil {
		return 0, err
	} else if stored != sent {
		return 0, fmt.Errorf("the %d rows that PostgreSQL has differ from the %d that it was sent", stored.rows, sent.rows)
	}
	for _, c := range columns {
		if c.Counts {
			if _, err := tx.Exec(ctx, fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s RESTART WITH %d", quoted(table), quoted(c.Name), next)); err != nil {
				return 0, err
			}
		}
	}
	if sent.rows > 0 { // plans that are made for an empty table are bad once it has grown
		_, err = tx.Exec(ctx, "ANALYZE "+quoted(table))
	}
	return sent.rows, err
}

// scanRow reads a row of either engine into the same types.
func scanRow(scan func(...any) error, columns []column) ([]any, error) {
	values := make([]any, len(columns))
	for i, c := range columns {
		switch c.Type {
		case "bigint":
			values[i] = new(sql.NullInt64)
		case "boolean":
			values[i] = new(sql.NullBool)
		case "text":
			values[i] = new(sql.NullString)
		case "double precision":
			values[i] = new(sql.NullFloat64)
		case "bytea":
			values[i] = new(sql.Null[[]byte])
		default:
			return nil, fmt.Errorf("the column %s is of the type %s, which cannot be moved", c.Name, c.Type)
		}
	}
	err := scan(values...)
	for i := 0; err == nil && i < len(values); i++ {
		values[i], err = values[i].(driver.Valuer).Value()
	}
	return values, err
}

func mapText(values []any, change func(string) string) []any {
	for i, value := range values {
		if text, ok := value.(string); ok {
			values[i] = change(text)
		}
	}
	return values
}

// digest is the same for the same rows in any order.
type digest struct {
	rows int64
	sum  [sha256.Size / 8]uint64
}

func (d *digest) add(values []any) {
	hash := sha256.New()
	for _, value := range values {
		text := fmt.Sprint(value)
		_, _ = fmt.Fprintf(hash, "%T %d %s", value, len(text), text) // a hash never fails
	}
	sum := hash.Sum(nil)
	for i := range d.sum {
		d.sum[i] += binary.BigEndian.Uint64(sum[8*i:])
	}
	d.rows++
}
