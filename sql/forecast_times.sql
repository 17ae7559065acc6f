-- Future times. Each series lists its true times from the calendar; the last `held` are withheld
-- and must come back as the forecast's. Rows marked absent are holidays and gaps in the history.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
CREATE TEMP TABLE zones(zone text);
INSERT INTO zones VALUES ('UTC'), ('America/New_York'), ('Europe/London'), ('Asia/Kolkata'), ('Australia/Sydney');
CREATE TEMP TABLE truth(name text, wall timestamp, absent boolean DEFAULT false, shift interval DEFAULT '0');
CREATE TEMP VIEW days AS
SELECT d, extract(isodow FROM d) AS weekday,
       d IN ('2023-11-23', '2023-12-25', '2024-01-01', '2024-01-15', '2024-02-19') AS holiday,
       abs(hashtext(d::date::text)) % 100 AS chance
FROM generate_series(timestamp '2023-01-02', '2024-04-12', '1 day') d;
CREATE TEMP VIEW months AS
SELECT m, (m + interval '1 month -1 day') AS last FROM generate_series(timestamp '2015-01-01', '2024-12-01', '1 month') m;

INSERT INTO truth(name, wall, absent)
          SELECT 'every day', d, chance < 5 AND d <> '2024-03-03' FROM days
UNION ALL SELECT 'sparse days', d, chance < 70 AND d <> '2024-03-03' FROM days
UNION ALL SELECT 'weekdays', d, holiday FROM days WHERE weekday <= 5
UNION ALL SELECT 'weekdays at 16:00', d + '16:00', holiday FROM days WHERE weekday <= 5
UNION ALL SELECT 'Monday to Saturday', d, holiday OR chance < 5 FROM days WHERE weekday <= 6
UNION ALL SELECT 'Sunday to Thursday', d, holiday FROM days WHERE weekday NOT IN (5, 6)
UNION ALL SELECT 'closed on Mondays', d, false FROM days WHERE weekday > 1
UNION ALL SELECT 'three days a week', d, holiday FROM days WHERE weekday IN (1, 3, 5)
UNION ALL SELECT 'Fridays', w, false FROM generate_series(timestamp '2022-01-07', '2024-04-12', '7 days') w
UNION ALL SELECT 'every four weeks', w, false FROM generate_series(timestamp '2015-01-05', '2024-04-12', '28 days') w
UNION ALL SELECT 'month starts', m, m = '2018-03-01' FROM months
UNION ALL SELECT 'month ends', last, m = '2018-03-01' FROM months
UNION ALL SELECT 'the 30th', timestamp '2015-01-30' + i * interval '1 month', false FROM generate_series(0, 119) i
UNION ALL SELECT 'twice a month', t, false FROM months, LATERAL (VALUES (m + '14 days'), (last)) v(t)
UNION ALL SELECT 'quarter ends', timestamp '2000-03-31' + i * interval '3 months', false FROM generate_series(0, 99) i
UNION ALL SELECT 'years', timestamp '1972-07-01' + i * interval '1 year', false FROM generate_series(0, 59) i
UNION ALL SELECT 'last weekdays', max(d), false FROM months, generate_series(m, last, '1 day') d
          WHERE extract(isodow FROM d) <= 5 GROUP BY m
UNION ALL SELECT 'first weekdays', min(d), false FROM months, generate_series(m, last, '1 day') d
          WHERE extract(isodow FROM d) <= 5 GROUP BY m
UNION ALL SELECT 'third Fridays', d, false FROM months, generate_series(m + '14 days', m + '20 days', '1 day') d
          WHERE extract(isodow FROM d) = 5
UNION ALL SELECT 'sessions with a half day', t, holiday OR (d = '2023-11-24' AND t >= d + '13:00')
          FROM days, generate_series(d + '09:30', d + '15:30', '30 minutes') t WHERE weekday <= 5 AND d > '2023-09-01'
UNION ALL SELECT 'a lunch break', t, holiday FROM days, generate_series(d + '09:00', d + '14:45', '15 minutes') t
          WHERE weekday <= 5 AND d > '2023-09-01' AND t::time NOT BETWEEN '11:30' AND '12:15'
UNION ALL SELECT 'uneven bars', d + t, holiday FROM days, unnest('{10:30,11:30,14:00,15:00}'::time[]) t WHERE weekday <= 5
UNION ALL SELECT 'short Saturdays', t, holiday FROM days, generate_series(d + '09:00', d + '18:00', '1 hour') t
          WHERE weekday <= 5 OR (weekday = 6 AND t::time < '13:00');
