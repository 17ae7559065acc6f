-- Values that follow the calendar or the wall clock. Each truth is a formula, and the noise is up to 1 either way.
SET timezone = 'America/New_York';
\pset format unaligned
\pset tuples_only on

CREATE TEMP TABLE days AS
SELECT day::date, 100 + 10 * sin(extract(isodow FROM day)) + noise AS usual, noise,
       extract(day FROM day) AS date, extract(month FROM day) AS month, extract(isodow FROM day) AS weekday,
       (date_trunc('month', day) + interval '1 month')::date - day::date - 1 AS days_left
FROM generate_series(timestamp '2019-01-01', '2024-12-31', '1 day') day,
     LATERAL (SELECT hashint4(day::date - date '2000-01-01') / 2.15e9) n(noise);

-- The worst miss in a year of forecasts, and the share of values within the 80% band
CREATE FUNCTION pg_temp.judge(truth text, since date, filter text = 'true', OUT worst float8, OUT covered float8)
LANGUAGE sql AS $$
    SELECT max(abs(forecast - actual)), avg((actual BETWEEN lower AND upper)::int)
    FROM backtest_points(format('SELECT day, %s FROM days WHERE day >= %L AND %s', truth, since, filter),
                         horizon => 20, origins => CASE filter WHEN 'true' THEN 18 ELSE 13 END)
$$;

SELECT name, worst < 3, covered BETWEEN 0.7 AND 0.92
FROM (VALUES
    ('the first', 'usual + 400 * (date = 1)::int', '2023-09-01', 'true'),
    ('and a smaller fifteenth', 'usual + 400 * (date = 1)::int + 20 * (date = 15)::int', '2023-01-01', 'true'),
    ('the last two days', 'usual - 30 * (days_left < 2)::int', '2023-01-01', 'true'),
    ('in proportion', 'usual * (1 + 0.5 * (days_left = 0)::int)', '2023-01-01', 'true'),
    ('the last weekday', 'usual + 50 * (days_left = 0 OR weekday = 5 AND days_left < 3)::int', '2022-01-01', 'weekday < 6'),
    ('the 25th or the Friday before',
     'usual + 50 * (date = 25 AND weekday < 6 OR date IN (23, 24) AND weekday = 5)::int', '2022-01-01', 'true'),
    ('the third Friday', 'usual + 50 * (weekday = 5 AND date BETWEEN 15 AND 21)::int', '2022-01-01', 'weekday < 6'),
    ('the end of a quarter', 'usual + 200 * (days_left = 0 AND month % 3 = 0)::int', '2023-01-01', 'true'),
    ('with gaps', 'usual + 400 * (date = 1)::int', '2022-01-01', 'hashint4(day - date ''1999-01-01'') % 10 <> 0'),
    ('far from zero', '1e12 + usual + 400 * (date = 1)::int', '2023-01-01', 'true'),
    ('shut at Christmas and on 4 July', 'usual * ((month, date) NOT IN ((12, 25), (12, 26), (7, 4)))::int', '2021-01-01', 'true'),
    ('Easter Monday', $$usual - 40 * (day = ANY ('{2019-04-22,2020-04-13,2021-04-05,2022-04-18,2023-04-10,2024-04-01}'))::int$$,
     '2019-01-01', 'true'),
    ('the day after Thanksgiving', 'usual + 80 * (month = 11 AND weekday = 5 AND date BETWEEN 23 AND 29)::int', '2019-01-01', 'true'),
    ('every other Friday, not by the calendar', $$usual + 50 * ((day - date '2019-01-04') % 14 = 0)::int$$, '2019-01-01', 'true')
) cases(name, truth, since, filter), pg_temp.judge(truth, since::date, filter);

-- A payday of uncertain size has a band to match, and the other days keep theirs.
SELECT extract(day FROM ts) = 1 AS payday, bool_and(upper - lower > 60), bool_and(upper - lower < 4)
FROM forecast($$SELECT day, usual + (400 + 100 * noise) * (date = 1)::int FROM days$$, horizon => 20)
GROUP BY 1 ORDER BY 1;

-- It is found beside a covariate, in days that are summed from hours, and by a fine-tuned model.
CREATE TEMP VIEW sales AS
SELECT day, usual + 400 * (date = 1)::int + 30 * (hashint4(date::int * month::int) % 5 = 0)::int AS amount,
       hashint4(date::int * month::int) % 5 = 0 AS promotion
FROM days WHERE day >= '2023-01-01';
SELECT max(abs(forecast - amount)) < 5
FROM forecast('sales', horizon => 20, as_of => '2024-05-20', known_cols => '{promotion}') JOIN sales ON day = ts::date;

CREATE TEMP VIEW paid AS SELECT day, usual + 400 * (date = 1)::int AS amount FROM days WHERE day >= '2023-01-01';
SELECT max(abs(forecast - amount)) < 3
FROM forecast($$SELECT day::timestamptz + hours * interval '1 hour', amount / 2 FROM paid, unnest('{1,22}'::int[]) hours$$,
              horizon => 20, as_of => '2024-05-21', frequency => '1 day', agg => 'sum') JOIN paid ON day = ts::date;

SET client_min_messages = warning;
SELECT valid_mae < 1, base_mae < 1 FROM transformer.train('paydays', 'paid', 'day', 'amount', 20, config => '{"max_steps": 3}');
SELECT transformer.drop_model('paydays');

-- A month's total follows its working days, 20 to 23, each of which is worth about 100.
SELECT max(abs(forecast - actual)) < 25
FROM backtest_points($$SELECT day, 100 + noise FROM days WHERE weekday < 6$$, horizon => 12, origins => 1,
                     frequency => '1 month', agg => 'sum');

-- The clocks went back on 5 November 2023 and 3 November 2024, and forward on 10 March 2024.
CREATE TEMP TABLE hours AS
SELECT t, hashint8(extract(epoch FROM t)::bigint) / 2.15e9 AS noise,
       50 + 40 * sin(extract(epoch FROM t::time) * pi() / 43200) AS by_wall,
       50 + 40 * sin(extract(epoch FROM t) * pi() / 43200) AS by_sun,
       extract(epoch FROM t) / 36 AS line
FROM generate_series(timestamptz '2023-10-01', '2024-11-20', '30 minutes') t;

-- An hour's slip would miss by 10 in a wave, and by 100 in the line.
SELECT truth, minutes, count(*), max(abs(forecast - actual)) < 4
FROM unnest('{by_wall,by_sun,line}'::text[]) truth, unnest('{30,60}'::int[]) minutes,
     unnest('{2023-11-09,2024-03-11,2024-03-12,2024-03-20,2024-11-04,2024-11-04 00:00,2024-11-04 01:00,2024-11-05}'::timestamptz[]) ending,
     backtest_points(format('SELECT t, %s + noise FROM hours WHERE extract(minute FROM t)::int %% %s = 0', truth, minutes),
                     horizon => 24 * 60 / minutes, origins => 1, as_of => ending)
WHERE (origin, ts) <> ('2024-11-03 01:00-04', '2024-11-03 01:00-05')  -- that wall time is history, so it borrows the next
GROUP BY 1, 2 ORDER BY 1, 2;
