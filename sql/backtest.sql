SET timezone = 'Europe/Paris';
SET datestyle = ISO;
\pset null -

-- Weekdays with a weekly cycle and a holiday; and every day, through a clock change.
CREATE TEMP TABLE sales AS
SELECT shop, day, 100 + i / 10.0 + 8 * sin(2 * pi() * i / 7) + 2 * sin(i * i + length(shop)) AS amount
FROM generate_series(0, 199) i, unnest('{office,mall}'::text[]) shop,
     LATERAL (SELECT date '2024-01-01' + i AS day) d
WHERE shop = 'mall' OR (extract(isodow FROM day) < 6 AND day <> '2024-07-04');
CREATE FUNCTION pg_temp.near(a float8, b float8) RETURNS boolean
RETURN abs(a - b) <= 1e-9 * abs(b);

CREATE TEMP TABLE points AS SELECT * FROM backtest_points('sales', horizon => 5, id_cols => '{shop}');
CREATE TEMP TABLE scores AS SELECT * FROM backtest('sales', horizon => 5, id_cols => '{shop}');

-- The last origin leaves one horizon of values. The holiday has nothing to score.
SELECT series, n, origins, season, status FROM scores;
SELECT series, min(local_origin), max(local_origin), max(local_ts), count(*) FROM points GROUP BY 1 ORDER BY 1;

-- Actuals and baselines are the table's own values.
SELECT count(*), bool_and(actual = now.amount) AS actual, bool_and(naive = origin.amount) AS naive,
       bool_and(seasonal_naive = (
           SELECT amount FROM sales WHERE shop = series AND day <= origin.day AND (now.day - day) % 7 = 0
           ORDER BY day DESC LIMIT 1)) AS seasonal_naive,
       bool_and(pg_temp.near(scale, (
           SELECT avg(abs(a.amount - b.amount)) FROM sales a JOIN sales b USING (shop)
           WHERE shop = series AND a.day <= origin.day AND b.day = a.day - 7))) AS scale
FROM points
JOIN sales now ON (now.shop, now.day) = (series, local_ts)
JOIN sales origin ON (origin.shop, origin.day) = (series, local_origin);

-- Every score follows from the points.
SELECT series, s.n = p.n AS n, pg_temp.near(s.mae, p.mae) AS mae, pg_temp.near(s.rmse, p.rmse) AS rmse,
       pg_temp.near(s.mase, p.mase) AS mase, pg_temp.near(s.wql, p.wql) AS wql,
       pg_temp.near(s.coverage, p.coverage) AS coverage, pg_temp.near(s.direction, p.direction) AS direction,
       pg_temp.near(naive_mae, naive) AS naive, pg_temp.near(seasonal_naive_mae, seasonal) AS seasonal,
       pg_temp.near(skill, 1 - p.mae / least(naive, seasonal)) AS skill
FROM scores s JOIN (
    SELECT series, count(*) AS n, avg(abs(actual - forecast)) AS mae,
           sqrt(avg((actual - forecast) ^ 2)) AS rmse, avg(abs(actual - forecast) / scale) AS mase,
           sum((SELECT 2 * avg(greatest(k / 10.0 * (actual - q), (k / 10.0 - 1) * (actual - q)))
                FROM unnest(quantiles) WITH ORDINALITY u (q, k))) / sum(abs(actual)) AS wql,
           avg((actual BETWEEN lower AND upper)::int) AS coverage,
           avg((sign(forecast - naive) = sign(actual - naive))::int) FILTER (WHERE actual <> naive) AS direction,
           avg(abs(actual - naive)) AS naive, avg(abs(actual - seasonal_naive)) AS seasonal
    FROM points GROUP BY 1) p USING (series)
ORDER BY 1;

-- With three origins, Student's t has a closed form.
WITH gains AS (
    SELECT avg(abs(actual - forecast) - abs(actual - naive)) AS gain
    FROM backtest_points($$SELECT day, amount FROM sales WHERE shop = 'mall'$$, origins => 3) GROUP BY origin),
statistic AS (SELECT abs(avg(gain)) / stddev(gain) * sqrt(3) AS t FROM gains)
SELECT pg_temp.near(p_value, 1 - t / sqrt(2 + t * t)) AS p_value
FROM statistic, backtest($$SELECT day, amount FROM sales WHERE shop = 'mall'$$, origins => 3, season => 1);

-- Origins that overlap are worth less: eight of them, a step apart, cannot be tested.
SELECT series, n, p_value FROM backtest('sales', horizon => 5, id_cols => '{shop}', origins => 8, stride => 1);

-- The baselines do not depend on the model's context.
SELECT series, s.seasonal_naive_mae = b.seasonal_naive_mae AS same
FROM scores s JOIN backtest('sales', horizon => 5, id_cols => '{shop}', context => 4) b USING (series);

