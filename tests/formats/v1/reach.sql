PRAGMA application_id = 1297306706;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE records (
    collection TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (collection, key)
);
INSERT INTO records VALUES ('reached', '"81cb3714-746e-66a0-28dc-8d63488a01cb"', CAST('{"source":"81cb3714-746e-66a0-28dc-8d63488a01cb","endpoints":["127.0.0.1:10196"]}' AS BLOB));
CREATE TABLE position (last_index INTEGER NOT NULL);
INSERT INTO position VALUES (0);
COMMIT;