-- A holiday moves a weekly row; a stray row comes on a closed day; one is years early.
UPDATE truth SET shift = '-1 day' WHERE name = 'Fridays' AND wall IN ('2022-04-15', '2023-04-07');
INSERT INTO truth(name, wall) VALUES ('weekdays', '2024-02-10'), ('weekdays', '1970-01-01'), ('Fridays', '1970-01-01');

CREATE TEMP TABLE split AS
SELECT *, row_number() OVER (PARTITION BY name ORDER BY wall DESC)
          <= CASE WHEN count(*) OVER (PARTITION BY name) > 1000 THEN 400 ELSE 40 END AS held
FROM truth;
SELECT series, frequency, pattern, ignored, seasons[1]::numeric(5, 1) AS season
FROM forecast_inspect('SELECT name, wall + shift, 1 FROM split WHERE NOT held AND NOT absent', id_cols => '{name}');

-- The series whose forecast times differ from the withheld ones, when the times are `expression`.
CREATE FUNCTION pg_temp.wrong(expression text, zone text, filter text = 'true') RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format($q$
        SELECT DISTINCT name
        FROM (SELECT name, %1$s AS t, row_number() OVER (PARTITION BY name ORDER BY wall) AS step
              FROM split WHERE held AND %3$s) expected
        LEFT JOIN forecast($1, horizon => CASE WHEN $2 IS NULL THEN 40 ELSE 400 END, id_cols => '{name}',
                           timezone => $2) f ON f.series = name AND f.step = expected.step
        WHERE (expected.step <= 40 OR $2 IS NOT NULL) AND t IS DISTINCT FROM %2$s$q$,
        expression, CASE WHEN zone IS NULL THEN 'local_ts' ELSE 'ts' END, filter)
    USING format('SELECT name, %s, 1 FROM (SELECT name, wall + shift AS wall FROM split
                  WHERE NOT held AND NOT absent AND %s) s ORDER BY wall DESC', expression, filter), zone;
END $$;
SELECT pg_temp.wrong('wall', NULL) AS timestamps;
SELECT pg_temp.wrong('wall::date', NULL, $$wall::time = '00:00'$$) AS dates;
SELECT zone, pg_temp.wrong(format('wall AT TIME ZONE %L', zone), zone) AS instants FROM zones;
-- Read in another zone than the one they were recorded in.
SELECT home, zone, pg_temp.wrong(format('wall AT TIME ZONE %L', home), zone,
       $$name ~ 'weekdays$|at 16|Saturday|month (starts|ends)|sessions|lunch|uneven'$$) AS abroad
FROM zones, unnest('{America/New_York,UTC}'::text[]) home WHERE home <> zone;
SELECT pattern FROM forecast_inspect($$SELECT wall AT TIME ZONE 'America/New_York', 1 FROM split
                                       WHERE name ~ 'sessions' AND NOT absent$$);
-- So the numbers do not depend on the zone, which is GMT on a postgres_fdw shard.
SELECT count(DISTINCT medians) FROM (
    SELECT forecast(wall AT TIME ZONE 'Europe/London', abs(hashtext(wall::text)) % 50, 5, jsonb_build_object('timezone', zone))
    FROM split, zones WHERE name ~ 'sessions' AND NOT absent GROUP BY zone) s(medians);

-- Three Monday holidays in a window of twenty rows do not close Mondays.
SELECT ts::date FROM forecast($$SELECT d, 1 FROM days WHERE weekday <= 5 AND NOT holiday
                                AND d BETWEEN '2023-12-19' AND '2024-01-19'$$, horizon => 1);
-- A holiday does not shift the weekly pattern.
CREATE TEMP VIEW mondays_high AS
SELECT d::date, CASE weekday WHEN 1 THEN 100 ELSE 10 END + chance / 100.0 FROM days
WHERE weekday <= 5 AND NOT holiday AND d < '2024-02-24';
SELECT to_char(ts, 'Dy DD'), forecast > 50 AS high FROM forecast('mondays_high', horizon => 6);

-- Hours step in absolute time through a clock change, from the data's own phase.
SELECT zone, bool_and(ts = timestamptz '2024-03-10 04:30+00' + step * interval '1 hour' AND local_ts = ts AT TIME ZONE zone) AS absolute
FROM zones, forecast($$SELECT generate_series(timestamptz '2023-10-01 00:30+00', '2024-03-10 04:30+00', '1 hour'), 1$$,
                     horizon => 700, timezone => zone) GROUP BY 1 ORDER BY 1;
