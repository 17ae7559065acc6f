-- Awkward values, and properties that hold for any series.
SET timezone = 'UTC';
SET datestyle = 'ISO';
CREATE TEMP TABLE wave AS
SELECT date '2023-01-01' + i AS day, 20 + 5 * sin(i * 2 * pi() / 7) + hashint4(i) / 4e9 AS v, i
FROM generate_series(1, 300) i;
CREATE FUNCTION pg_temp.bands(value text, filter text = 'true') RETURNS float8[] LANGUAGE sql AS $$
    SELECT array_agg(q ORDER BY step, n)
    FROM forecast(format('SELECT day, %s FROM wave WHERE %s', value, filter), horizon => 14),
         unnest(ARRAY[lower, forecast, upper]) WITH ORDINALITY u(q, n)
$$;

-- Absent rows, NULL and NaN are all missing values; trailing NULLs are the future.
SELECT pg_temp.bands('v', 'i % 11 <> 0') = pg_temp.bands('CASE WHEN i % 11 <> 0 THEN v END') AS nulls,
       pg_temp.bands('v', 'i % 11 <> 0') = pg_temp.bands($$CASE WHEN i % 11 <> 0 THEN v ELSE 'NaN' END$$) AS nans,
       pg_temp.bands('v', 'i < 280') = pg_temp.bands('CASE WHEN i < 280 THEN v END') AS trailing;
SELECT frequency = '1 day' AS daily, points, gaps FROM forecast_inspect('SELECT day, CASE WHEN i % 2 = 0 THEN v END FROM wave');

SELECT DISTINCT c, lower = c AND forecast = c AND upper = c AS constant
FROM unnest('{0,-3.7,1e300,1e-300}'::float8[]) c, forecast(format('SELECT day, %s::float8 FROM wave', c)) ORDER BY 1;

-- At any scale and on either side of zero, the wave is continued to within its noise.
SELECT scale, shift, max(abs((forecast - shift) / scale - 20 - 5 * sin((300 + step) * 2 * pi() / 7))) < 0.75 AS follows
FROM (VALUES (1::float8, 0::float8), (10, 1e12), (1e-12, 0), (1e200, 0), (-1, 0), (1, -20)) v(scale, shift),
     forecast(format('SELECT day, v * %s::float8 + %s::float8 FROM wave', scale, shift), horizon => 14)
GROUP BY 1, 2 ORDER BY 1, 2;

-- A slip in the very last value may move the forecast, but by no more than the wave's own height.
SELECT slip, max(abs(forecast - 20 - 5 * sin((300 + step) * 2 * pi() / 7))) < 5 AS follows
FROM unnest('{1e3,1e9,-1e9}'::float8[]) slip,
     forecast(format('SELECT day, CASE WHEN i = 300 THEN %s::float8 ELSE v END FROM wave', slip), horizon => 14)
GROUP BY 1 ORDER BY 1;

-- A stockout that was recorded as zeros is over, and the wave goes on. Heeding it would miss by up to 20.
SELECT days_since, avg(abs(forecast - 20 - 5 * sin((300 + step) * 2 * pi() / 7))) < 2 AS follows
FROM unnest('{2,5,10}'::int[]) days_since,
     forecast(format('SELECT day, v * (i + %s NOT BETWEEN 294 AND 300)::int FROM wave', days_since), horizon => 14)
GROUP BY 1 ORDER BY 1;

-- A promotion that doubles sales does so on every day of the wave, and one that adds 20 adds 20.
SELECT sales, max(abs(forecast - actual)) < 2 AS follows
FROM unnest('{v * (1 + offer::int),v + 20 * offer::int,-v * (1 + offer::int)}'::text[]) sales,
     backtest_points(format('SELECT day, %s AS sales, offer FROM wave, LATERAL (SELECT hashint4(-i) %% 4 = 0) o(offer)', sales),
                     horizon => 14, origins => 3, known_cols => '{offer}')
GROUP BY 1 ORDER BY length(sales);

