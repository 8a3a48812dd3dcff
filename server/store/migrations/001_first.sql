-- Times are seconds since 1970. Outcomes and kinds have the numbers of proto/journal.proto. A BLOB
-- is a protobuf message in a zstd frame, unless it says otherwise.

-- Test ids, signatures and reasons for skipping, each once.
CREATE TABLE names (
  id INTEGER PRIMARY KEY,
  hash INTEGER NOT NULL UNIQUE,  -- StableHash of the whole text.
  text TEXT NOT NULL
) STRICT;

CREATE TABLE environments (
  id INTEGER PRIMARY KEY,
  hash INTEGER NOT NULL UNIQUE,
  environment BLOB NOT NULL
) STRICT;

CREATE TABLE variants (
  id INTEGER PRIMARY KEY,
  labels TEXT NOT NULL UNIQUE,  -- JSON
  torch_order TEXT NOT NULL,    -- These two sort as the versions do.
  rocm_order TEXT NOT NULL
) STRICT;

CREATE TABLE runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  key TEXT NOT NULL UNIQUE,
  priority INTEGER NOT NULL DEFAULT 0,
  cancelled INTEGER NOT NULL DEFAULT 0,
  created_at INTEGER NOT NULL
) STRICT;

-- One variant's part of a run.
CREATE TABLE cells (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  run INTEGER NOT NULL REFERENCES runs,
  variant INTEGER REFERENCES variants,  -- NULL until a runner begins what a matrix asked for.
  wanted TEXT,                          -- JSON
  expire_s REAL,
  most_runners INTEGER,
  state INTEGER NOT NULL,  -- State in proto/api.proto
  status INTEGER,
  reason TEXT NOT NULL DEFAULT '',
  stopped TEXT NOT NULL DEFAULT '',    -- Why a member stopped the pool, as -x does.
  cut_short TEXT NOT NULL DEFAULT '',  -- Why the server ended it.
  counts TEXT NOT NULL DEFAULT '{}',   -- JSON
  finished_at INTEGER,
  thinned INTEGER NOT NULL DEFAULT 0   -- Retention has taken its passes.
) STRICT;
CREATE INDEX cells_of_run ON cells (run, variant);
CREATE INDEX cells_by_end ON cells (thinned, finished_at);

-- The files of a shared cell, as the first member found them.
CREATE TABLE plans (
  cell INTEGER PRIMARY KEY REFERENCES cells,
  runner TEXT NOT NULL,
  files BLOB NOT NULL  -- FilesFound
) STRICT;

-- A cell's files and tests are numbered from 0, in the order that these rows first name them.
CREATE TABLE listings (
  id INTEGER PRIMARY KEY,
  cell INTEGER NOT NULL REFERENCES cells,
  file INTEGER,         -- The number of the file that has these tests. NULL for a list of files.
  lister INTEGER,       -- The seat of a member that listed all of the file for the pool.
  import_s REAL NOT NULL,
  names BLOB NOT NULL   -- Numbers
) STRICT;
CREATE INDEX listings_of_cell ON listings (cell);

-- One journal.
CREATE TABLE sessions (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT NOT NULL UNIQUE,  -- RunStarted.id
  cell INTEGER NOT NULL REFERENCES cells,
  seat INTEGER NOT NULL,      -- Its number in the cell, which is smaller to store than `id`.
  runner TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  environment INTEGER NOT NULL REFERENCES environments,
  events INTEGER NOT NULL DEFAULT 0,
  presence INTEGER NOT NULL DEFAULT 0,  -- 0 live, 1 lost, 2 its journal is whole.
  part INTEGER NOT NULL DEFAULT 0,      -- 0 alone, 1 in the pool, 2 has left it, 3 refused.
  status INTEGER,                       -- Its own verdict, or the reason for its refusal.
  reason TEXT NOT NULL DEFAULT '',
  job_url TEXT NOT NULL,
  imported INTEGER NOT NULL,
  work INTEGER,                         -- A hash of its command or pytest's arguments.
  started BLOB NOT NULL,                -- RunStarted, without the environment.
  UNIQUE (cell, seat)
) STRICT;

-- For each entry of a journal that may yet grow, the cell's number for it.
CREATE TABLE numberings (
  id INTEGER PRIMARY KEY,
  session INTEGER NOT NULL REFERENCES sessions,
  numbers BLOB NOT NULL  -- Numbers
) STRICT;
CREATE INDEX numberings_of_session ON numberings (session);

