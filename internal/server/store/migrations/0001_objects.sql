-- Times are microseconds since 1970.
CREATE TABLE objects (
  seq        INTEGER PRIMARY KEY AUTOINCREMENT,
  workspace  TEXT NOT NULL,
  kind       TEXT NOT NULL,
  id         TEXT NOT NULL,
  parent     TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  archived   BOOLEAN NOT NULL,
  body       TEXT NOT NULL,
  UNIQUE (workspace, kind, id)
);
CREATE INDEX objects_in_order ON objects (workspace, kind, seq);
CREATE INDEX objects_by_parent ON objects (workspace, kind, parent, seq);

CREATE TABLE replies (
  workspace       TEXT NOT NULL,
  idempotency_key TEXT NOT NULL,
  request_hash    TEXT NOT NULL,
  created_at      BIGINT NOT NULL,
  body            TEXT NOT NULL,
  PRIMARY KEY (workspace, idempotency_key)
);
CREATE INDEX replies_by_age ON replies (created_at);
