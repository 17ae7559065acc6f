SET client_min_messages = warning;
SET transformer.threads = 2;

CREATE TABLE waves AS
SELECT 'wave ' || s AS name, date '2020-01-01' + d AS day,
       100 * s + 10 * s * sin(d / 2.0 + s) + s * sin(d * d) / 2 AS level
FROM generate_series(1, 3) s, generate_series(0, 399) d;
\set tiny '"d_model": 16, "heads": 2, "encoder_layers": 1, "decoder_layers": 1'

CREATE FUNCTION weights_of(name text) RETURNS text LANGUAGE sql AS $$
    SELECT md5(string_agg(digest, '' ORDER BY tensor, chunk)) FROM transformer.weights WHERE model = name
$$;

-- A fresh model starts as the last value and learns the waves, with either way of decoding.
SELECT name, steps, train_loss > 0 AND valid_loss > 0 AS has_losses,
       abs(base_mae / naive_mae - 1) < 1e-6 AS starts_naive, valid_mae < naive_mae / 3 AS learns,
       improved, stopped
FROM unnest('{iterative, direct}'::text[]) AS way,
     transformer.train(way, 'waves', 'day', 'level', 4, '{name}', 'vanilla',
                       format('{%s, "decoding": "%s", "max_steps": 250}', :'tiny', way)::jsonb);
SELECT name, family, task, config - 'quantiles' AS config FROM transformer.models WHERE name = 'direct';

-- The stored model forecasts the formula's continuation, also past its own horizon.
SELECT model, avg(abs(forecast - (100 * s + 10 * s * sin((399 + step) / 2.0 + s))) / s) < 3 AS close,
       bool_and(lower < forecast AND forecast < upper) AS banded
FROM unnest('{iterative, direct}'::text[]) AS model,
     forecast('waves', horizon => 6, id_cols => '{name}', model => model),
     CAST(right(series, 1) AS int) AS s
GROUP BY model ORDER BY model;

-- The weights follow from the seed, not from threads, the order of rows or rows after as_of.
\set short '{' :tiny ', "max_steps": 30}'
SELECT improved FROM transformer.train('first', 'waves', 'day', 'level', 4, '{name}', 'vanilla', :'short', seed => 5);
SET transformer.threads = 1;
SELECT improved FROM transformer.train('again',
    $$SELECT * FROM waves UNION ALL SELECT name, day + 400, 0 FROM waves ORDER BY level$$,
    'day', 'level', 4, '{name}', 'vanilla', :'short', seed => 5, as_of => date '2020-01-01' + 399);
SELECT improved FROM transformer.train('other', 'waves', 'day', 'level', 4, '{name}', 'vanilla', :'short', seed => 6);
SELECT weights_of('first') = weights_of('again') AS same, weights_of('first') <> weights_of('other') AS differs;

-- The held-out part is not learnt from: changing it changes no step.
SELECT base, a.train_loss = b.train_loss AS same_steps, a.naive_mae <> b.naive_mae AS other_errors
FROM (VALUES ('builtin', jsonb '{"max_steps": 10}'), ('vanilla', :'short')) AS runs (base, config),
     transformer.train('first', 'waves', 'day', 'level', 4, '{name}', base, config, replace => true) a,
     transformer.train('again',
        $$SELECT name, day, level + CASE WHEN day > '2020-12-31' THEN 50 * sin(level) ELSE 0 END AS level FROM waves$$,
        'day', 'level', 4, '{name}', base, config, replace => true) b;

-- On a line that rises by 2, the last value misses three steps by 2, 4 and 6, at any scale.
SELECT unit, round((naive_mae / unit)::numeric, 6) AS naive_mae, valid_mae < naive_mae AS learns
FROM unnest('{1e-12, 1, 1e200}'::float8[]) AS unit,
     transformer.train('line', format('SELECT t, 2 * t * %s::float8 AS v FROM generate_series(1, 200) t', unit),
                       't', 'v', 3, base => 'vanilla', config => :'short', replace => true);

-- Gaps, NULLs, and series that are flat, tiny or broken do not stop the rest.
CREATE TABLE messy AS
SELECT name, day, nullif(level, CASE WHEN extract(day FROM day) = 9 THEN level END) AS level
FROM waves WHERE extract(day FROM day) <> 20
UNION ALL SELECT 'flat', day, 7 FROM waves WHERE name = 'wave 1'
UNION ALL SELECT 'tiny', day, level FROM waves WHERE name = 'wave 1' AND day < '2020-01-05'
UNION ALL SELECT 'twice', day, level FROM waves WHERE name <> 'wave 1';
\set VERBOSITY terse
SELECT improved FROM transformer.train('messy', 'messy', 'day', 'level', 4, '{name}', 'vanilla', :'short');
\set VERBOSITY default

-- Fine-tuning: any model of ours can be the base, and a model can replace itself.
SELECT valid_mae < base_mae AS better, improved
FROM transformer.train('first', 'waves', 'day', 'level', 4, '{name}', 'first',
                       '{"max_steps": 50, "learning_rate": 0.003}', replace => true);
