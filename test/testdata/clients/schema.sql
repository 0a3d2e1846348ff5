-- What the clients look at.
CREATE SCHEMA sales;
CREATE TABLE customers (
    id serial PRIMARY KEY, name varchar(40) NOT NULL, country char(2) DEFAULT 'NO', email text UNIQUE,
    balance numeric(12,2) DEFAULT 0 CHECK (balance >= id), joined date, seen timestamptz, active boolean DEFAULT true
);
CREATE TABLE sales.orders (
    id bigint GENERATED ALWAYS AS IDENTITY, line smallint, customer integer NOT NULL REFERENCES customers ON DELETE CASCADE,
    weight double precision, ratio real, placed timestamp(3), took interval, opens time, tags text[], note jsonb, raw json, token uuid, photo bytea, amount numeric,
    PRIMARY KEY (id, line)
);
CREATE INDEX by_customer ON sales.orders (customer, placed) INCLUDE (weight);
CREATE TABLE "Mixed Case" ("Key" integer, "select" text);
CREATE UNIQUE INDEX mixed_key ON "Mixed Case" ("Key");
CREATE VIEW rich AS SELECT id, name FROM customers WHERE balance > 100;
CREATE SEQUENCE tickets START 100 INCREMENT 5;
COMMENT ON TABLE customers IS 'Who buys';
COMMENT ON COLUMN customers.email IS 'It''s unique';
COMMENT ON SCHEMA sales IS 'Money in';
CREATE ROLE readers;
CREATE USER ana PASSWORD 'secret' CONNECTION LIMIT 5 IN ROLE readers;
GRANT CREATE ON DATABASE hyades TO ana;
GRANT USAGE ON SCHEMA sales TO readers;
GRANT SELECT ON customers, sales.orders TO readers;
GRANT INSERT, UPDATE ON customers TO ana;
INSERT INTO customers (name, email, balance, joined, seen) VALUES
    ('Åse', 'a@example.com', 120.50, '2024-02-29', '2024-03-10 06:59+00'), ('Bo', NULL, 7, NULL, NULL);
INSERT INTO sales.orders (line, customer, weight, ratio, placed, took, opens, tags, note, raw, token, photo, amount) VALUES
    (1, 1, 1.5, 0.25, '2024-01-31 23:59:59.5', '1 day 02:03:04', '09:30', '{a,"b c",NULL}', '{"a": [1, 2]}', '[1]', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '\x00ff', 19.99);
