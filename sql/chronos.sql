-- Small random checkpoints against the chronos-forecasting package: see tools/chronos_reference.py.
SET transformer.precision = exact;

\set fixture chronos_bolt
\i test/compare_chronos.psql
\set fixture chronos2
\i test/compare_chronos.psql
\set fixture chronos3
\i test/compare_chronos.psql
\set fixture chronos3_text
\i test/compare_chronos.psql

SELECT name, family FROM transformer.models WHERE name LIKE 'chronos%' ORDER BY name;

CREATE TEMP TABLE sales AS
SELECT shop, day, CASE WHEN day <= 20 + 9 * shop THEN 50 + 9 * sin(day * shop) END AS sold,
       cos(day + shop) AS price
FROM generate_series(1, 6) shop, generate_series(1, 50 + 9 * shop) day;

-- In fast precision, a series gets the same bits alone as among others, on any number of threads.
RESET transformer.precision;
CREATE FUNCTION pg_temp.forecasts(model text, horizon int, known text[], shops text, threads int)
RETURNS text BEGIN ATOMIC
    SELECT set_config('transformer.threads', threads::text, true);
    SELECT array_agg((forecast, lower, upper) ORDER BY step)::text
    FROM forecast('SELECT * FROM sales WHERE ' || shops, 'day', 'sold', horizon => horizon,
                  id_cols => '{shop}', model => model, known_cols => known)
    WHERE series = '3' AND status = 'ok';
END;
SELECT model, known,
       bool_and(pg_temp.forecasts(model, horizon, known, 'true', 2)
                = pg_temp.forecasts(model, horizon, known, 'shop = 3', 1)) AS same
FROM (VALUES ('chronos_bolt', NULL::text[]), ('chronos2', NULL), ('chronos2', '{price}'),
             ('chronos3', NULL), ('chronos3_text', '{price}')) AS _ (model, known),
     unnest('{3,30}'::int[]) AS horizon
GROUP BY model, known ORDER BY model, known;

-- Nor does it matter that threads share out one series' paths, each with its covariate.
INSERT INTO sales SELECT 3, day, NULL, cos(day) FROM generate_series(78, 1100) day;
SELECT pg_temp.forecasts('chronos2', 1000, '{price}', 'shop = 3', 2)
     = pg_temp.forecasts('chronos2', 1000, '{price}', 'shop = 3', 1) AS same;
DELETE FROM sales WHERE shop = 3 AND day >= 78;

-- The unit and the offset of a series or a covariate do not matter.
SET transformer.precision = exact;
SELECT model, max(abs((moved.forecast - 1e212) / 1e202 - plain.forecast)) < 0.01 AS same
FROM (VALUES ('chronos_bolt', NULL::text[]), ('chronos2', '{price}')) AS _ (model, known),
     forecast('SELECT * FROM sales WHERE shop = 2', 'day', 'sold', model => model,
              known_cols => known) AS plain
JOIN forecast('SELECT day, 1e212 + sold * 1e202 AS sold, price * 1e200 AS price
               FROM sales WHERE shop = 2', 'day', 'sold', model => model,
              known_cols => known) AS moved USING (step)
GROUP BY model ORDER BY model;

-- Bolt has only deciles, and reads no covariates.
SELECT * FROM forecast('sales', 'day', 'sold', id_cols => '{shop}', model => 'chronos_bolt',
                       level => 0.95);
SELECT * FROM forecast('sales', 'day', 'sold', id_cols => '{shop}', model => 'chronos_bolt',
                       known_cols => '{price}');

SELECT count(transformer.drop_model(name)) FROM transformer.models WHERE name LIKE 'chronos%';
