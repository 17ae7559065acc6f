-- The forms of forecast and their options. No test depends on the model's exact numbers.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
CREATE TEMP TABLE prices AS
SELECT symbol, d::date AS day, base + 5 * sin(extract(doy FROM d) / 3.0) + hashtext(symbol || d::date) / 2e9 AS close
FROM (VALUES ('A', 100), ('B', 20)) s(symbol, base),
     generate_series(timestamp '2024-01-01', '2024-06-27', '1 day') d
WHERE extract(isodow FROM d) < 6 AND d <> '2024-05-27';
CREATE TEMP VIEW a AS SELECT day, close FROM prices WHERE symbol = 'A';

SELECT series, step, ts, local_ts, status, quantiles, lower < forecast AND forecast < upper AS in_band
FROM forecast('prices', 'day', 'close', horizon => 3, id_cols => '{symbol}');
SELECT count(*), min(series) FROM forecast('a');
SELECT series, frequency, pattern, points, gaps, duplicates, status, rows_read, ignored, first_ts::date,
       last_ts::date, next_ts::date, seasons[1]
FROM forecast_inspect('prices', id_cols => '{symbol}');
SELECT frequency, duplicates, status FROM forecast_inspect('prices');

-- Every form gives the same bits.
WITH by_table AS (
    SELECT series AS symbol, array_agg(forecast ORDER BY step) AS medians, array_agg(upper ORDER BY step) AS uppers
    FROM forecast('prices', horizon => 5, id_cols => '{symbol}') GROUP BY 1
), by_arrays AS (
    SELECT symbol, array_agg(forecast ORDER BY step) AS medians, array_agg(upper ORDER BY step) AS uppers
    FROM (SELECT symbol, array_agg(day) d, array_agg(close) c FROM prices GROUP BY 1) s,
         forecast_series(d, c, horizon => 5) GROUP BY 1
), by_aggregate AS (
    SELECT symbol, forecast(day, close, 5) AS medians, forecast(day, close, 5, 'builtin') AS named,
           forecast(day, close, 5, jsonb '{"model": "builtin"}') AS options,
           forecast(day, close) = (forecast(day, close, 1))[1] AS next
    FROM prices GROUP BY 1
)
SELECT symbol, t.medians = s.medians AND t.uppers = s.uppers AS arrays, t.medians = g.medians AS aggregate,
       t.medians = named AS named, t.medians = options AS options, next
FROM by_table t JOIN by_arrays s USING (symbol) JOIN by_aggregate g USING (symbol) ORDER BY 1;

-- A window equals the table function as of each row. Frames that are too short give NULL.
SET client_min_messages = error;
SELECT count(*) AS windows, count(running) AS forecasts,
       bool_and(running IS NOT DISTINCT FROM (SELECT forecast FROM forecast('a', horizon => 1, as_of => day))) AS running,
       bool_and(moving IS NOT DISTINCT FROM (SELECT forecast(day, close) FROM (
           SELECT * FROM a WHERE a.day <= w.day ORDER BY day DESC LIMIT 20) frame)) AS moving
FROM (SELECT day, forecast(day, close) OVER (ORDER BY day) AS running,
             forecast(day, close) OVER (ORDER BY day ROWS 19 PRECEDING) AS moving FROM a) w
WHERE day < '2024-03-01';
RESET client_min_messages;
SELECT forecast(day, close), forecast(day, close, 2) FROM a WHERE false;

-- forecast_series keeps the type of the times, and takes parameters.
SELECT pg_typeof(ts), ts, forecast FROM forecast_series('{2024-01-31,2024-02-29,2024-03-31}'::date[], '{7,7,7}', 1);
SELECT pg_typeof(ts), ts FROM forecast_series('{40,10,30,20}'::int2[], '{4,1,3,2}', 2);
SELECT ts FROM forecast_series(ARRAY[1, 2, 3, 4, 5, 6], ARRAY[1, 2, 3, 4, 5, 6], 1, as_of => 4);
PREPARE arrays(date[], float8[], int) AS SELECT ts FROM forecast_series($1, $2, $3, as_of => $4);
EXECUTE arrays('{2024-01-01,2024-01-08,2024-01-15,2024-01-22}', '{1,2,3,4}', 1, '2024-01-20');
SELECT * FROM forecast_series(NULL::date[], NULL);
SELECT * FROM forecast_series(ARRAY[1, 2, 3], ARRAY[1, 2]);
SELECT * FROM forecast_series(ARRAY['a', 'b'], ARRAY[1, 2]);

