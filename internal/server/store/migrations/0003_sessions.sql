CREATE TABLE sessions (
  seq           INTEGER PRIMARY KEY AUTOINCREMENT,
  workspace     TEXT NOT NULL,
  id            TEXT NOT NULL,
  agent_id      TEXT NOT NULL,
  agent_version BIGINT NOT NULL,
  status        TEXT NOT NULL,
  archived      BOOLEAN NOT NULL,
  created_at    BIGINT NOT NULL,
  updated_at    BIGINT NOT NULL,
  body          TEXT NOT NULL,
  UNIQUE (workspace, id)
);
CREATE INDEX sessions_in_order ON sessions (workspace, seq);

-- seq counts a session's events from 1, with no gap.
CREATE TABLE events (
  workspace    TEXT NOT NULL,
  session_id   TEXT NOT NULL,
  seq          BIGINT NOT NULL,
  id           TEXT NOT NULL,
  type         TEXT NOT NULL,
  processed_at BIGINT,
  body         TEXT NOT NULL,
  PRIMARY KEY (workspace, session_id, seq)
);

-- What a model is shown. A thread of '' is the session's own.
CREATE TABLE transcripts (
  workspace  TEXT NOT NULL,
  session_id TEXT NOT NULL,
  thread     TEXT NOT NULL,
  seq        BIGINT NOT NULL,
  body       TEXT NOT NULL,
  PRIMARY KEY (workspace, session_id, thread, seq)
);

-- Messages that wait to join a transcript, each under the seq of its event.
CREATE TABLE queued_messages (
  workspace  TEXT NOT NULL,
  session_id TEXT NOT NULL,
  seq        BIGINT NOT NULL,
  body       TEXT NOT NULL,
  PRIMARY KEY (workspace, session_id, seq)
);

-- A day is 2026-01-31, in UTC. A cost is in billionths of a US dollar.
CREATE TABLE spending (
  workspace TEXT NOT NULL,
  day       TEXT NOT NULL,
  cost      BIGINT NOT NULL,
  PRIMARY KEY (workspace, day)
);
