-- A store as format 1 wrote it. Never edit this: later versions must keep opening it.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    space TEXT NOT NULL,
    key TEXT NOT NULL,
    expires REAL,
    value BLOB NOT NULL,
    UNIQUE (space, key)
);
INSERT INTO "entries" VALUES(1,'prompts','greeting',NULL,X'FF7F00');
INSERT INTO "entries" VALUES(2,'calls','CA1',NULL,X'6669727374');
INSERT INTO "entries" VALUES(3,'calls','CA2',100000000000.0,X'7365636F6E64');
INSERT INTO "entries" VALUES(4,'calls','CA3',1000000000.0,X'65787069726564');
CREATE INDEX by_age ON entries (space, id);
CREATE INDEX by_expiry ON entries (expires) WHERE expires IS NOT NULL;
COMMIT;
