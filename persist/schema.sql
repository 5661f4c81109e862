-- Messages form a tree. A session points at its newest one, so a fork is one more row in sessions.
CREATE TABLE messages (
  id      INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused: a running session may hold a deleted one
  parent  INTEGER,
  restart INTEGER NOT NULL, -- 1 where the model's history begins afresh
  body    BLOB NOT NULL     -- JSON
);
CREATE INDEX messages_parent ON messages (parent);

CREATE TABLE sessions (
  id      TEXT PRIMARY KEY,
  name    TEXT NOT NULL,
  title   TEXT NOT NULL,
  cwd     TEXT NOT NULL,
  created INTEGER NOT NULL, -- Unix microseconds
  updated INTEGER NOT NULL,
  head    INTEGER
);
CREATE INDEX sessions_updated ON sessions (updated);
CREATE INDEX sessions_cwd ON sessions (cwd, updated);
CREATE INDEX sessions_name ON sessions (name);
CREATE INDEX sessions_head ON sessions (head);

-- Apart from sessions, whose rows are listed and are rewritten at every step.
CREATE TABLE states (
  session TEXT PRIMARY KEY,
  body    BLOB NOT NULL -- JSON
);

-- The files that each run changed, before and after.
CREATE TABLE changes (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  session TEXT NOT NULL,
  dir     TEXT NOT NULL,
  body    BLOB NOT NULL
);
CREATE INDEX changes_session ON changes (session);
CREATE INDEX changes_dir ON changes (dir);
