CREATE TABLE scores (subject varchar(20), score integer);
INSERT INTO scores VALUES ('English', 84), ('English', 71), ('Math', 98), ('Math', 65), ('PE', 90);
