PRAGMA application_id = 1297306706;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE records (
    collection TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (collection, key)
);
INSERT INTO records VALUES ('checks', 'vault-ttl', CAST('{"definition":{"id":"vault-ttl","name":"Service ''vault'' check","type":"ttl","service_id":"vault","ttl":3600000000000,"max_output":4096},"serial":1563850241175685317,"file":"","size":121}' AS BLOB));
INSERT INTO records VALUES ('results', 'vault-ttl', CAST('{"status":"passing","output":"unsealed"}' AS BLOB));
INSERT INTO records VALUES ('services', 'retired', CAST('{"offer":{"id":"retired","name":"retired","weights":{"Passing":1,"Warning":1}},"serial":3797562482794977079,"file":"","size":69}' AS BLOB));
INSERT INTO records VALUES ('services', 'vault', CAST('{"offer":{"id":"vault","name":"vault","tags":["active"],"port":8200,"meta":{"v":"2"},"weights":{"Passing":1,"Warning":1}},"serial":2311207171987892956,"file":"","size":112}' AS BLOB));
CREATE TABLE position (last_index INTEGER NOT NULL);
INSERT INTO position VALUES (5);
COMMIT;
