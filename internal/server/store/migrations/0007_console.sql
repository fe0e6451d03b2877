-- A browser's uses of keys. A row counts only until expires_at, and while its key is not revoked.
CREATE TABLE sign_ins (
  seq         INTEGER PRIMARY KEY AUTOINCREMENT,
  workspace   TEXT NOT NULL,
  id          TEXT NOT NULL UNIQUE,
  key_id      TEXT NOT NULL,
  cookie_hash TEXT NOT NULL,
  proof_hash  TEXT NOT NULL UNIQUE,
  created_at  BIGINT NOT NULL,
  expires_at  BIGINT NOT NULL
);
CREATE INDEX sign_ins_by_key ON sign_ins (workspace, key_id, seq);

-- The few sessions in which a call, or a thread, may wait for a confirmation.
CREATE INDEX sessions_asking ON sessions (workspace, seq) WHERE (body LIKE '%"state":"asking"%' OR body LIKE '%"awaits":[%');