-- No negative forecast from a history without negative values, unless that is lifted.
SELECT bound, min(lower) < 0 AS negative
FROM unnest('{NULL,-infinity}'::float8[]) bound,
     forecast('SELECT day, 299.5 - i + v - 14 FROM wave', horizon => 100, min_value => bound) GROUP BY 1 ORDER BY 1;

SELECT min(upper - lower) FILTER (WHERE step > 900) > 0.8 * min(upper - lower) FILTER (WHERE step < 10) AS keeps_width
FROM forecast('SELECT day, v FROM wave', horizon => 1000);

CREATE TEMP VIEW troubled AS
SELECT name, day, value FROM wave, LATERAL (VALUES
    ('all NULL', NULL), ('fine', v), ('infinite', CASE i WHEN 290 THEN '-infinity' ELSE v END),
    ('one point', CASE i WHEN 1 THEN v END)) s(name, value);
SELECT series, step, forecast IS NULL AS empty, status FROM forecast('troubled', horizon => 1, id_cols => '{name}');
SELECT name, forecast(day, value) IS NULL AS empty FROM troubled GROUP BY 1 ORDER BY 1;

-- Sixty series of random spacing, length, gaps and shape. Some outgrow what is kept of a series.
CREATE TEMP TABLE many AS
SELECT id, timestamptz '2024-06-01' - i * (ARRAY['1 minute', '1 hour', '1 day', '7 days', '1 month']::interval[])[id % 5 + 1] AS ts,
       id + sin(i * (id % 7)) * 3 + hashint4(id * 100000 + i) / 1e9::float8 AS v
FROM generate_series(1, 60) id,
     generate_series(0, CASE WHEN id % 30 = 0 THEN 40000 ELSE 30 + abs(hashint4(id)) % 900 END) i
WHERE abs(hashint4(id * 100000 - i)) % 10 > 0;
CREATE FUNCTION pg_temp.digest(source text, as_of text = NULL, agg text = NULL) RETURNS text LANGUAGE sql AS $$
    SELECT count(*) FILTER (WHERE status = 'ok') || ' ' || md5(string_agg(f::text, '' ORDER BY series, step))
    FROM forecast(source, 'ts', 'v', 4, '{id}', as_of => as_of, agg => agg,
                  frequency => CASE WHEN agg IS NOT NULL THEN interval '2 hours' END) f
    WHERE series::int <= 60 AND (agg IS NULL OR series::int % 5 < 2)
$$;
SET client_min_messages = error;
SELECT pg_temp.digest('many') AS plain, pg_temp.digest('many', agg => 'sum') AS summed \gset
SELECT split_part(:'plain', ' ', 1) AS ok_rows;
SELECT pg_temp.digest('SELECT * FROM many ORDER BY v::text') = :'plain' AS shuffled,
       pg_temp.digest('SELECT * FROM many ORDER BY ts') = :'plain' AS by_time,
       pg_temp.digest('SELECT * FROM many ORDER BY hashfloat8(v)', agg => 'sum') = :'summed' AS sums_shuffled,
       pg_temp.digest('TABLE many UNION ALL SELECT id + 60, ts, v * 1e9 FROM many') = :'plain' AS among_others,
       pg_temp.digest($$TABLE many UNION ALL SELECT id, ts + '3 years 7 seconds', -1e9 FROM many WHERE ts > '2024-01-01'$$,
                      as_of => '2024-06-01') = :'plain' AS later_rows;
SET transformer.threads = 1;
SET transformer.work_mem = '2MB';
SELECT pg_temp.digest('SELECT * FROM many ORDER BY hashfloat8(v)') = :'plain' AS spilled,
       pg_temp.digest('SELECT * FROM many ORDER BY hashfloat8(v)', agg => 'sum') = :'summed' AS sums_spilled;
