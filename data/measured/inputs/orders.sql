-- Fill two tables in memory, index them and join them.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, region INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, amount REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
INSERT INTO customers SELECT i, printf('customer %x', i * 2654435761 % 4294967296), i * 7919 % 97 FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
INSERT INTO orders SELECT i, 1 + i * 2654435761 % 50000, i * 40503 % 1000 / 10.0 FROM n;
CREATE INDEX by_customer ON orders (customer);
CREATE INDEX by_name ON customers (name);
SELECT region, count(*), sum(amount) FROM orders JOIN customers ON customers.id = customer
GROUP BY region ORDER BY 3 DESC LIMIT 3;
