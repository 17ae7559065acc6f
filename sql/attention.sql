-- Attention weights and their plot. expected.json has transformers' weights for layer 2, head 3.
\set fixture gpt2
\i test/load_fixture.psql
\set fixture t5
\i test/load_fixture.psql
\set fixture vanilla
\i test/load_fixture.psql
\set fixture chronos_bolt
\i test/load_fixture.psql
\set fixture chronos2
\i test/load_fixture.psql
SET transformer.precision = exact;
\set expected `for model in gpt2 t5; do printf '%s ' $model; cat test/fixtures/$model/expected.json; done`

SELECT model, count(*) = sum(cardinality(ids)) FILTER (WHERE key_pos = 1) AS all_keys,
       max(abs(weight - last_query[key_pos])) < 2e-5 AS equal
FROM string_to_table(:'expected', E'\n') line, split_part(line, ' ', 1) model,
     jsonb_to_recordset(substring(line FROM '\{.*')::jsonb -> 'completions') c(prompt text, ids int[], last_query float8[]),
     transformer.attention(prompt, model)
WHERE stack = CASE model WHEN 't5' THEN 'encoder' ELSE 'decoder' END
  AND (layer, head, query_pos) = (2, 3, cardinality(ids))
GROUP BY model ORDER BY model;
RESET transformer.precision;

SELECT stack, layer, head, query_pos, query_token, key_pos, key_token
FROM transformer.attention('The cat', 'gpt2', layer => 1, head => 4);

-- Each query's weights sum to one, and a decoder never looks ahead
CREATE TEMP TABLE windows AS SELECT array_agg(sin(n) + n / 10.0)::float8[] AS vals FROM generate_series(1, 100) n;
WITH weights AS (
  SELECT model, a.* FROM unnest('{gpt2,t5}'::text[]) model, transformer.attention('The cat eats the fish', model) a
  UNION ALL
  SELECT model, a.* FROM unnest('{vanilla,chronos_bolt,chronos2}'::text[]) model, windows, transformer.attention(vals, model) a
), queries AS (
  SELECT model, stack, layer, head, sum(weight) AS total, max(key_pos) = query_pos AS causal, bool_and(key_token IS NOT NULL) AS named
  FROM weights GROUP BY model, stack, layer, head, query_pos
)
SELECT model, stack, max(layer) AS layers, max(head) AS heads, max(abs(total - 1)) < 1e-5 AS sums,
       bool_and(causal) AS causal, bool_and(named) AS named
FROM queries GROUP BY model, stack ORDER BY model, stack;
SELECT bool_and(abs(total - 1) < 1e-5) AS builtin
FROM (SELECT sum(weight) AS total FROM windows, transformer.attention(vals) GROUP BY stack, layer, head, query_pos) q;

-- The decoder of an encoder-decoder reads its own answer
SELECT array_agg(query_token ORDER BY query_pos) = ARRAY['<pad>'] || ARRAY(
         SELECT token FROM unnest(trim_array(transformer.generate(transformer.tokenize('Hello', 't5'), 't5', 128), 1))
                             WITH ORDINALITY a(token_id, n)
         JOIN next_tokens('', 't5', 1000) USING (token_id) ORDER BY n) AS its_answer
FROM transformer.attention('Hello', 't5', 'cross', 1, 1) WHERE key_pos = 1;

-- Missing values at a window's ends are left out
SELECT (SELECT array_agg(weight) FROM transformer.attention('{NULL,1,5,NULL,2,4,NaN}'::float8[], 'vanilla')) =
       (SELECT array_agg(weight) FROM transformer.attention('{1,5,NaN,2,4}'::float8[], 'vanilla')) AS same;

-- A plot has a panel for each stack, and tokens stay text
SELECT heading[1] FROM regexp_matches(transformer.attention_plot('The cat', 't5'), '>(\w+ attention[^<]*)', 'g') heading;
SELECT heading[1] FROM windows,
       regexp_matches(transformer.attention_plot(vals, 'vanilla', 'encoder', 1, 2), '>(\w+ attention[^<]*)', 'g') heading;
SELECT svg LIKE '<svg%</svg>' AS whole, svg LIKE '%>&#60;</text>%' AS escaped, svg NOT LIKE '%<script%' AS inert,
       regexp_count(svg, '<path') BETWEEN n AND n * (n + 1) / 2 AS cells
FROM (VALUES (E'<script>\n&"')) v(prompt), transformer.attention_plot(prompt, 'gpt2') svg,
     cardinality(transformer.tokenize(prompt, 'gpt2')) n;

SELECT (SELECT count(*) FROM transformer.attention(NULL, 'gpt2')) AS rows, transformer.attention_plot(NULL, 'gpt2') IS NULL AS plot;
\set VERBOSITY terse
SELECT * FROM transformer.attention('a', 'gpt2', 'cross');
SELECT * FROM transformer.attention('a', 'gpt2', 'sideways');
SELECT * FROM transformer.attention('a', 'gpt2', layer => 0);
SELECT * FROM transformer.attention('a', 'gpt2', layer => 3);
SELECT * FROM transformer.attention('a', 'gpt2', head => 5);
SELECT * FROM transformer.attention(repeat('~', 257), 'gpt2');
SELECT * FROM transformer.attention('a', 'vanilla');
SELECT * FROM transformer.attention('{1,2,3}'::float8[], 'gpt2');
SELECT * FROM transformer.attention('{}'::float8[], 'vanilla');
SELECT * FROM transformer.attention('{2,2,2,2}'::float8[], 'vanilla');
SELECT * FROM transformer.attention('{1,2,Infinity}'::float8[], 'vanilla');
SELECT * FROM transformer.attention('{{1,2},{3,4}}'::float8[], 'vanilla');
SELECT transformer.attention_plot(repeat('a ', 600), 't5', 'encoder', 1, 1);
SET transformer.work_mem = '1MB';
SELECT * FROM transformer.attention(repeat('~', 256), 'gpt2');
RESET transformer.work_mem;

SELECT count(transformer.drop_model(model)::text) FROM unnest('{gpt2,t5,vanilla,chronos_bolt,chronos2}'::text[]) model;