RESET transformer.threads;
RESET transformer.work_mem;
SELECT bool_and(medians = (SELECT forecast(ts, v, 4 ORDER BY hashfloat8(v)) FROM many WHERE id = series::int)) AS aggregate
FROM (SELECT series, array_agg(forecast ORDER BY step) AS medians FROM forecast('many', 'ts', 'v', 4, '{id}') GROUP BY 1) f;
-- A change of unit scales the forecast: exactly for a power of two.
SELECT bool_and(b.forecast = a.forecast * 1024 AND b.upper = a.upper * 1024) AS exactly,
       max(abs(c.forecast / 3.7 - a.forecast) / (a.upper - a.lower)) < 0.02 AS nearly
FROM forecast('many', 'ts', 'v', 4, '{id}') a
JOIN forecast('SELECT id, ts, v * 1024 FROM many', horizon => 4, id_cols => '{id}') b USING (series, step)
JOIN forecast('SELECT id, ts, v * 3.7 FROM many', horizon => 4, id_cols => '{id}') c USING (series, step);
RESET client_min_messages;

-- Known covariates: the future is in rows without a value, or after as_of.
CREATE TEMP TABLE sales AS
SELECT day, i, promo, promo::int AS number, CASE WHEN promo THEN 'sale' ELSE 'none' END AS kind,
       v + 30 * promo::int AS actual, CASE WHEN i <= 290 THEN v + 30 * promo::int END AS sold
FROM (SELECT *, abs(hashint4(-i)) % 4 = 0 OR i = 293 AS promo FROM wave) w;
SELECT covariate, max(abs(forecast - actual)) < 5 AS used
FROM unnest('{kind,number,promo}'::text[]) covariate,
     forecast('sales', 'day', 'sold', known_cols => ARRAY[covariate]) JOIN sales ON day = ts GROUP BY 1 ORDER BY 1;
SELECT (SELECT array_agg(f) FROM forecast('sales', 'day', 'sold', known_cols => '{kind}') f) =
       (SELECT array_agg(f) FROM forecast('SELECT * FROM sales ORDER BY kind DESC', 'day', 'actual', known_cols => '{kind}',
                                          as_of => date '2023-01-01' + 290) f) AS as_of,
       (SELECT array_agg(f) FROM forecast('sales', 'day', 'sold', known_cols => '{kind,number}') f) =
       (SELECT array_agg(f) FROM forecast('TABLE sales UNION ALL TABLE sales', 'day', 'sold', known_cols => '{kind,number}',
                                          agg => 'avg', frequency => '1 day') f) AS bucketed;
SELECT status FROM forecast('sales', 'day', 'sold', 11, known_cols => '{promo}');
SELECT status FROM forecast('TABLE sales UNION ALL SELECT * FROM sales WHERE i = 295', 'day', 'sold', known_cols => '{promo}');
SELECT status FROM forecast($$SELECT day, sold, 'infinity'::float8 AS price FROM sales$$, known_cols => '{price}');
SELECT * FROM forecast('sales', 'day', 'sold', known_cols => '{sold}');
SELECT * FROM forecast('sales', 'day', 'sold', past_cols => '{promo}');

-- Past covariates count up to the last value, and no further.
\set fixture chronos2
\set ECHO none
\i test/load_fixture.psql
\set ECHO all
CREATE FUNCTION pg_temp.with_past(covariate text, filter text = 'true') RETURNS float8[] LANGUAGE sql AS $$
    SELECT array_agg(forecast ORDER BY step)
    FROM forecast(format('SELECT day, sold, %s AS seen FROM sales WHERE %s', covariate, filter),
                  model => 'chronos2', past_cols => '{seen}')
$$;
SELECT pg_temp.with_past('number') <> pg_temp.with_past('i') AS used,
       pg_temp.with_past('kind') = pg_temp.with_past('promo') AS booleans_are_categories,
       pg_temp.with_past('kind') = pg_temp.with_past('upper(kind)') AS categories_by_order,
       pg_temp.with_past('kind') = pg_temp.with_past($$CASE WHEN i > 290 THEN 'later' ELSE kind END$$) AS future_unseen,
       pg_temp.with_past('kind') = pg_temp.with_past('kind', 'i <= 290') AS future_not_needed;
SELECT transformer.drop_model('chronos2');
