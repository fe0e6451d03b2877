-- What one replica wants of another. The table stays empty unless the database is shared.
--
-- An order has no asker, and is deleted by its replica when it is done. A question is deleted by its asker. Its answer
-- comes a part at a time: given and taken count them, and whole is set with the last.
CREATE TABLE errands (
  id         TEXT NOT NULL PRIMARY KEY,
  workspace  TEXT NOT NULL,
  session_id TEXT NOT NULL,
  kind       TEXT NOT NULL,
  replica    TEXT NOT NULL,
  asker      TEXT NOT NULL,
  body       BLOB,
  given      BIGINT NOT NULL,
  taken      BIGINT NOT NULL,
  whole      BOOLEAN NOT NULL,
  part       BLOB
);
CREATE INDEX errands_by_replica ON errands (replica);
CREATE INDEX errands_by_session ON errands (workspace, session_id);