-- Levels and quantiles.
SELECT bool_and(quantiles = ARRAY[upper, forecast, lower]) AS same FROM forecast('a', quantiles => '{0.9,0.5,0.1}');
SELECT bool_and(w.lower < n.lower AND n.upper < w.upper AND w.forecast = n.forecast) AS wider
FROM forecast('a', level => 0.95) w JOIN forecast('a', level => 0.5) n USING (step);
SELECT bool_and(quantiles = ARRAY(SELECT unnest(quantiles) ORDER BY 1)) AS never_cross
FROM forecast('a', horizon => 50, quantiles => ARRAY(SELECT i / 100.0 FROM generate_series(1, 99) i)::float8[]);

-- until, as_of, context and bounds.
SELECT count(*), max(ts) FROM forecast('a', until => '2024-07-14');
SELECT status FROM forecast('a', until => '2024-01-01');
SELECT status FROM forecast('a', until => '2124-01-01');
SELECT DISTINCT ts FROM (
    SELECT ts FROM forecast('a', horizon => 1, as_of => '2024-03-01') UNION ALL
    SELECT ts FROM forecast('a', horizon => 1, as_of => date '2024-03-03') UNION ALL
    SELECT ts FROM forecast('a', horizon => 1, as_of => timestamp '2024-03-01 12:00') UNION ALL
    SELECT ts FROM forecast('a', horizon => 1, as_of => timestamptz '2024-03-04 01:00+02')) f;
SELECT status FROM forecast('a', as_of => '2000-01-01');
SELECT points, first_ts::date FROM forecast_inspect('a', context => 10);
SELECT (SELECT array_agg(forecast) FROM forecast('a', context => 40)) =
       (SELECT forecast(day, close, 10) FROM (SELECT * FROM a ORDER BY day DESC LIMIT 40) latest) AS same;
SELECT min(lower), max(upper) FROM forecast('a', horizon => 30, min_value => 99.5, max_value => 100.5);

-- Arguments that make no sense.
\set VERBOSITY terse
SELECT * FROM forecast(NULL::text);
SELECT * FROM forecast('a', horizon => 0);
SELECT * FROM forecast('a', horizon => NULL);
SELECT * FROM forecast('a', horizon => 10001);
SELECT * FROM forecast('a', level => 80);
SELECT * FROM forecast('a', level => 'NaN');
SELECT * FROM forecast('a', level => 0.9999);
SELECT * FROM forecast('a', quantiles => '{0.0001}');
SELECT * FROM forecast('a', quantiles => '{0.5,NULL}');
SELECT * FROM forecast('a', quantiles => array_fill(0.5::float8, '{126}'));
SELECT * FROM forecast('a', frequency => '-1 day');
SELECT * FROM forecast('a', frequency => '1 month 1 day');
SELECT * FROM forecast('a', frequency => '1 hour');
SELECT * FROM forecast('a', frequency => '2147483647 days');
SELECT * FROM forecast('a', agg => 'median');
SELECT * FROM forecast('a', timezone => 'Mars/Olympus');
SELECT * FROM forecast('a', until => 'infinity');
SELECT * FROM forecast('a', as_of => 5);
SELECT * FROM forecast('a', context => 0);
SELECT * FROM forecast('a', min_value => 2, max_value => 1);
SELECT * FROM forecast('SELECT 1 AS t, 1.0 AS v', frequency => '1 day');
SELECT * FROM forecast('SELECT 1 AS t, 1.0 AS v', until => '2024-01-01');
SELECT forecast(day, close) FROM prices;
SELECT forecast(close, day) FROM a;
SELECT forecast(day, close, extract(day FROM day)::int) FROM a;
SELECT forecast(day, close, 1, jsonb '{"contxt": 5}') FROM a;
SELECT forecast(day, close, 1, jsonb '[1]') FROM a;
