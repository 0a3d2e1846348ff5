-- The form is that of queries.sql.
CREATE TABLE orders (id int PRIMARY KEY, buyer bigint, code text UNIQUE, token uuid, total int, note text) WITH (hash = 'id');
CREATE TABLE buyers (id bigint, city int) WITH (hash = 'city');
CREATE TABLE lines (ord int, n int) WITH (attach = 'orders', hash = 'ord');
INSERT INTO orders SELECT k, nullif(k % 500, 0), 'it''s ' || k, md5(k::text)::uuid, k % 2, 'note ' || k FROM generate_series(1, 1000) k;
INSERT INTO buyers SELECT k, k % 10 FROM generate_series(1, 500) k;
INSERT INTO lines SELECT k % 1000 + 1, 1 FROM generate_series(1, 3000) k;
CREATE INDEX by_buyer ON orders (buyer) INCLUDE (total);
CREATE INDEX by_token ON orders (token);
CREATE INDEX by_total ON orders (total);

-- By the table's key
SELECT note FROM orders WHERE id = 7; -- => note 7 -- plan: Runs whole; orders \(1 of 12\); !index
SELECT note FROM orders WHERE id = 7 AND buyer = 7; -- => note 7 -- plan: orders \(1 of 12\); !index
SELECT count(*) FROM buyers b LEFT JOIN orders o ON o.id = b.id AND o.id = 7; -- => 500
SELECT count(*) FROM buyers b LEFT JOIN orders o ON o.id = b.id WHERE o.id IS NULL; -- => 0
SELECT count(*) FROM buyers b FULL JOIN orders o ON o.id = b.id WHERE o.id IN (7, 700); -- => 2
SELECT count(*) FROM orders a, (SELECT id FROM orders) b WHERE a.id = 7; -- => 1000
SELECT count(*) FROM orders WHERE id = 7 OR total = 0; -- => 501
SELECT count(*) FROM orders WHERE NOT (id = 7); -- => 999

-- From an index alone
SELECT sum(total) FROM orders WHERE buyer = 7; -- => 2 -- plan: Runs whole; index \w+.by_buyer \(1 of 12\); !orders
SELECT count(*) FROM orders WHERE buyer IS NULL; -- => 2 -- plan: by_buyer \(1 of 12\)
SELECT count(*) FROM orders WHERE buyer = 1 OR buyer = 2; -- => 4 -- plan: by_buyer \([12] of 12\)

-- Through an index to the zones that hold the rows
SELECT id, note FROM orders WHERE code = 'it''s 7'; -- => 7|note 7 -- plan: Runs whole; orders_code_key \(zones \d+\): rows=1; orders \(1 of 12\)
SELECT id FROM orders WHERE token = 'c4ca4238a0b923820dcc509a6f75849b'; -- => 1 -- plan: by_token; orders \(1 of 12\)
SELECT note FROM orders WHERE buyer IN (7, 8) AND total = 1 ORDER BY id; -- => note 7; note 507 -- plan: rows=2; orders \([12] of 12\)
SELECT count(note) FROM orders WHERE code = 'none'; -- => 0 -- plan: orders \(0 of 12\)
SELECT count(note) FROM orders WHERE total = 1; -- => 500 -- plan: !index
SELECT a.note, b.note FROM orders a, orders b WHERE a.code = 'it''s 1' AND b.code = 'it''s 2'; -- => note 1|note 2
SELECT count(b.note) FROM orders a, orders b WHERE a.code = 'it''s 1'; -- => 1000
SELECT sum(n) FROM orders JOIN lines ON ord = id WHERE code = 'it''s 9'; -- => 3

-- A covering index is the table under another key.
SELECT sum(total) FROM buyers b JOIN orders o ON o.buyer = b.id; -- => 500 -- plan: shuffle to the zones; by_buyer; !broadcast
SELECT count(*) FROM (SELECT buyer, sum(total) FROM orders GROUP BY buyer) g; -- => 500 -- plan: by_buyer

-- An attached table joins in place.
SELECT sum(n * total) FROM orders JOIN lines ON ord = id; -- => 1500 -- plan: !shuffle; !broadcast; !Gathers

-- Writes find their rows by index, and keep the entries in step.
UPDATE orders SET total = 50 WHERE buyer = 7;
UPDATE orders SET buyer = 7 WHERE code = 'it''s 8';
DELETE FROM lines WHERE ord = 507;
DELETE FROM orders WHERE buyer = 7 AND code = 'it''s 507';
SELECT id, total FROM orders WHERE buyer = 7 ORDER BY 1; -- => 7|50; 8|0
SELECT sum(total) FROM orders WHERE buyer = 7; -- => 50
