-- Completion, on tiny checkpoints whose expected.json holds what transformers makes of them.
SELECT complete('The cat');
\set fixture gpt2
\i test/load_fixture.psql
SELECT complete('The cat eats the') = complete('The cat eats the', 'gpt2') AS the_only_model;
\set fixture t5
\i test/load_fixture.psql
\set fixture flan_t5
\i test/load_fixture.psql
\set fixture marian
\i test/load_fixture.psql
\set fixture llama
\i test/load_fixture.psql
\set fixture qwen2
\i test/load_fixture.psql
SELECT complete('The cat');
SET transformer.text_model = gpt2;
SET transformer.precision = exact;

\set expected `for model in gpt2 t5 flan_t5 marian llama qwen2; do printf '%s ' $model; cat test/fixtures/$model/expected.json; done`
CREATE TEMP TABLE expected AS
SELECT split_part(line, ' ', 1) AS model, substring(line FROM '\{.*')::jsonb AS cases
FROM string_to_table(:'expected', E'\n') line;
CREATE TEMP VIEW completions AS
SELECT model, c.* FROM expected, jsonb_to_recordset(cases -> 'completions')
  c(prompt text, text text, ids int[], best int[], logits float8[], probabilities float8[]);

-- The three forms give transformers' text
SELECT model, count(*), bool_and(complete(prompt, model, 12) = text) AS scalar,
       complete(array_agg(prompt), model, 12) = array_agg(text) AS array, bool_and(batched = text) AS window
FROM (SELECT *, complete_batch(prompt, model, 12) OVER () AS batched FROM completions) c
WHERE text NOT LIKE U&'%\FFFD%' GROUP BY model ORDER BY model;

-- Token ids, greedy and with beams, also without a tokenizer
SELECT model, count(*),
       bool_and(transformer.generate(ids, model, max_tokens, (settings ->> 'num_beams')::int) = output) AS equal
FROM expected, jsonb_to_recordset(cases -> 'searches') s(settings jsonb, ids int[], max_tokens int, output int[])
WHERE settings <@ '{"num_beams": 1}' OR settings = '{"num_beams": 2, "early_stopping": false}'
GROUP BY model ORDER BY model;
SELECT (transformer.generate('{5,6,1}', 'flan_t5', first_token => 77))[1] AS forced;

SELECT model, bool_and(token_id = best[n] AND abs(logit - logits[n]) < 1e-4
                       AND abs(probability - probabilities[n]) < 2e-5) AS equal, count(*)
FROM completions, next_tokens(prompt, model, 5) WITH ORDINALITY t(token, token_id, logit, probability, n)
GROUP BY model ORDER BY model;
SELECT count(*), count(DISTINCT token_id), round(sum(probability)::numeric, 4)
FROM next_tokens('The cat', k => 1000000);
SELECT complete('The cat eats the', max_tokens => 1) = token AS first_token FROM next_tokens('The cat eats the', k => 1);
RESET transformer.precision;

-- NULL gives NULL. An empty prompt starts a text; spaces, digits and emoji are prompts like any other.
SELECT complete(NULL) IS NULL AS scalar, complete(NULL::text[]) IS NULL AS array,
       transformer.generate(NULL) IS NULL AS ids, (SELECT count(*) FROM next_tokens(NULL)) AS next_tokens;
SELECT complete('') = transformer.detokenize(transformer.generate('{0}'), 'gpt2') AS empty;
SELECT prompt, complete(prompt) = transformer.detokenize(transformer.generate(transformer.tokenize(prompt, 'gpt2')), 'gpt2') AS same
FROM unnest(ARRAY['  ', '12345', '?!', U&'\+01F600', U&'The \+01F600 cat \732B eats']) prompt;
SELECT complete('{}'::text[]);
SELECT array_dims(texts), texts[0][2] IS NULL AS "null", texts[1][1] = complete('c') AS in_place
FROM complete('[0:1][1:2]={{a,NULL},{c,d}}'::text[]) texts;
SELECT complete('The cat', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL) = complete('The cat') AS null_options;

-- A typed special token is plain text
SELECT 0 <> ALL (ids) AS plain, complete('The<|endoftext|>') = transformer.detokenize(transformer.generate(ids), 'gpt2') AS same
FROM transformer.tokenize('The<|endoftext|>', 'gpt2') ids;

-- Random bytes come out as valid text, and a character that was cut short is left out
SELECT count(*), bool_and(convert_from(convert_to(text, 'UTF8'), 'UTF8') = text) AS valid,
       bool_or(text LIKE U&'%\FFFD%') AS some_replaced
FROM (SELECT complete_batch('a', max_tokens => 30, temperature => 100, seed => seed) OVER () AS text
      FROM generate_series(1, 200) seed) t;
SELECT token, bool_and(complete('a', max_tokens => 1, temperature => 100, seed => seed) = '') AS dropped
FROM generate_series(1, 3000) seed
JOIN next_tokens('a', k => 440) ON ARRAY[token_id] = transformer.generate(transformer.tokenize('a', 'gpt2'), max_tokens => 1, temperature => 100, seed => seed)
WHERE token IN ('<0x00>', '<0xE2>', '<0xF0>') GROUP BY token ORDER BY token;

-- Sampling
SELECT count(DISTINCT complete('The', temperature => 2, seed => 7 + 0 * n)) AS one_seed,
       count(DISTINCT complete('The', temperature => 2, seed => n)) > 15 AS many_seeds,
       count(DISTINCT complete('The', temperature => 2)) > 15 AS no_seed
FROM generate_series(1, 20) n;
SELECT complete('The', temperature => 5, top_k => 1) = complete('The') AS top_k,
       complete('The', temperature => 5, top_p => 1e-9) = complete('The') AS top_p,
       complete('The', temperature => 1e-300) = complete('The') AS cold,
       complete('The', 'marian', temperature => 1e-9) = complete('The', 'marian', beams => 1) AS without_beams;
