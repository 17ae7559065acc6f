SET timezone = 'UTC';
SET datestyle = ISO;
\pset null -
\set SHOW_CONTEXT never

CREATE SCHEMA regress_jobs;
SET search_path = regress_jobs, public;
CREATE TABLE prices (symbol varchar(8), day date, close numeric);
CREATE FUNCTION add_prices(symbols text[], first int, last int) RETURNS void LANGUAGE sql AS $$
    INSERT INTO regress_jobs.prices SELECT symbol, date '2024-01-01' + i, 100 + i / 10.0 + sin(i * i)
    FROM unnest(symbols) symbol, generate_series(first, last) i
$$;
CREATE FUNCTION run(job text, force boolean = false)
RETURNS TABLE (status text, series bigint, failed bigint, rows bigint, error text) LANGUAGE sql AS $$
    SELECT status, series, failed_series, rows, error FROM transformer.run_job(job, force)
$$;
SELECT add_prices('{A,B,NULL}', 0, 59);

-- Defining a job creates an empty target with the source's types, and fixes what was inferred.
SELECT transformer.schedule('daily', NULL, 'prices', horizon => 3, id_cols => '{symbol}');
SELECT source, time_col, value_col, model, timezone, search_path FROM transformer.jobs WHERE name = 'daily';
SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
WHERE attrelid = 'daily_forecasts'::regclass AND attnum > 0 ORDER BY attnum;
SELECT count(*) FROM daily_forecasts;

-- A run stores what forecast() gives, once.
SELECT * FROM run('daily');
SELECT * FROM run('daily');
SELECT symbol, day, origin, step, (d.forecast, d.lower, d.upper) = (f.forecast, f.lower, f.upper) AS equal,
       model_digest ~ '^[0-9a-f]+$' AS digest
FROM daily_forecasts d JOIN forecast('prices', horizon => 3, id_cols => '{symbol}') f USING (step)
WHERE symbol IS NOT DISTINCT FROM series AND day = local_ts ORDER BY 1, 2;

-- Only a series with a new latest value is forecast again.
SELECT add_prices('{A}', 60, 60);
INSERT INTO prices VALUES ('B', '2024-03-01', NULL);
SELECT * FROM run('daily');
DELETE FROM prices WHERE close IS NULL;

-- With an index, in either order, the others are not even read.
CREATE INDEX by_day ON prices (symbol, day);
SET enable_seqscan = off;
SELECT add_prices('{B,NULL}', 60, 60), add_prices('{0,AA,Z}', 0, 60);
CREATE VIEW series_read AS
SELECT array_agg(DISTINCT series) FROM transformer.jobs j,
    forecast(transformer.changed_rows_query(j), id_cols => '{symbol}') WHERE name = 'daily';
TABLE series_read;
SELECT * FROM run('daily');
DROP INDEX by_day;
CREATE INDEX ON prices (symbol, day DESC);
SELECT add_prices('{A}', 61, 62);
TABLE series_read;
SELECT * FROM run('daily');
RESET enable_seqscan;

-- Scores: the stored forecasts whose times have since come.
SELECT series, s.n, abs(s.mae - p.mae) < 1e-9 AS mae, abs(s.naive_mae - p.naive_mae) < 1e-9 AS naive_mae,
       abs(s.coverage - p.coverage) < 1e-9 AS coverage, status
FROM transformer.job_scores('daily') s LEFT JOIN (
    SELECT f.symbol, avg(abs(a.close - forecast)) AS mae, avg(abs(a.close - o.close)) AS naive_mae,
           avg((a.close BETWEEN lower AND upper)::int) AS coverage
    FROM daily_forecasts f, prices a, prices o
    WHERE (a.symbol, a.day, o.symbol, o.day) IS NOT DISTINCT FROM (f.symbol, f.day, f.symbol, f.origin)
    GROUP BY 1) p ON symbol IS NOT DISTINCT FROM series;

