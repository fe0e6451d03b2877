-- What a session's requests to models have used, by the second of Unix time in which they ended.
-- A cost is in billionths of a US dollar, and unpriced counts the requests whose model had no price.
CREATE TABLE charges (
  workspace          TEXT NOT NULL,
  session_id         TEXT NOT NULL,
  at_second          BIGINT NOT NULL,
  input_tokens       BIGINT NOT NULL,
  output_tokens      BIGINT NOT NULL,
  cache_read_tokens  BIGINT NOT NULL,
  cache_write_tokens BIGINT NOT NULL,
  cost               BIGINT NOT NULL,
  requests           BIGINT NOT NULL,
  unpriced           BIGINT NOT NULL,
  PRIMARY KEY (workspace, session_id, at_second)
);