WITH drawn AS (SELECT complete_batch('The', max_tokens => 1, temperature => 1, seed => seed) OVER () AS token
               FROM generate_series(1, 4000) seed)
SELECT count(*), bool_and(abs(share - probability) < 4 * sqrt(probability * (1 - probability) / 4000)) AS fits
FROM next_tokens('The', k => 3) JOIN (SELECT token, count(*) / 4000.0 AS share FROM drawn GROUP BY 1) s USING (token);

-- The text ends before the first stop string, also inside a token or across several
SELECT count(*), bool_and(complete('Hello', model, 30, beams => 1, stop => ARRAY['never', stop]) =
                          left(whole, strpos(whole, stop) - 1)) AS stops
FROM unnest('{gpt2,llama,marian}'::text[]) model, complete('Hello', model, 30, beams => 1) whole,
     generate_series(1, 5) start, generate_series(1, 4) size, substr(whole, start, size) stop;
SELECT strpos(complete('Hello', beams => 4, stop => '{e}'), 'e') AS with_beams,
       complete('Hello', stop => '{}') = complete('Hello') AS none;

-- Chats
SELECT model, complete('Hello', model, chat => true) IS NOT NULL AS answers,
       (SELECT logit FROM next_tokens('Hello', model, 1, chat => true)) <>
       (SELECT logit FROM next_tokens('Hello', model, 1, chat => true, system => 'Be brief.')) AS heeds_system
FROM unnest('{llama,qwen2}'::text[]) model;
SELECT complete('Hello', 'qwen2', chat => true, system => 'You are a helpful assistant.') =
       complete('Hello', 'qwen2', chat => true) AS default_system;

-- Every option may differ from row to row, and a row's answer is the same alone and in any batch
CREATE TEMP TABLE requests AS
SELECT n, CASE WHEN n % 11 > 0 THEN 'Prices rise in the morning and fall: ' || repeat('the cat ', n % 9) || n END AS prompt,
       (ARRAY['gpt2', 't5', 'llama', NULL])[1 + n % 4] AS model, 1 + n % 13 AS max_tokens,
       CASE WHEN n % 3 = 0 THEN 1.5 END AS temperature, CASE WHEN n % 3 = 1 THEN 3 END AS beams,
       CASE WHEN n % 5 = 0 THEN ARRAY['e', n::text] END AS stop
FROM generate_series(1, 400) n;
SET transformer.read_ahead = off;
SET transformer.threads = 1;
CREATE TEMP TABLE alone AS
SELECT *, complete(prompt, model, max_tokens, temperature, seed => n, stop => stop, beams => beams) AS text FROM requests;
RESET transformer.read_ahead;
RESET transformer.threads;
CREATE TEMP VIEW differences AS
SELECT count(*), count(text) AS answered, count(*) FILTER (WHERE text IS DISTINCT FROM whole) AS whole,
       count(*) FILTER (WHERE text IS DISTINCT FROM parts) AS parts
FROM (SELECT text,
             complete_batch(prompt, model, max_tokens, temperature, seed => n, stop => stop, beams => beams) OVER () AS whole,
             complete_batch(prompt, model, max_tokens, temperature, seed => n, stop => stop, beams => beams)
               OVER (PARTITION BY n % 7 ORDER BY n DESC) AS parts
      FROM alone) t;
TABLE differences;
SET transformer.work_mem = '1MB';
TABLE differences;
RESET transformer.work_mem;
SELECT count(*), count(DISTINCT text) FROM unnest(complete(array_fill('The'::text, '{2500}'), max_tokens => 2)) text;

-- A window reads only so far ahead
SELECT count(*) FROM (SELECT complete_batch(CASE WHEN n < 100 THEN 'a' ELSE repeat('a ', 999) END, max_tokens => 1) OVER ()
                      FROM generate_series(1, 200) n LIMIT 3) t;

-- Too long is an error with both lengths, never a cut
SELECT complete(repeat('~', 257));
SELECT complete(repeat('~', 250));
SELECT complete(repeat('~', 250), max_tokens => 6) IS NOT NULL AS just_fits;
SELECT * FROM next_tokens(repeat('~', 257));
SELECT complete(repeat('x', 5000000));
SELECT complete('a', 'marian', max_tokens => 256);
SELECT complete('a', max_tokens => 2147483647);

\set VERBOSITY terse
SELECT complete('a', max_tokens => 0);
SELECT complete('a', beams => 0);
SELECT complete('a', beams => 33);
SELECT complete('a', beams => 2, temperature => 1);
SELECT complete('a', temperature => -1);
SELECT complete('a', temperature => 'NaN');
SELECT complete('a', top_k => -1);
SELECT complete('a', top_p => 0);
SELECT complete('a', top_p => 1.1);
SELECT complete('a', stop => '{""}');
SELECT complete('a', stop => '{NULL}');
SELECT complete('a', stop => array_fill('x'::text, '{65}'));
SELECT complete('a', stop => ARRAY[repeat('x', 1025)]);
SELECT complete('a', chat => true);
SELECT complete('a', 'llama', system => 'b');
SELECT complete('a', 'builtin');
SELECT complete('a', 'flan_t5');
SELECT * FROM next_tokens('a', k => 0);
SELECT transformer.generate('{440}');
SELECT transformer.generate('{-1}');
SELECT transformer.generate('{1,NULL}');
SELECT transformer.generate('{}', 't5');
SELECT transformer.generate('{1}', 't5', first_token => 296);
SELECT transformer.generate('{1}', first_token => 1);

SELECT count(transformer.drop_model(model)::text) FROM expected;
