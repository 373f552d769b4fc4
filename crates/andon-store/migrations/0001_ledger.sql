-- The columns before `body` repeat what queries need. `body` is the whole ticket, as JSON.
CREATE TABLE tickets (
    id          TEXT PRIMARY KEY,
    repository  TEXT NOT NULL,
    state       TEXT NOT NULL,
    since       INTEGER NOT NULL,
    owner       TEXT NOT NULL,
    published   INTEGER NOT NULL,
    body        TEXT NOT NULL
) STRICT;
CREATE INDEX tickets_by_state ON tickets (repository, state, since);
CREATE INDEX tickets_by_time ON tickets (repository, since);
CREATE INDEX open_pull_requests ON tickets (owner) WHERE published;

CREATE TABLE events (
    number  INTEGER PRIMARY KEY,
    ticket  TEXT NOT NULL,
    run     INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    text    TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_ticket ON events (ticket);

CREATE TABLE sign_offs (
    ticket  TEXT NOT NULL,
    body    TEXT NOT NULL
) STRICT;
CREATE INDEX sign_offs_by_ticket ON sign_offs (ticket);

CREATE TABLE artifacts (
    id       TEXT PRIMARY KEY,
    content  BLOB NOT NULL
) STRICT;

-- `usage` is the reserve until the call is settled.
CREATE TABLE calls (
    number     INTEGER PRIMARY KEY,
    ticket     TEXT NOT NULL,
    run        INTEGER NOT NULL,
    day        TEXT NOT NULL,
    provider   TEXT NOT NULL,
    model      TEXT NOT NULL,
    in_flight  INTEGER NOT NULL,
    usage      TEXT NOT NULL
) STRICT;
CREATE INDEX calls_in_flight ON calls (ticket) WHERE in_flight;

-- Running sums of `calls`, reserves included, by day, ticket and run.
CREATE TABLE totals (
    account  TEXT PRIMARY KEY,
    usage    TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- What keeps jobs from running: the cord, a cancelled ticket, a paused provider.
CREATE TABLE holds (
    name    TEXT PRIMARY KEY,
    reason  TEXT NOT NULL,
    until   INTEGER
) STRICT, WITHOUT ROWID;
