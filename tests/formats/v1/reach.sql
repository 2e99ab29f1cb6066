PRAGMA application_id = 1297306706;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE records (
    collection TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (collection, key)
);
INSERT INTO records VALUES ('reached', '"10171df3-7127-8df3-0015-497ed2d9d72d"', CAST('{"source":"10171df3-7127-8df3-0015-497ed2d9d72d","endpoints":["127.0.0.1:10111"]}' AS BLOB));
CREATE TABLE position (last_index INTEGER NOT NULL);
INSERT INTO position VALUES (0);
COMMIT;