-- Each point is the forecast as of its origin, whatever the options.
CREATE FUNCTION pg_temp.equals_as_of(source text, options text, OUT points bigint, OUT equal bigint)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'SELECT count(*), count(f) FROM backtest_points(%1$L, origins => 3, %2$s) p
        LEFT JOIN LATERAL (
            SELECT 1 FROM forecast(%1$L, as_of => p.origin, %2$s) f
            WHERE (f.series, f.step, f.ts, f.forecast, f.lower, f.upper)
                IS NOT DISTINCT FROM (p.series, p.step, p.ts, p.forecast, p.lower, p.upper)) f ON true',
        source, options) INTO points, equal;
END
$$;
CREATE TEMP TABLE orders AS
SELECT timestamptz '2024-02-20 00:00' + i * interval '97 minutes' AS at, 5 + i % 7 + i / 100 AS items
FROM generate_series(1, 700) i;
CREATE TEMP TABLE offers AS
SELECT date '2024-01-01' + i AS day, (sin(i * i) > 0.3)::int AS offer, 50 + 20 * (sin(i * i) > 0.3)::int + sin(i) AS sold
FROM generate_series(0, 150) i;
CREATE TEMP TABLE open_days AS SELECT DISTINCT day FROM sales WHERE shop = 'office';
SELECT options, r.* FROM (VALUES
    ('sales', $$horizon => 4, id_cols => '{shop}'$$),
    ('sales', $$horizon => 4, id_cols => '{shop}', level => 0.5, context => 30, max_value => 118$$),
    ('sales', $$horizon => 2, id_cols => '{shop}', frequency => '1 week', agg => 'avg'$$),
    ($$SELECT day, amount FROM sales WHERE shop = 'office'$$, $$horizon => 5, calendar => 'open_days'$$),
    ('orders', $$horizon => 4, frequency => '1 day', agg => 'sum'$$),
    ('orders', $$horizon => 4, frequency => '1 day', agg => 'max', timezone => 'Asia/Kolkata'$$),
    ('offers', $$horizon => 4, value_col => 'sold', known_cols => '{offer}'$$)
) cases (source, options), pg_temp.equals_as_of(source, options) r;

-- Nothing after an origin reaches its forecast, and as_of hides later rows from the backtest too.
SELECT count(*) AS points, count(*) FILTER (WHERE a.forecast = b.forecast AND a.scale = b.scale) AS equal
FROM points a JOIN backtest_points(
    $$SELECT shop, day, CASE WHEN day > '2024-06-01' THEN -1e6 ELSE amount END FROM sales$$,
    horizon => 5, id_cols => '{shop}') b USING (series, origin, step)
WHERE origin <= '2024-06-01';
SELECT * FROM backtest('sales', id_cols => '{shop}', as_of => '2024-05-01')
EXCEPT SELECT * FROM backtest($$SELECT * FROM sales WHERE day <= '2024-05-01'$$, id_cols => '{shop}');

-- Past covariates stop at each origin: their later values change only later forecasts.
\set fixture chronos2
\i test/load_fixture.psql
SELECT * FROM pg_temp.equals_as_of('offers', $$value_col => 'sold', past_cols => '{offer}', model => 'chronos2'$$);
SELECT local_origin, bool_and(a.forecast = b.forecast) AS equal
FROM backtest_points('offers', 'day', 'sold', 5, NULL, 'chronos2', 3, past_cols => '{offer}') a
JOIN backtest_points($$SELECT day, sold, CASE WHEN day > '2024-05-20' THEN 9 ELSE offer END AS offer FROM offers$$,
                     'day', 'sold', 5, NULL, 'chronos2', 3, past_cols => '{offer}') b USING (local_origin, step)
GROUP BY 1 ORDER BY 1;
SELECT transformer.drop_model('chronos2');

-- A change of unit changes only the scores that have one.
SELECT unit, abs(b.mae / unit / s.mae - 1) < 0.02 AS mae, abs(b.rmse / unit / s.rmse - 1) < 0.02 AS rmse,
       abs(b.mase / s.mase - 1) < 0.02 AS mase
FROM scores s, unnest('{1e-200,1e200}'::float8[]) unit,
     backtest(format($$SELECT day, amount * %s FROM sales WHERE shop = 'mall'$$, unit), horizon => 5) b
WHERE s.series = 'mall';

-- Odd series neither stop the others nor disappear.
CREATE TEMP TABLE odd AS
SELECT id, t, v::float8 FROM generate_series(1, 40) t, LATERAL (VALUES
    ('constant', 7), ('zero', 0), ('null', NULL), ('twice', 1), ('twice', 2),
    ('short', CASE WHEN t < 3 THEN t END), ('infinite', CASE t WHEN 40 THEN 'inf'::float8 ELSE 1 END)) s (id, v);
