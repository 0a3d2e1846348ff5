-- One of everything that a cluster stores.
CREATE SCHEMA shop;
CREATE TABLE shop.customers (id serial PRIMARY KEY, name text NOT NULL UNIQUE, boss int REFERENCES shop.customers, gone text, CHECK (name <> ''));
INSERT INTO shop.customers (name) SELECT 'c' || i FROM generate_series(1, 50) i;
UPDATE shop.customers SET boss = 50 WHERE id < 5;
ALTER TABLE shop.customers DROP COLUMN gone;
CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer int REFERENCES shop.customers, total numeric) WITH (hash = 'id');
CREATE INDEX by_customer ON orders (customer) INCLUDE (total);
INSERT INTO orders (customer, total) SELECT 1 + i % 50, i * 0.125 FROM generate_series(1, 6000) i;
CREATE TABLE lines (order_id bigint, n int) WITH (attach = 'orders', hash = 'order_id');
INSERT INTO lines SELECT id, 1 FROM orders WHERE id <= 100;
DELETE FROM orders WHERE id > 5990;
CREATE TABLE students (class int, name text) WITH (zone = 'class');
INSERT INTO students VALUES (1, 'a'), (7, 'b'), (7, 'b');
CREATE TABLE kinds (a bool, b smallint, c real, d float8, e numeric(30, 4), f varchar(5), g char(3), h bytea, i date, j time, k timestamp,
    l timestamptz, m interval, n uuid, o json, p jsonb, q int[], r text[], s numeric[]);
INSERT INTO kinds VALUES (true, -32768, 'NaN', '-Infinity', 12345678901234567890123456.7891, 'naïve', 'x', '\x00ff', 'infinity', '24:00', '0001-01-01 BC',
    '2026-03-29 01:30+05', '1 year -2 days 00:00:00.000001', 'ffffffff-0000-4000-8000-000000000001', '{"b" : 1,  "b": 2}', '{"b": 1, "a": [1.50]}', '{1,NULL}', '{"",NULL}', '{1.5,2.25}');
INSERT INTO kinds DEFAULT VALUES;
CREATE TABLE nothing (x int);
CREATE VIEW spent AS SELECT c.name, sum(o.total) AS total FROM shop.customers c JOIN orders o ON o.customer = c.id GROUP BY 1;
CREATE SEQUENCE tickets START 7 INCREMENT 5;
CREATE EXTRACT top AS SELECT name, total FROM spent ORDER BY total DESC LIMIT 3;
