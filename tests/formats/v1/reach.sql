PRAGMA application_id = 1297306706;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE records (
    collection TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (collection, key)
);
INSERT INTO records VALUES ('reached', '"c66a346d-618d-f3c7-2fb8-f158e1d62e88"', CAST('{"source":"c66a346d-618d-f3c7-2fb8-f158e1d62e88","endpoints":["127.0.0.1:10123"]}' AS BLOB));
CREATE TABLE position (last_index INTEGER NOT NULL);
INSERT INTO position VALUES (0);
COMMIT;
