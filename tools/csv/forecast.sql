-- Prints what was read into history, and its forecast.

SET client_min_messages = error;
CREATE EXTENSION IF NOT EXISTS transformer SCHEMA public;

CREATE TABLE result AS
SELECT * FROM forecast('history', 'time', 'value', horizon => :horizon, id_cols => '{id}',
                       frequency => nullif(:'frequency', '')::interval, agg => nullif(:'agg', ''));

-- Days as dates, and values to about five digits.
SELECT CASE WHEN bool_and(time::time = '00:00') THEN 'date' ELSE 'timestamp' END AS time_type,
       CASE WHEN count(id) > 0 THEN 'series,' ELSE '' END AS series,
       greatest(0, 4 - floor(log(coalesce(min(nullif(size, 0)), 1)))) AS decimals
FROM (SELECT id, time, max(abs(value)) OVER (PARTITION BY id) AS size FROM history
      UNION ALL SELECT NULL, local_ts, NULL FROM result) shown \gset

SELECT format('Read %s values from %s to %s. The last is %s.', count(value), min(time):: :time_type,
              max(time):: :time_type, trim_scale((array_agg(value ORDER BY time DESC, id))[1]))
FROM history WHERE value IS NOT NULL \g (format=unaligned tuples_only)

DO $$
DECLARE
    failed result;
BEGIN
    SET LOCAL client_min_messages = notice;
    FOR failed IN SELECT * FROM result WHERE status <> 'ok' LOOP
        RAISE NOTICE 'No forecast%: %', coalesce(' for ' || failed.series, ''), failed.status;
    END LOOP;
    IF NOT EXISTS (SELECT FROM result WHERE status = 'ok') THEN
        RAISE 'nothing could be forecast' USING HINT = 'For repeated or irregular times pass --id, '
            'or --frequency and --agg, as in --frequency ''1 day'' --agg sum.';
    END IF;
END $$;

\pset footer off
\pset title 'The median forecast, and its 80% band'
\echo
SELECT :series local_ts:: :time_type AS time, round(forecast::numeric, :decimals) AS forecast,
       round(lower::numeric, :decimals) AS lower, round(upper::numeric, :decimals) AS upper
FROM result WHERE status = 'ok' ORDER BY series, step;
