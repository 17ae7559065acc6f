-- Half a year of orders, up to yesterday. The last sine stands in for noise.
SELECT day, round(200 + 0.3 * n + (ARRAY[12, 4, 0, 8, 35, 70, -45])[extract(isodow FROM day)]
                  + 6 * sin(n * n)) AS orders
FROM generate_series(1, 182) n, LATERAL (SELECT current_date - 183 + n AS day) d;