SET timezone = 'America/New_York';
SELECT ts, local_ts FROM forecast($$SELECT generate_series(timestamptz '2024-11-01', '2024-11-03 00:00', '1 hour'), 1$$, horizon => 3);
SELECT ts FROM forecast($$SELECT generate_series(timestamptz '2024-02-01 09:00', '2024-03-08 09:00', '1 day'), 1$$, horizon => 3);
SELECT local_ts FROM forecast($$SELECT generate_series(timestamp '2024-03-08', '2024-03-10 01:00', '1 hour'), 1$$, horizon => 2);
SET timezone = 'UTC';

-- Jitter is snapped, a drifting clock is followed, and a new spacing is taken up.
SELECT series, frequency, points, gaps, date_trunc('second', next_ts) AS next_ts FROM forecast_inspect($$
    SELECT name, timestamp '2024-01-01' + seconds * interval '1 second', 1
    FROM generate_series(0, 999) i, LATERAL (VALUES
        ('jitter', i * 60 + hashint4(i) % 4000 / 1000.0), ('late', i * 300 + abs(hashint4(i)) % 6),
        ('drift', i * 60.4 + hashint4(i) % 100 / 1000.0), ('faster', least(i, 900) * 1800 + i * 1800)) v(name, seconds)
    WHERE i <> 500$$, id_cols => '{name}');
-- Monthly readings that are taken up to three days early or late.
SELECT DISTINCT frequency, gaps, abs(extract(day FROM next_ts) - 15) <= 1 AS mid_month
FROM generate_series(8, 60) n, forecast_inspect(format($$
    SELECT (date '2019-01-15' + i * interval '1 month')::date + (3 * sin(i * i))::int, 1 FROM generate_series(1, %s) i$$, n));
-- What ran around the clock and now keeps office hours goes on keeping them.
SELECT pattern, next_ts FROM forecast_inspect($$
    SELECT t, 1 FROM generate_series(timestamp '2023-06-01', '2024-03-29 23:00', '1 hour') t
    WHERE t < '2024-02-01' OR (extract(hour FROM t) BETWEEN 9 AND 17 AND extract(isodow FROM t) < 6)$$);
-- Integer times have a step, and no timestamps.
SELECT frequency, pattern, gaps FROM forecast_inspect('SELECT i, 1.0 FROM generate_series(-95, 100, 5) i WHERE i <> 0');
SELECT step, ts, local_ts, status FROM forecast('SELECT i, 1.0 FROM generate_series(1, 9) i', horizon => 1);

SELECT count(*), status
FROM unnest('{YYYYQ,YYYYMM,IYYYIW,YYYYDDD,YYYYMMDD,YYYYMMDDHH24,YYYYMMDDHH24MI,YYYYMMDDHH24MISS}'::text[]) form,
    forecast_inspect(format('SELECT DISTINCT to_char(d, %L)::bigint AS t, 1.0 FROM days', form))
GROUP BY status;
SELECT DISTINCT status FROM (VALUES (20001, 10), (200000, 100), (202401, 1), (2000001, 1000)) v(first, step),
    forecast_inspect(format('SELECT %s + i * %s AS t, 1.0 FROM generate_series(0, 60) i', first, step));
-- A stated frequency holds, even if the rows are further apart.
SELECT ts FROM forecast($$SELECT generate_series(timestamp '2024-01-01', '2024-02-01', '2 hours'), 1$$, horizon => 1, frequency => '1 hour');

-- Times that give no forecast. The other series go on.
SELECT series, status FROM forecast($$
    SELECT name, t, 1 FROM generate_series(1, 50) i, LATERAL (SELECT timestamp '2024-01-01' + i * interval '1 hour') h(hour),
    LATERAL (VALUES
        ('fine', hour),
        ('irregular', hour + abs(hashint4(i)) % 36000 * interval '1 second'),
        ('irregular days', timestamp '2024-01-01' + CASE WHEN i < 10 THEN 2 ^ i / 2 END * interval '1 day'),
        ('duplicate', CASE i WHEN 8 THEN hour - interval '1 hour' ELSE hour END),
        ('nearly duplicate', CASE i WHEN 8 THEN hour - interval '3599 seconds' ELSE hour END),
        ('stray in the future', CASE i WHEN 8 THEN '2099-12-31' ELSE hour END),
        ('infinite', CASE i WHEN 8 THEN 'infinity' ELSE hour END),
        ('no times', NULL)) v(name, t)$$, horizon => 1, id_cols => '{name}');
