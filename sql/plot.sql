SET timezone = 'America/New_York';

CREATE TEMP TABLE readings AS
SELECT name, date '2024-01-01' + i AS day, 50 + 10 * sin(i) + i / 5.0 AS reading
FROM generate_series(0, 99) i, unnest(ARRAY['Zürich', '</text><script>&"' || chr(1), NULL]) name;
INSERT INTO readings VALUES ('alone', '2024-01-01', 1);

-- These read the picture's text and shapes without needing a server built with libxml.
CREATE FUNCTION pg_temp.labels(svg text, style text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT (regexp_matches(svg, '<text [^>]*' || style || '[^>]*>([^<]*)</text>', 'g'))[1]
$$;
CREATE FUNCTION pg_temp.path(svg text, class text) RETURNS text
RETURN substring(svg, '<g>.*<path class="' || class || '"[^>]* d="([^"]*)"');

-- One panel a series, with its name as text. A series without a forecast says why.
SELECT forecast_plot('readings', id_cols => '{name}') AS svg \gset
SELECT pg_temp.labels(:'svg', 'bold') AS titles;
SELECT :'svg' ~ '^<svg xmlns=.*</svg>$' AS whole, :'svg' ~ '<script|nan|inf' AS broken,
       :'svg' ~ 'too few points' AS says_why, :'svg' ~ '>80% band<' AS legend;

-- 30 values, and a median that runs from the last of them through 7 steps.
SELECT forecast_plot('SELECT day, reading FROM readings WHERE name IS NULL', horizon => 7, level => 0.9,
                     history => 30) AS svg \gset
SELECT regexp_count(pg_temp.path(:'svg', 'tf-ink-line'), '[ML]') AS history,
       regexp_count(pg_temp.path(:'svg', 'tf-accent-line'), '[ML]') AS median, :'svg' ~ '>90% band<' AS legend;
SELECT pg_temp.labels(:'svg', 'middle') AS dates;

-- Hours are those of the time zone, and the line breaks at a gap of two.
SELECT forecast_plot($$SELECT timestamptz '2024-06-01 00:00Z' + i * interval '1 hour', sin(i)
                       FROM generate_series(0, 29) i WHERE i NOT IN (10, 20, 21)$$, timezone => 'Asia/Tokyo') AS svg \gset
SELECT pg_temp.labels(:'svg', 'middle') AS hours;
SELECT regexp_count(pg_temp.path(:'svg', 'tf-ink-line'), 'M') AS pieces;

-- Any scale gives finite coordinates and labels that differ.
SELECT v, svg !~ 'nan|inf' AS finite,
       (SELECT count(*) > 1 AND count(*) = count(DISTINCT l) FROM pg_temp.labels(svg, '"end"') l) AS labelled
FROM unnest('{0, 7, 1e12 + sin(t), 1e-300 * sin(t), 1e306 * sin(t)}'::text[]) v,
     forecast_plot(format('SELECT t, %s AS v FROM generate_series(1, 50) t', v), 't', 'v') svg;

SELECT forecast_plot('SELECT * FROM readings WHERE false', id_cols => '{name}') ~ 'no rows' AS empty;
SELECT forecast_plot('SELECT id, t, 1 AS v FROM generate_series(1, 1001) id, generate_series(1, 3) t', 't', 'v', 1, '{id}');
SELECT forecast_plot('readings', history => 0);
