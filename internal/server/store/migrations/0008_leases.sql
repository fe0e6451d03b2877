-- Both tables stay empty unless the database is shared.

-- A row is one term of a replica, which joins under a new ID after it has lost its lease.
-- expires_at is by the database's clock. Once gone is set, the lease cannot be renewed.
CREATE TABLE replicas (
  id         TEXT NOT NULL PRIMARY KEY,
  host       TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  gone       BOOLEAN NOT NULL
);

-- Who runs a session. The token grows whenever one takes it. A busy session has a place in its workspace's
-- line, and one is due while its holder, or any replica if it has none, has yet to look at it.
CREATE TABLE holds (
  workspace  TEXT NOT NULL,
  session_id TEXT NOT NULL,
  holder     TEXT,
  token      BIGINT NOT NULL,
  place      BIGINT,
  due        BOOLEAN NOT NULL,
  PRIMARY KEY (workspace, session_id)
);
CREATE INDEX holds_by_holder ON holds (holder) WHERE holder IS NOT NULL;
CREATE INDEX holds_in_line ON holds (workspace, place) WHERE place IS NOT NULL;
CREATE INDEX holds_wanted ON holds (workspace) WHERE holder IS NULL AND due;
