package store

import (
	"database/sql"

	"github.com/paddock/paddock/internal/server/wire"
)

// mayAsk is the condition of the index sessions_asking, to the letter, so that no other session is read.
const mayAsk = `(body LIKE '%"state":"asking"%' OR body LIKE '%"awaits":[%')`

// SessionsThatMayWait returns the IDs of all that wait for a confirmation or an approval, the newest first, and perhaps of others.
func (t *Tx) SessionsThatMayWait(most int) (ids []string, err error) {
	err = t.each(func(rows *sql.Rows) error {
		ids = append(ids, "")
		return rows.Scan(new(int64), &ids[len(ids)-1])
	}, `SELECT seq, id FROM sessions WHERE workspace = $1 AND NOT archived AND `+mayAsk+`
		UNION SELECT s.seq, s.id FROM approvals a JOIN sessions s ON s.workspace = a.workspace AND s.id = a.session_id
		WHERE a.workspace = $1 AND a.status = $2 AND a.expires_at > $3 AND NOT s.archived
		ORDER BY 1 DESC LIMIT $4`, t.Workspace, wire.ApprovalWaiting, wire.Now().UnixMicro(), most)
	return ids, err
}
