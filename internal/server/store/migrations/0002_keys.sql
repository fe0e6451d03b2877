CREATE TABLE workspaces (
  name       TEXT PRIMARY KEY,
  created_at BIGINT NOT NULL
);

-- hash is the key's SHA-256, in hexadecimal. A key is random, so it needs no salt.
CREATE TABLE api_keys (
  seq        INTEGER PRIMARY KEY AUTOINCREMENT,
  id         TEXT NOT NULL UNIQUE,
  workspace  TEXT NOT NULL,
  hash       TEXT NOT NULL UNIQUE,
  hint       TEXT NOT NULL,
  name       TEXT NOT NULL,
  role       TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  revoked_at BIGINT
);
CREATE INDEX api_keys_in_order ON api_keys (workspace, seq);
