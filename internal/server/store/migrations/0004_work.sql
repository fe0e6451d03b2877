-- A worker's key has its environment here. Any other has ''.
ALTER TABLE api_keys ADD COLUMN environment_id TEXT NOT NULL DEFAULT '';

-- held_at is when a queued item was last given out, or 0, and after that when its lease ends.
CREATE TABLE work (
  seq            INTEGER PRIMARY KEY AUTOINCREMENT,
  workspace      TEXT NOT NULL,
  id             TEXT NOT NULL,
  environment_id TEXT NOT NULL,
  session_id     TEXT NOT NULL,
  state          TEXT NOT NULL,
  created_at     BIGINT NOT NULL,
  held_at        BIGINT NOT NULL,
  key_id         TEXT NOT NULL,
  token_hash     TEXT NOT NULL,
  body           TEXT NOT NULL,
  UNIQUE (workspace, id)
);
CREATE INDEX work_in_order ON work (workspace, environment_id, seq);
CREATE INDEX work_by_state ON work (state, workspace, environment_id, seq);
CREATE INDEX work_by_session ON work (workspace, session_id);
CREATE INDEX work_by_token ON work (token_hash);
CREATE UNIQUE INDEX work_one_open ON work (workspace, session_id) WHERE state <> 'stopped';

CREATE TABLE work_pollers (
  workspace      TEXT NOT NULL,
  environment_id TEXT NOT NULL,
  worker_id      TEXT NOT NULL,
  polled_at      BIGINT NOT NULL,
  PRIMARY KEY (workspace, environment_id, worker_id)
);