-- A correction to old rows needs force, which replaces the newest forecasts and no others.
UPDATE prices SET close = close * 2 WHERE symbol = 'A';
SELECT * FROM run('daily');
SELECT * FROM run('daily', force => true);
SELECT origin, count(*), min(forecast) > 150 AS doubled FROM daily_forecasts WHERE symbol = 'A' GROUP BY 1 ORDER BY 1;

-- A bad series is counted. A failure is recorded and leaves nothing, and the next run goes on.
SELECT add_prices('{A,B}', 63, 63), add_prices('{new}', 0, 0);
ALTER TABLE daily_forecasts ADD CONSTRAINT not_b CHECK (symbol <> 'B') NOT VALID;
SELECT * FROM run('daily');
SELECT max(origin) FROM daily_forecasts;
ALTER TABLE daily_forecasts DROP CONSTRAINT not_b;
SELECT * FROM run('daily');
SELECT status, error, warning, duration > '0' AS timed FROM transformer.job_runs
WHERE job = 'daily' ORDER BY started_at DESC LIMIT 2;
DELETE FROM prices WHERE symbol = 'new';

-- Redefining keeps the target. `keep` removes old forecasts, but never a series' newest.
SELECT transformer.schedule('daily', NULL, 'prices', horizon => 3, id_cols => '{symbol}', keep => '1 day');
UPDATE daily_forecasts SET made_at = made_at - interval '2 days' WHERE origin <> '2024-03-03';
SELECT * FROM run('daily');
SELECT symbol, array_agg(DISTINCT origin) FROM daily_forecasts GROUP BY 1 ORDER BY 1;

-- The zone and the names are those of the definition, whatever changes later.
CREATE TABLE public.regress_orders AS
SELECT timestamptz '2024-01-01 00:00Z' + i * interval '5 hours' AS at, 1 + i % 3 AS items FROM generate_series(0, 200) i;
SET timezone = 'Asia/Tokyo';
SELECT transformer.schedule('it''s "odd"', NULL, 'SELECT * FROM regress_orders -- all', horizon => 2, target => '"Next days"',
                            frequency => '1 day', agg => 'sum', quantiles => '{0.25,0.5}');
CREATE TABLE regress_orders (at text);
SET timezone = 'UTC';
SET search_path = pg_catalog;
SELECT * FROM regress_jobs.run('it''s "odd"');
SELECT * FROM regress_jobs.run('it''s "odd"');
INSERT INTO public.regress_orders VALUES ('2024-02-11 17:00Z', 5);
SELECT * FROM regress_jobs.run('it''s "odd"');
INSERT INTO public.regress_orders VALUES ('2024-02-13 03:00Z', 4), ('2024-02-13 04:00Z', 5);
SELECT n, naive_mae FROM transformer.job_scores('it''s "odd"');
SHOW timezone;
SET search_path = regress_jobs, public;
SELECT at, origin, step, quantiles[2] = forecast AS median FROM "Next days" ORDER BY origin, step;

-- Integer times, and several ids of which one may be NULL.
CREATE TABLE counts ("Site" int NOT NULL, "time" text, at smallint, n float4, UNIQUE ("Site", "time", at));
INSERT INTO counts SELECT s, k, t, t % 4 FROM generate_series(1, 2) s, unnest('{x,y,NULL}'::text[]) k, generate_series(1, 20) t;
SET enable_seqscan = off;
SELECT transformer.schedule('counts', NULL, 'counts', 'at', 'n', 1, '{Site,time}', keep => '0');
SELECT * FROM run('counts');
INSERT INTO counts VALUES (1, 'y', 21, 1), (2, NULL, 21, 1), (2, 'x', 21, 'NaN');
SELECT * FROM run('counts');
SELECT "Site", "time", at, origin FROM counts_forecasts ORDER BY 1, 2;
RESET enable_seqscan;

