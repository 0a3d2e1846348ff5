-- A moving average of each symbol's last three prices.
CREATE STREAM trades (time TIMESTAMP, sym TEXT, price DOUBLE PRECISION) WITH (retention = '7 days');
CREATE TABLE factors (sym TEXT, time TIMESTAMP, factor1 DOUBLE PRECISION);
CREATE ENGINE test ON trades INTO factors WITH (key = 'sym') AS SELECT time, mavg(price, 3) AS factor1;
