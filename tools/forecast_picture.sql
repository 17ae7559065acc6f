-- Draws docs/forecast.svg, from made-up sales:
--   psql -XAtq -f tools/forecast_picture.sql -o docs/forecast.svg
DO 'BEGIN PERFORM setseed(0.25); END';
CREATE TEMP TABLE sales AS
SELECT shop, day::date,
       round(size * (1 + i / 900.0) * week[extract(isodow FROM day)]
             * (1 + 0.1 * sin(i / 40.0) + 0.2 * (random() + random() - 1))) AS sales
FROM (VALUES ('High street', 400, '{0.8,0.85,0.9,1,1.2,1.5,0.6}'::float8[]),
             ('Station', 250, '{1.1,1.15,1.15,1.2,1.1,0.6,0.45}')) shops (shop, size, week),
     generate_series(timestamp '2025-01-01', '2025-09-30', '1 day') WITH ORDINALITY days (day, i);
SELECT forecast_plot('sales', horizon => 28, id_cols => '{shop}', history => 84);
