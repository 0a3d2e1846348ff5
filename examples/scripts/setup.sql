-- The tables that the scripts beside this file read, for a cluster of the nodes n1, n2 and n3.
CREATE TABLE states (id int PRIMARY KEY, name text, capital text);
INSERT INTO states VALUES (1, 'Ohio', 'Columbus'), (2, 'Texas', 'Austin'), (3, 'Utah', 'Salt Lake City');

CREATE TABLE employees (id int PRIMARY KEY, name text, gender text, dept text, state_id int, salary numeric(10, 2)) WITH (hash = 'id');
INSERT INTO employees
SELECT id, 'Employee ' || id || CASE WHEN id % 100 = 7 THEN ' Garcia' ELSE '' END, (ARRAY['F', 'M'])[1 + id % 2],
       (ARRAY['Finance', 'Production', 'Research', 'Sales', 'Sales'])[1 + id % 5], 1 + id % 4, 3000 + id * 7 % 1000 + 0.5
FROM generate_series(1, 500) id;

CREATE TABLE students (id int PRIMARY KEY, class int) WITH (zone = 'class', copies = 1);
ALTER TABLE students PLACE ZONE 1, 3, 5 ON 'n1';
ALTER TABLE students PLACE ZONE 2, 4 ON 'n2';
INSERT INTO students SELECT id, 1 + id % 5 FROM generate_series(1, 10) id;
CREATE TABLE students_everywhere (id int PRIMARY KEY, class int) WITH (zone = 'class', copies = 'all');
INSERT INTO students_everywhere TABLE students;