-- A run reads a few rows of the target for each series, whatever the target's statistics say.
CREATE TABLE fleet (car int NOT NULL, at int, km float8);
CREATE INDEX ON fleet (car, at);
INSERT INTO fleet SELECT 0, at, at FROM generate_series(1, 20) at;
SELECT transformer.schedule('fleet', NULL, 'fleet', 'at', 'km', 20, '{car}', keep => '0');
ALTER TABLE fleet_forecasts SET (autovacuum_enabled = off);
SELECT * FROM run('fleet');
ANALYZE fleet_forecasts;
INSERT INTO fleet SELECT car, at, at FROM generate_series(1, 300) car, generate_series(1, 20) at;
ANALYZE fleet;
CREATE VIEW fleet_reads AS
SELECT sum(pg_stat_get_xact_tuples_returned(oid)) AS reads FROM pg_class WHERE relname LIKE 'fleet\_forecasts%';
CREATE FUNCTION run_reads_little() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    before numeric := (TABLE fleet_reads);
    plan jsonb;
BEGIN
    INSERT INTO fleet SELECT car, max(at) + 1, max(at) + 1 FROM fleet WHERE car % 100 = 0 GROUP BY car;
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || (SELECT transformer.changed_rows_query(job)
                                                  FROM transformer.jobs job WHERE name = 'fleet') INTO plan;
    RETURN (transformer.run_job('fleet')).series >= 4 AND (TABLE fleet_reads) - before < 5 * 300 * 20
        AND NOT plan @? '$.**."Rows Removed by Join Filter" ? (@ > 300)';
END $$;
SELECT run_reads_little() AS analysed_with_one_series;
SELECT run_reads_little() AS and_again;
-- As a VACUUM leaves it while the first run has not committed.
UPDATE pg_class SET reltuples = 0, relpages = pg_relation_size(oid) / 8192, relallvisible = 0
WHERE relname LIKE 'fleet\_forecasts%';
SELECT run_reads_little() AS counted_as_empty;
SELECT transformer.unschedule('fleet');

-- Times with jitter are scored at the step that they are nearest to.
CREATE TABLE pings AS
SELECT timestamp '2024-01-01' + i * interval '1 hour' + i % 3 * interval '2 seconds' AS at, i AS n FROM generate_series(1, 50) i;
SELECT transformer.schedule('pings', NULL, 'pings', horizon => 2);
SELECT * FROM run('pings');
INSERT INTO pings VALUES ('2024-01-03 02:59:57', 51), ('2024-01-03 04:00:03', 52);
SELECT n, naive_mae FROM transformer.job_scores('pings');

-- A job that cannot work is refused, and leaves nothing behind.
SELECT transformer.schedule('bad', NULL, 'nowhere');
SELECT transformer.schedule('bad', NULL, NULL);
SELECT transformer.schedule(NULL, NULL, 'prices');
SELECT transformer.schedule('bad', NULL, 'DELETE FROM prices RETURNING *');
SELECT transformer.schedule('bad', NULL, 'prices', value_col => 'clse');
SELECT transformer.schedule('bad', NULL, 'prices', model => 'none');
SELECT transformer.schedule('bad', NULL, 'prices');
SELECT transformer.schedule('bad', NULL, 'prices', horizon => 0);
SELECT transformer.schedule('bad', NULL, 'prices', keep => '-1 day');
SELECT transformer.schedule('bad', NULL, 'prices', timezone => 'Mars');
SELECT transformer.schedule('bad', NULL, 'prices', target => 'prices');
SELECT transformer.schedule('bad', NULL, 'prices', target => 'daily_forecasts');
SELECT transformer.schedule('bad', NULL, 'SELECT symbol AS origin, day, close FROM prices', id_cols => '{origin}');
\set VERBOSITY terse
SELECT transformer.schedule('bad', NULL, 'prices', target => 'counts');
SELECT transformer.schedule('bad', '* * * * *', 'prices', id_cols => '{symbol}');
SELECT transformer.run_job('bad');
SELECT to_regclass('bad_forecasts');

SELECT transformer.unschedule(name) FROM transformer.jobs;
SELECT (SELECT count(*) FROM transformer.job_history) AS runs, count(*) > 0 AS target_stays FROM daily_forecasts;
SET client_min_messages = warning;
DROP SCHEMA regress_jobs CASCADE;
DROP TABLE regress_orders;
