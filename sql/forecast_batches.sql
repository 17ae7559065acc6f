SET max_parallel_workers_per_gather = 0;  -- EXPLAIN counts only the leader's batches
SET client_min_messages = error;
\i test/try_read_ahead.psql

-- Series 7 is too short for a forecast.
CREATE TABLE levels AS
SELECT id, t, 10 * id + sin(t * id) AS value
FROM generate_series(1, 7) id, generate_series(1, CASE id WHEN 7 THEN 1 ELSE 200 END) t;
ANALYZE levels;

EXPLAIN (COSTS OFF) SELECT id, forecast(t, value) FROM levels GROUP BY id;

\pset format unaligned
\pset tuples_only on

-- In one batch
SELECT batches, same, statement FROM unnest(ARRAY[
    $$SELECT id, forecast(t, value), forecast(t, value, 3), count(*) FROM levels GROUP BY id ORDER BY id$$,
    $$SELECT id % 9 + 1, (forecast(t, value, 2))[2] - avg(value) + (id % 9 + 1) FROM levels GROUP BY id % 9$$,
    $$SELECT CASE WHEN min(t) > 1 THEN 1 / (min(t) - 1) ELSE forecast(t, value) END FROM levels GROUP BY id$$,
    $$SELECT forecast(t, value, id, jsonb_build_object('context', 10 * id)) FROM levels GROUP BY id$$,
    $$SELECT forecast(t, value) FILTER (WHERE id > 2) FROM levels GROUP BY id ORDER BY 1$$,
    $$SELECT id, rank() OVER (ORDER BY forecast(t, value)) FROM levels GROUP BY id$$,
    $$SELECT sum(next) FROM (SELECT forecast(t, value) AS next FROM levels GROUP BY id) s$$,
    $$SELECT id FROM levels GROUP BY id HAVING forecast(t, value) > 25$$,
    $$SELECT forecast(t, value), 1 / (count(*) - 1) FROM levels GROUP BY id HAVING count(*) > 1$$,
    $$SELECT * FROM (SELECT id, forecast(t, value) FROM levels GROUP BY id) s RIGHT JOIN levels USING (id)$$,
    $$SELECT t, forecast(t, value) OVER (ORDER BY t ROWS 19 PRECEDING) FROM levels WHERE id = 1$$,
    $$SELECT forecast(t, value, 2) OVER w, lead(value) OVER w - forecast(t, value) OVER w, sum(t) OVER ()
      FROM levels WHERE id = 2 WINDOW w AS (ORDER BY t) ORDER BY 2, t$$,
    $$SELECT forecast(t, value) OVER (ORDER BY t) FROM levels WHERE id = 1 LIMIT 5 OFFSET 20$$
]) statement, pg_temp.try(statement) t;

-- 1,201 rows make two batches, and frames that stay the same reach from one into the other.
SELECT batches, same, statement FROM unnest(ARRAY[
    $$SELECT id, forecast(t, value) OVER (PARTITION BY id), forecast(t, value, 2) OVER (PARTITION BY id) FROM levels$$,
    $$SELECT forecast(t, value, 2) OVER (PARTITION BY id ORDER BY t / 7) FROM levels$$
]) statement, pg_temp.try(statement) t;

-- One at a time
SELECT batches, same, statement FROM unnest(ARRAY[
    $$SELECT forecast(t, value) FROM levels WHERE id = 1$$,
    $$SELECT forecast(t, value) FROM levels WHERE id = 1 GROUP BY ROLLUP (id)$$,
    $$SELECT forecast(t, value) + 0 * random() FROM levels GROUP BY id$$,
    $$SELECT n, (SELECT forecast(t, value) FROM levels WHERE id >= n GROUP BY id ORDER BY id LIMIT n / n)
      FROM generate_series(1, 2) n$$
]) statement, pg_temp.try(statement) t;

-- forecast_series, for each of the 7 series or for none
CREATE VIEW arrays AS SELECT id, array_agg(t) AS times, array_agg(value) AS vals FROM levels GROUP BY id;
SELECT calls = batched, same, statement FROM (VALUES
    (7, $$SELECT id, f.* FROM arrays, forecast_series(times, vals, 3, quantiles => '{0.3}') f$$),
    (7, $$SELECT count(*) FROM arrays, forecast_series(times[:id * 20], vals[:id * 20])$$),
    (7, $$SELECT id, ts FROM arrays JOIN forecast_series(times, vals) ON step = id WHERE forecast > 15$$),
    (2 * 7, $$SELECT (SELECT sum(forecast) FROM arrays, forecast_series(times, vals, n)) FROM generate_series(1, 2) n$$),
    (0, $$SELECT step FROM arrays, forecast_series(times, vals, id)$$),
    (0, $$SELECT f FROM arrays, forecast_series(times, vals) f$$),
    (0, $$SELECT step FROM (TABLE arrays ORDER BY id) s, forecast_series(times, vals[:200 + 0 / (id - 2)]) LIMIT 10$$)
) cases(batched, statement), pg_temp.try(statement);
DROP VIEW arrays;
SELECT batches, same FROM pg_temp.try($$SELECT i, f.* FROM generate_series(1, 1500) i,
    forecast_series(ARRAY[i, i + 1, i + 2, i + 3], ARRAY[i, 2, 3, nullif(i % 5, 0)]::float8[], 2) f$$);

-- A plan that is kept gives the same again.
PREPARE kept AS SELECT forecast(t, value) OVER (ORDER BY t) AS next FROM levels WHERE id = 3 OFFSET 199;
EXECUTE kept \gset first_
EXECUTE kept \gset second_
SELECT :first_next = :second_next, :first_next::float8 = forecast FROM forecast('SELECT t, value FROM levels WHERE id = 3', horizon => 1);

-- A group that a LIMIT or a rank leaves unread raises no error, and one that is wanted does.
INSERT INTO levels VALUES (7, 1, 0), (7, 2, 0), (7, 3, 0), (7, 4, 0);
SET enable_hashagg = off;
SELECT count(*) FROM (SELECT id, forecast(t, value) FROM levels GROUP BY id ORDER BY id LIMIT 6) s WHERE forecast > 0;
SELECT count(forecast)
FROM (SELECT row_number() OVER (ORDER BY id) AS n, forecast(t, value) FROM levels GROUP BY id) s WHERE n <= 3;
\set VERBOSITY sqlstate
SELECT id, forecast(t, value) FROM levels GROUP BY id;
DROP TABLE levels;