SELECT * FROM backtest('odd', 't', 'v', 3, '{id}', origins => 1000);
SELECT series, step, ts, int_origin, int_ts, actual, status = 'ok' AS ok
FROM backtest_points('odd', 't', 'v', 2, '{id}', origins => 1);
SELECT * FROM backtest('SELECT t, v FROM odd WHERE false', 't', 'v', id_cols => '{}');

-- A loop that sleeps between readings drifts, but the baselines still count readings.
SELECT count(*), bool_and(actual = naive + step AND seasonal_naive = actual - 4) AS aligned
FROM backtest_points($$SELECT timestamp '2024-01-01' + sum(60.3 + abs(sin(i * i))) OVER (ORDER BY i) * interval '1 second', i
                       FROM generate_series(1, 900) i$$, horizon => 3, stride => 35, season => 4);

-- With integer times the season comes from the values.
SELECT season, seasonal_naive_mae FROM backtest('SELECT t, (t % 12) ^ 2 AS v FROM generate_series(1, 400) t', 't', 'v');

-- Anomalies: each of the last values once, also after a gap, at its own time.
UPDATE sales SET amount = amount + 60 WHERE shop = 'office' AND day = '2024-07-05';
CREATE TEMP TABLE checked AS SELECT * FROM forecast_anomalies('sales', id_cols => '{shop}', last => 30);
SELECT series, count(*), count(DISTINCT ts) AS times, bool_and(actual = amount) AS actual,
       bool_and(is_anomaly = (actual NOT BETWEEN lower AND upper)) AS flagged,
       count(*) FILTER (WHERE is_anomaly) <= 5 AS few
FROM checked JOIN sales ON (shop, day) = (series, local_ts) GROUP BY 1 ORDER BY 1;
SELECT c.local_ts, is_anomaly, step, (c.forecast, c.lower, c.upper) = (f.forecast, f.lower, f.upper) AS equal
FROM checked c JOIN forecast('sales', id_cols => '{shop}', as_of => '2024-07-03', level => 0.98) f USING (series, ts)
WHERE series = 'office' AND c.local_ts = '2024-07-05';
SELECT local_ts, status FROM forecast_anomalies($$
    SELECT timestamp '2024-01-01' + i * interval '1 hour' + i % 3 * interval '1 second', sin(i)
    FROM generate_series(1, 50) i$$, last => 3);
SELECT series, count(*), count(*) FILTER (WHERE is_anomaly) AS anomalies, count(is_anomaly) AS judged
FROM forecast_anomalies('odd', 't', 'v', '{id}', last => 10) GROUP BY 1 ORDER BY 1;

-- The first Saturday of a weekday series had no forecast.
SELECT local_ts, is_anomaly IS NULL AS unjudged, status FROM forecast_anomalies($$
    SELECT day, amount FROM sales WHERE day <= '2024-06-17' AND (shop = 'office' OR day = '2024-06-15')$$, last => 3);

-- A day without orders sums to zero, and is judged like any other.
SELECT local_ts, actual, is_anomaly FROM forecast_anomalies(
    $$SELECT at, items FROM orders WHERE at::date <> '2024-04-04'$$, frequency => '1 day', agg => 'sum',
    as_of => '2024-04-05 23:59', last => 2) WHERE actual = 0;

-- Empty buckets are origins and count in the horizon, just as if their zeros were rows.
CREATE TEMP TABLE rare_sales AS
SELECT date '2024-01-01' + i AS day, CASE WHEN i % 11 IN (0, 3) OR i % 13 = 0 THEN 1 + i % 4 ELSE 0 END AS sold
FROM generate_series(0, 209) i;
CREATE TEMP VIEW rare_orders AS SELECT * FROM rare_sales WHERE sold > 0;
SELECT count(*) AS points, min(local_origin), max(local_origin), count(*) FILTER (WHERE a.naive = 0) > 0 AS from_zeros,
       count(*) FILTER (WHERE (a.*) IS NOT DISTINCT FROM (b.*)) AS equal
FROM backtest_points('rare_orders', horizon => 5, origins => 12, frequency => '1 day', agg => 'sum') a
FULL JOIN backtest_points('rare_sales', horizon => 5, origins => 12, frequency => '1 day', agg => 'sum') b
USING (local_origin, step);
SELECT count(*) AS points, count(*) FILTER (WHERE (a.*) IS NOT DISTINCT FROM (b.*)) AS equal
FROM forecast_anomalies('rare_orders', last => 30, frequency => '1 day', agg => 'sum') a
FULL JOIN forecast_anomalies('rare_sales', last => 30) b USING (local_ts);

SELECT * FROM backtest('sales', origins => 0);
SELECT * FROM backtest('sales', origins => 100001);
SELECT * FROM backtest('sales', stride => -1);
SELECT * FROM backtest('sales', season => 0);
SELECT * FROM forecast_anomalies('sales', last => 0);
SELECT * FROM forecast_anomalies('sales', level => 0.9999);
SELECT origins FROM backtest('sales', id_cols => '{shop}', origins => 100000, stride => 2147483647, season => 1000000);
