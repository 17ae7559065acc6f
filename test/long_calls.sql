-- Calls that run for long even on a tiny model, for t/cancel.pl and bench/cancel.py.
-- They use the models "classic", "translator" and "writer".

CREATE TABLE points AS
SELECT id, n, sin(n) + random() AS value FROM generate_series(1, 400) id, generate_series(1, 500) n;
CREATE VIEW long_series AS SELECT id * 500 + n AS n, value FROM points;
CREATE VIEW endless AS
SELECT n / 500 AS id, n, sin(n) AS value FROM (SELECT generate_series(1, 2000000000) AS n) numbers;
CREATE TABLE texts AS
SELECT 'The cat number ' || n || ' eats the fish, and the dog sleeps in the garden.' AS body
FROM generate_series(1, 100000) n;
CREATE TABLE document AS SELECT string_agg(body, ' ') AS body FROM texts;
ANALYZE points, texts;

CREATE TABLE long_call (name, statement) AS VALUES
('forecast, reading', $$SELECT count(*) FROM forecast('endless', 'n', 'value', id_cols => '{id}')$$),
('forecast, built in', $$SELECT count(*) FROM forecast('points', 'n', 'value', 10000, '{id}')$$),
('forecast, classic', $$SELECT count(*) FROM forecast('points', 'n', 'value', 10000, '{id}', 'classic')$$),
('forecast aggregate', $$SELECT forecast(n, value, 10000, 'classic') FROM points GROUP BY id$$),
('forecast window', $$SELECT forecast(n, value) OVER (ORDER BY n ROWS 4000 PRECEDING) FROM long_series$$),
('forecast_series', $$SELECT count(*) FROM (SELECT array_agg(n) n, array_agg(value) v FROM points GROUP BY id) s,
                      forecast_series(n, v, 10000, 'classic')$$),
('forecast_inspect', $$SELECT count(*) FROM forecast_inspect('endless', 'n', 'value', id_cols => '{id}')$$),
('forecast_plot', $$SELECT forecast_plot('SELECT * FROM points WHERE id <= 20', 'n', 'value', 10000, '{id}', 'classic')$$),
('backtest', $$SELECT * FROM backtest('long_series', 'n', 'value', 1000, origins => 10000, stride => 1)$$),
('backtest_points', $$SELECT count(*) FROM backtest_points('long_series', 'n', 'value', 100, origins => 10000, stride => 1)$$),
('forecast_anomalies', $$SELECT count(*) FROM forecast_anomalies('points', 'n', 'value', '{id}', last => 400)$$),
('train, fine-tuning', $$SELECT transformer.train('tuned', 'points', 'n', 'value', 24, '{id}', max_time => '1 hour')$$),
('train, classic', $$SELECT transformer.train('fresh', 'points', 'n', 'value', 5, '{id}', 'vanilla', max_time => '1 hour')$$),
('schedule and run_job', $$SELECT transformer.schedule('slow', NULL, 'points', 'n', 'value', 10000, '{id}', 'classic'),
                           transformer.run_job('slow')$$),
('translate_text, a document', $$SELECT translate_text(body, 'en', 'de', 'translator') FROM document$$),
('translate_text, rows', $$SELECT translate_text(body, 'en', 'de', 'translator') FROM texts$$),
('translate_text, an array', $$SELECT translate_text(array_agg(body), 'en', 'de', 'translator') FROM texts$$),
('translate_batch', $$SELECT translate_batch(body, 'en', 'de', 'translator', beams => 32) OVER () FROM texts$$),
('complete, rows', $$SELECT complete(body, 'writer', temperature => 1) FROM texts$$),
('complete, an array', $$SELECT complete(array_agg(body), 'writer', beams => 32) FROM texts$$),
('complete_batch', $$SELECT complete_batch(body, 'writer') OVER () FROM texts$$),
('next_tokens', $$SELECT count(*) FROM texts, next_tokens(repeat(body, 3), 'writer')$$),
('attention', $$SELECT count(*) FROM texts, transformer.attention(repeat(body, 3), 'writer')$$),
('tokenize', $$SELECT cardinality(transformer.tokenize(body || n, 'translator')) FROM document, generate_series(1, 1000) n$$);