-- The final outcome of each test, with the facts of its last attempt. Nearly all of the database is
-- this table, so it has no index: a test's history is one look into each cell.
CREATE TABLE results (
  cell INTEGER NOT NULL REFERENCES cells,
  test INTEGER NOT NULL REFERENCES names,
  outcome INTEGER NOT NULL,
  seat INTEGER,      -- NULL if it was never attempted.
  worker INTEGER,
  ended_ms INTEGER,  -- Since its session started.
  duration INTEGER,  -- In tenths of a millisecond.
  note INTEGER REFERENCES names,
  PRIMARY KEY (cell, test)
) STRICT, WITHOUT ROWID;

-- Every attempt at each test whose row in `results` does not say all that there is to say.
CREATE TABLE attempts (
  id INTEGER PRIMARY KEY,
  cell INTEGER NOT NULL REFERENCES cells,
  test INTEGER NOT NULL REFERENCES names,
  outcome INTEGER NOT NULL,
  seat INTEGER NOT NULL,
  worker INTEGER NOT NULL,
  ended_ms INTEGER NOT NULL,
  duration INTEGER NOT NULL,
  note INTEGER REFERENCES names,
  rerun INTEGER NOT NULL DEFAULT 0,
  inferred INTEGER NOT NULL DEFAULT 0,  -- By the server, from the loss of runners.
  signature INTEGER REFERENCES names,   -- Of a failure that no incident explains.
  headline TEXT,
  attempt BLOB
) STRICT;
CREATE INDEX attempts_of_test ON attempts (cell, test);
CREATE INDEX attempts_by_signature ON attempts (signature, test, cell) WHERE signature IS NOT NULL;

CREATE TABLE incidents (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  cell INTEGER NOT NULL REFERENCES cells,
  seat INTEGER NOT NULL,
  worker INTEGER NOT NULL,
  kind INTEGER NOT NULL,
  test INTEGER REFERENCES names,
  signature INTEGER NOT NULL REFERENCES names,
  happened_at INTEGER NOT NULL,
  inferred INTEGER NOT NULL,
  lost_s REAL NOT NULL,
  summary BLOB NOT NULL,  -- Incident, without its snapshot, output and readings.
  incident BLOB NOT NULL
) STRICT;
CREATE INDEX incidents_of_cell ON incidents (cell);
CREATE INDEX incidents_by_signature ON incidents (signature, test, cell, kind);

-- Wherever a signature has been seen.
CREATE VIEW sightings AS
  SELECT signature, test, cell, seat, id AS incident, lost_s FROM incidents
  UNION ALL
  SELECT signature, test, cell, seat, NULL, duration / 1e4 FROM attempts WHERE signature IS NOT NULL;

-- The problems that people have marked.
CREATE TABLE problems (
  signature INTEGER PRIMARY KEY REFERENCES names,
  issue TEXT NOT NULL DEFAULT '',
  resolved_at INTEGER,
  fixed_in TEXT NOT NULL DEFAULT '',
  mended_order TEXT,     -- The rocm_order of `fixed_in`, or else of its newest occurrence by then.
  last_session INTEGER   -- The newest by then.
) STRICT;

CREATE TABLE notes (
  id INTEGER PRIMARY KEY,
  signature INTEGER NOT NULL REFERENCES names,
  text TEXT NOT NULL,
  written_at INTEGER NOT NULL
) STRICT;
CREATE INDEX notes_of_problem ON notes (signature);

CREATE TABLE unstable (
  id INTEGER PRIMARY KEY,
  labels TEXT NOT NULL UNIQUE,  -- JSON
  reason TEXT NOT NULL,
  marked_at INTEGER NOT NULL
) STRICT;

-- Durations, for all the variants that differ only in their versions.
CREATE TABLE histories (
  line TEXT NOT NULL,  -- JSON of the labels that they share.
  file INTEGER NOT NULL REFERENCES names,
  total_s REAL NOT NULL,
  tests BLOB NOT NULL,  -- FileHistory
  UNIQUE (line, file)
) STRICT;

CREATE TABLE runners (
  name TEXT PRIMARY KEY,
  drained TEXT,  -- The reason, which may be empty.
  runner BLOB NOT NULL,  -- Runner
  changed_at INTEGER NOT NULL
) STRICT;

CREATE TABLE tokens (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  role TEXT NOT NULL CHECK (role IN ('read', 'run', 'admin')),
  sha256 BLOB NOT NULL UNIQUE,  -- Plain bytes.
  created_at INTEGER NOT NULL,
  revoked_at INTEGER
) STRICT;
CREATE UNIQUE INDEX live_tokens ON tokens (name) WHERE revoked_at IS NULL;

CREATE TABLE quarantine (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,     -- QuarantineEntry.id
  fingerprint INTEGER NOT NULL,  -- Of what it covers.
  entry BLOB NOT NULL,           -- QuarantineEntry
  status BLOB NOT NULL,          -- QuarantineStatus, which sums up the next.
  evidence BLOB NOT NULL         -- QuarantineEvidence
) STRICT;
