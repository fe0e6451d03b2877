-- A target is host:port. A status of 'waiting' counts only until expires_at.
CREATE TABLE approvals (
  seq        INTEGER PRIMARY KEY AUTOINCREMENT,
  workspace  TEXT NOT NULL,
  id         TEXT NOT NULL,
  session_id TEXT NOT NULL,
  target     TEXT NOT NULL,
  status     TEXT NOT NULL,
  standing   BOOLEAN NOT NULL,
  created_at BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  body       TEXT NOT NULL,
  UNIQUE (workspace, id)
);
CREATE INDEX approvals_by_target ON approvals (workspace, session_id, target, seq);
CREATE INDEX approvals_by_status ON approvals (workspace, status, seq);

-- Counts of a session's connections and uses of secrets. Those that are alike have one digest.
CREATE TABLE tallies (
  seq        INTEGER PRIMARY KEY AUTOINCREMENT,
  workspace  TEXT NOT NULL,
  session_id TEXT NOT NULL,
  kind       TEXT NOT NULL,
  digest     TEXT NOT NULL,
  result     TEXT NOT NULL,
  total      BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  body       TEXT NOT NULL,
  UNIQUE (workspace, session_id, kind, digest)
);