SELECT status FROM forecast('SELECT i * 100000000000000000, 1.0 FROM generate_series(30, 35) i');

-- frequency and agg give what GROUP BY would, in the zone asked for.
CREATE TEMP TABLE ticks AS
SELECT timestamptz '2023-01-01 00:00+00' + (i * 1511 + abs(hashint4(i)) % 1500) * interval '1 second' AS ts,
       (abs(hashint4(-i)) % 1000)::float8 AS amount
FROM generate_series(1, 20000) i;
SELECT agg, unit, bool_and(
           (SELECT array_agg((ts, forecast)) FROM forecast('ticks', frequency => ('1 ' || unit)::interval, agg => agg, timezone => zone)) =
           (SELECT array_agg((ts, forecast)) FROM forecast(
                format('SELECT date_trunc(%L, ts, %L), %s FROM ticks GROUP BY 1', unit, zone, expression), timezone => zone))) AS same
FROM zones, (VALUES ('sum', 'day', 'sum(amount)'), ('avg', 'week', 'avg(amount)'), ('min', 'month', 'min(amount)'),
                    ('max', 'hour', 'max(amount)'), ('last', 'day', '(array_agg(amount ORDER BY ts DESC))[1]')) a(agg, unit, expression)
GROUP BY 1, 2 ORDER BY 1;
SELECT left(status, 15) FROM forecast('ticks', frequency => '1 day');
-- A day without orders sums to zero, but has no average. agg alone combines equal times.
SELECT agg, points, gaps FROM unnest('{sum,avg}'::text[]) agg,
    forecast_inspect($$SELECT date '2024-01-01' + i, 1 FROM generate_series(0, 99) i WHERE i % 10 <> 5$$, frequency => '1 day', agg => agg);
SELECT agg, forecast FROM unnest('{sum,avg,min,max,last}'::text[]) agg,
    forecast('SELECT i, v FROM generate_series(1, 9) i, unnest(ARRAY[1.0, 2, 6]) v', horizon => 1, agg => agg);
-- With a frequency, one row a day may come at any hour.
SELECT ts FROM forecast($$SELECT d + chance * interval '14 minutes', 1 FROM days$$, horizon => 1, frequency => '1 day');

-- Calendars of days, with daily, hourly and monthly rows; and of times.
CREATE TEMP VIEW open_days AS
SELECT d::date FROM generate_series(timestamp '2024-01-01', '2024-06-30', '1 day') d
WHERE (extract(isodow FROM d) <= 5 AND d NOT IN ('2024-02-19', '2024-02-26', '2024-03-29', '2024-05-31')) OR d = '2024-03-02';
SELECT step, to_char(ts, 'Dy DD'), forecast > 50 AS high FROM forecast('mondays_high', horizon => 7, calendar => 'open_days');
SELECT gaps FROM forecast_inspect('mondays_high', context => 10) UNION ALL
SELECT gaps FROM forecast_inspect('mondays_high', context => 10, calendar => 'open_days');
SELECT ts FROM forecast($$SELECT wall, 1 FROM split WHERE name ~ 'sessions'$$, horizon => 2, as_of => '2024-02-23 15:00', calendar => 'open_days');
SELECT ts::date FROM forecast($$SELECT last, 1 FROM months WHERE m < '2024-02-01'$$, horizon => 4, calendar => 'open_days');
SELECT ts FROM forecast($$SELECT wall, 1 FROM split WHERE name ~ 'sessions'$$, horizon => 3, as_of => '2024-02-23 15:00',
    calendar => $$VALUES (timestamp '2024-02-23 15:00'), ('2024-02-23 15:30'), ('2024-02-27 09:30'), ('2024-02-27 10:00')$$);
SELECT ts::date FROM forecast($$SELECT date '2020-01-01' + i * i, 1 FROM generate_series(1, 30) i$$, horizon => 2,
    calendar => $$SELECT date '2020-01-01' + i * i FROM generate_series(1, 40) i$$);
SELECT count(*), max(ts) FROM forecast('mondays_high', until => '2024-03-31', calendar => 'open_days');
SELECT status FROM forecast('mondays_high', horizon => 200, calendar => 'open_days');
\set SHOW_CONTEXT never
SELECT * FROM forecast('mondays_high', calendar => 'days');
SELECT * FROM forecast('mondays_high', calendar => 'SELECT current_date WHERE false');
SELECT * FROM forecast('mondays_high', calendar => 'SELECT 1');
