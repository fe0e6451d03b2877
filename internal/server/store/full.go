package store

import (
	"errors"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// IsFull reports whether a write has failed for want of room, in either database or in a file.
func IsFull(err error) bool {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() == codes.SQLITE_FULL || failure.Code() == codes.SQLITE_IOERR_SHMSIZE
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code == "53100" // disk_full
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