SELECT valid_mae <= base_mae AS no_worse, improved = (weights_of('tuned') <> weights_of('builtin')) AS says_so
FROM transformer.train('tuned', 'waves', 'day', 'level', 4, '{name}', config => '{"max_steps": 10}');
SELECT steps FROM transformer.train('tuned', 'messy', 'day', 'level', 4, '{name}', replace => true,
                                    config => '{"max_steps": 10, "context": 4}') \gset
\echo :steps
SELECT count(*) FILTER (WHERE status = 'ok') FROM forecast('waves', horizon => 2, id_cols => '{name}', model => 'tuned');

-- A base that is not beaten is stored as it is, and the run stops early.
SELECT steps < 100000 AS cut_short, valid_mae = base_mae AS tied, improved, stopped
FROM transformer.train('unbeaten', 'waves', 'day', 'level', 4, '{name}', 'direct',
                       '{"max_steps": 100000, "learning_rate": 0, "batch_size": 64}');
SELECT weights_of(name) = weights_of('direct') AS same, origin FROM transformer.models WHERE name = 'unbeaten';

-- With no time, no step is taken.
SELECT steps, train_loss, improved, stopped
FROM transformer.train('rushed', 'waves', 'day', 'level', 4, '{name}', 'direct', max_time => '1 microsecond');

-- The model belongs to the caller's transaction.
BEGIN;
SELECT name FROM transformer.train('undone', 'waves', 'day', 'level', 4, '{name}', 'vanilla', :'short');
ROLLBACK;

-- Each of these is refused, and stores nothing.
CREATE FUNCTION refusal(arguments text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT transformer.train(%s)', arguments);
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || regexp_replace(SQLERRM, '\d+ (MB|steps)', 'N \1');
END
$$;
\pset format unaligned
SELECT refusal($$'undone', 'waves', id_cols => '{name}', $$ || more) FROM (VALUES
    ($$base => 'absent'$$),
    ($$max_time => '0 s'$$),
    ($$max_time => NULL$$),
    ($$horizon => 0$$),
    ($$config => '[]'$$),
    ($$config => '{"epochs": 3}'$$),
    ($$config => '{"max_steps": 0}'$$),
    ($$config => '{"batch_size": 1.5}'$$),
    ($$config => '{"learning_rate": -1}'$$),
    ($$config => '{"d_model": 8}'$$),
    ($$config => '{"context": 2}'$$),
    ($$base => 'direct', config => '{"learning_rate": 1e35}'$$),
    ($$base => 'vanilla', horizon => 2000$$),
    ($$base => 'vanilla', config => '{"d_model": 30, "heads": 4}'$$),
    ($$base => 'vanilla', config => '{"decoding": "beam"}'$$),
    ($$base => 'vanilla', config => '{"context": 1}'$$),
    ($$base => 'vanilla', config => '{"quantiles": [0.1, 0.9]}'$$),
    ($$base => 'vanilla', config => '{"d_model": 4096, "heads": 32}'$$)
) AS cases (more);
SELECT refusal(arguments) FROM (VALUES
    ($$NULL, 'waves'$$),
    ($$'undone', NULL$$),
    ($$'direct', 'waves'$$),
    ($$'builtin', 'waves', replace => true$$),
    ($$'undone', 'waves', 'day', 'level'$$),
    ($$'undone', 'SELECT day, level FROM waves LIMIT 0'$$),
    ($$'undone', 'SELECT day, level FROM waves LIMIT 4'$$),
    ($$'undone', 'SELECT DISTINCT day, 1.5 AS level FROM waves'$$)
) AS cases (arguments);
\set fixture gpt2
\i test/load_fixture.psql
SELECT refusal($$'undone', 'waves', id_cols => '{name}', base => 'gpt2'$$);

-- Privileges are checked before the source is read, and the source is read as the caller.
CREATE ROLE regress_trainer;
SET ROLE regress_trainer;
SELECT refusal($$'undone', 'absent'$$);
RESET ROLE;
GRANT EXECUTE ON FUNCTION transformer.train TO regress_trainer;
SET ROLE regress_trainer;
SELECT refusal($$'undone', 'absent'$$);
RESET ROLE;
SELECT transformer.grant_management('regress_trainer');
SET ROLE regress_trainer;
SELECT refusal($$'undone', 'waves', id_cols => '{name}'$$);
RESET ROLE;
DROP OWNED BY regress_trainer;
DROP ROLE regress_trainer;

SELECT count(*) AS left_behind FROM transformer.weights WHERE model = 'undone';
SELECT count(*) AS in_progress FROM transformer.training_progress;

SELECT count(transformer.drop_model(name)) AS dropped
FROM unnest('{iterative, direct, first, again, other, line, messy, tuned, unbeaten, rushed, gpt2}'::text[]) AS name;
DROP FUNCTION weights_of, refusal;
DROP TABLE waves, messy;
