-- What can be read, how columns are named, and whose rights apply.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET lc_monetary = 'C';
CREATE SCHEMA "My Shop";
CREATE DOMAIN "My Shop".day AS date;
CREATE DOMAIN "My Shop".price AS numeric(8, 2);
CREATE TABLE "My Shop"."Daily ""Sales""" (gone int, "Store" text, "Day" "My Shop".day, "Net sales" "My Shop".price)
    PARTITION BY RANGE ("Day");
ALTER TABLE "My Shop"."Daily ""Sales""" DROP COLUMN gone;
CREATE TABLE "My Shop".january PARTITION OF "My Shop"."Daily ""Sales""" FOR VALUES FROM (MINVALUE) TO ('2024-02-01');
CREATE TABLE "My Shop".later PARTITION OF "My Shop"."Daily ""Sales""" DEFAULT;
INSERT INTO "My Shop"."Daily ""Sales"""
SELECT store, date '2024-01-01' + i, value
FROM generate_series(0, 59) i, (VALUES ('north', 1.25), ('south', 2.5), (NULL, 4)) s(store, value);
CREATE TEMP VIEW "Plain View" AS SELECT "Day", "Net sales" FROM "My Shop"."Daily ""Sales""" WHERE "Store" = 'north';

SELECT series, ts::date, forecast FROM forecast('"My Shop"."Daily ""Sales"""', 'Day', '"Net sales"', 1, '{store}');
SELECT source, ts::date, forecast
FROM unnest(ARRAY['"Plain View"', 'Plain View', 'TABLE "Plain View";', '(SELECT * FROM "Plain View") ; -- done',
                  'WITH v AS (TABLE "Plain View") SELECT * FROM v -- done']) source,
     forecast(source, horizon => 1);
SELECT forecast("Day", "Net sales") FROM "Plain View";
SELECT pg_typeof(ts), ts FROM (SELECT array_agg("Day") d, array_agg("Net sales") v FROM "Plain View") a, forecast_series(d, v, 1);

-- Every number type reads as its cast to float8 does.
SELECT type, forecast FROM unnest('{int2,int4,int8,float4,float8,numeric,money}'::text[]) type,
     forecast(format('SELECT i, 12.25::%s FROM generate_series(1, 9) i', type), 'i', horizon => 1);
SELECT forecast(i::int2, 12.25::money) FROM generate_series(1, 9) i;
SELECT count(*) AS numerics, bool_and(same) AS same FROM (
    SELECT forecast(i, n) = n::float8 AS same
    FROM (SELECT k, (hashint4(k)::text || left(abs(hashint4(-k))::text, k % 11) || 'e' || hashint4(k + 1) % 40)::numeric AS n
          FROM generate_series(1, 2000) k) numbers, generate_series(1, 4) i
    GROUP BY k, n) s;

-- Ids of any type. Equal ids are one series however they are spelled.
SELECT id, (SELECT array_agg(series) FROM forecast(
    format('SELECT i, 1.5 AS v, %s AS id FROM generate_series(1, 10) i', id), 'i', 'v', 1, '{id}'))
FROM unnest(ARRAY['i > 5', $$date '2024-01-01'$$, $$'a'::char(3)$$, $$'{"a": 1}'::json$$, 'point(1, 2)', 'ARRAY[1, 2]',
                  $$'00000000-0000-0000-0000-000000000001'::uuid$$, 'NULL::int', 'ROW(1, NULL::text)']) id;
SELECT count(*), min(points) FROM forecast_inspect('SELECT i, 1.5 AS v, round(1, i % 3) AS id FROM generate_series(1, 10) i', 'i', 'v', 1, '{id}');
SELECT series FROM forecast($$SELECT i, 1.5 AS v, a, b FROM generate_series(1, 9) i,
    (VALUES ('x,"y', 10), ('x,"y', 9), (NULL, 1), ('null', NULL)) s(a, b)$$, 'i', 'v', 1, '{a,b}');
CREATE TEMP TABLE long_ids AS
SELECT i, 1.5 AS v, (SELECT string_agg(md5(j::text), '') FROM generate_series(1, 500) j) AS id FROM generate_series(1, 9) i;
SELECT length(series), status FROM forecast('long_ids', horizon => 1, id_cols => '{id}');
SELECT status FROM forecast('SELECT i, v FROM long_ids WHERE false');
SELECT count(*) FROM forecast('SELECT * FROM long_ids WHERE false', id_cols => '{id}');

-- Columns that cannot be found or inferred.
CREATE TEMP TABLE bars(symbol text, day date, loaded timestamptz, open float8, close float8, volume bigint);
SELECT * FROM forecast('bars', 'day', 'clse');
SELECT * FROM forecast('bars', 'day');
SELECT * FROM forecast('bars', value_col => 'close');
SELECT * FROM forecast('bars', 'symbol', 'close');
SELECT * FROM forecast('bars', 'day', 'close', id_cols => '{ticker}');
SELECT * FROM forecast('SELECT symbol, day FROM bars');
SELECT * FROM forecast('SELECT day, open AS v, close AS v FROM bars', 'day', 'v');
SELECT * FROM forecast('bras');

-- A source cannot write or run a second statement, and leaves the transaction writable.
CREATE TABLE "My Shop".log(n int);
CREATE FUNCTION "My Shop".writes() RETURNS float8 LANGUAGE sql AS 'INSERT INTO "My Shop".log VALUES (1) RETURNING 1.0::float8';
\set VERBOSITY sqlstate
SELECT * FROM forecast('TABLE bars; DROP TABLE "My Shop".log');
SELECT * FROM forecast('SELECT 1, 1.0) s; DROP TABLE "My Shop".log; SELECT (1');
SELECT * FROM forecast('INSERT INTO "My Shop".log VALUES (1) RETURNING n, 1.0');
SELECT * FROM forecast('WITH w AS (INSERT INTO "My Shop".log VALUES (1) RETURNING n) SELECT n, 1.0 FROM w');
SELECT * FROM forecast('SELECT 1 AS t, 1.0 AS v INTO copied');
SELECT * FROM forecast('SELECT n, 1.0 FROM "My Shop".log FOR UPDATE');
SELECT * FROM forecast('SELECT 1, "My Shop".writes()');
SELECT * FROM forecast('Plain View', calendar => 'SELECT current_date + "My Shop".writes()::int');
SELECT * FROM forecast('');
\set VERBOSITY default
INSERT INTO "My Shop".log SELECT step FROM forecast('Plain View', horizon => 2);
TABLE "My Shop".log;

-- Column grants and row-level security hold.
CREATE ROLE regress_forecast_reader;
CREATE TABLE "My Shop".guarded AS SELECT owner, i AS t, 1.5 AS open, 2.5 AS secret
FROM generate_series(1, 9) i, unnest('{regress_forecast_reader,another}'::text[]) owner;
ALTER TABLE "My Shop".guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON "My Shop".guarded USING (owner = current_user);
GRANT USAGE ON SCHEMA "My Shop" TO regress_forecast_reader;
GRANT SELECT (owner, t, open) ON "My Shop".guarded TO regress_forecast_reader;
\set SHOW_CONTEXT never
SET ROLE regress_forecast_reader;
SELECT series, forecast FROM forecast('"My Shop".guarded', 't', 'open', 1, '{owner}');
SELECT forecast(t, open) FROM "My Shop".guarded;
SELECT * FROM forecast('"My Shop".guarded', 't', 'secret');
SELECT * FROM forecast_inspect('"My Shop".january');
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA "My Shop" CASCADE;
DROP ROLE regress_forecast_reader;
