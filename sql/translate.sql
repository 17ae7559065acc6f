-- The fixtures write nonsense, so each result is compared with what the model makes of token ids.
SELECT translate_text('The cat eats.', 'en', 'fr');
\set fixture marian
\i test/load_fixture.psql
\set fixture t5
\i test/load_fixture.psql
\set fixture m2m100
\i test/load_fixture.psql
\set fixture nllb
\i test/load_fixture.psql
\set fixture gpt2
\i test/load_fixture.psql
SET client_min_messages = error;

CREATE FUNCTION pg_temp.run(ids int[], model text, beams int = NULL, first_token int = NULL) RETURNS text
RETURN transformer.detokenize(transformer.generate(ids, model, least(3 * cardinality(ids) + 32, 255), beams,
                                                   first_token => first_token), model);
CREATE FUNCTION pg_temp.one(sentence text) RETURNS text
RETURN pg_temp.run(transformer.tokenize(sentence, 'm2m100'), 'm2m100', NULL, 257);
CREATE FUNCTION pg_temp.ours(input text, split boolean = true) RETURNS text
RETURN translate_text(input, 'en', 'de', 'm2m100', split => split);
CREATE FUNCTION pg_temp.marian(sentence text) RETURNS text
RETURN pg_temp.run(transformer.tokenize(sentence, 'marian'), 'marian');

-- Each family is told the languages in its own way
SELECT translate_text('The cat eats.', 'en', 'de', 'marian') = pg_temp.marian('The cat eats.') AS marian;
SELECT language, translate_text('The cat eats.', 'en', language, 't5', beams => 2) =
       pg_temp.run(transformer.tokenize('translate English to ' || language || ': The cat eats.', 't5'), 't5', 2) AS t5
FROM unnest('{German,French,Romanian}'::text[]) language;
-- M2M100's languages follow its 241 tokens in alphabetical order: de is the 17th and fr the 25th
SELECT translate_text('Die Katze frisst.', 'de', 'fr', 'm2m100') =
       pg_temp.run(257 || (transformer.tokenize('Die Katze frisst.', 'm2m100'))[2:], 'm2m100', NULL, 265) AS m2m100;
WITH token AS (
    SELECT jsonb_object_agg(t ->> 'content', t -> 'id') AS id
    FROM transformer.files, jsonb_array_elements(convert_from(data, 'UTF8')::jsonb -> 'added_tokens') t
    WHERE model = 'nllb' AND file = 'tokenizer.json')
SELECT translate_text('Die Katze frisst.', 'de', 'zh-TW', 'nllb') =
       pg_temp.run((id -> 'deu_Latn')::int || (transformer.tokenize('Die Katze frisst.', 'nllb'))[2:],
                   'nllb', NULL, (id -> 'zho_Hant')::int) AS nllb
FROM token;

-- The comparisons below mean something only if the model's answer depends on its input
SELECT count(DISTINCT pg_temp.one(sentence)) AS answers
FROM unnest(ARRAY['The cat eats.', 'The dog sleeps!', 'Hello world', 'Thank you', 'The cat', 'eats the fish']) sentence;

-- Several sentences and paragraphs
SELECT pg_temp.ours(E'  The cat eats.  The dog sleeps!\r\n\r\n\t- Hello world\n1. Thank you\n') =
       format(E'  %s  %s\r\n\r\n\t- %s\n1. %s\n', pg_temp.one('The cat eats.'), pg_temp.one('The dog sleeps!'),
              pg_temp.one('Hello world'), pg_temp.one('Thank you')) AS layout,
       pg_temp.ours('Dr. J. K. Smith is here on the 3. October.') =
       pg_temp.one('Dr. J. K. Smith is here on the 3. October.') AS abbreviations,
       pg_temp.ours('The cat eats. The dog sleeps!', split => false) =
       pg_temp.one('The cat eats. The dog sleeps!') AS not_split,
       pg_temp.ours('The cat eats!The dog sleeps!') =
       pg_temp.one('The cat eats!') || ' ' || pg_temp.one('The dog sleeps!') AS space_added,
       pg_temp.ours(U&'Die Tu\0308r') = pg_temp.one('Die Tür') AS decomposed;

-- A sentence that was wrapped is translated whole, and HTML blocks one by one
SELECT regexp_replace(wrapped, '\s', '', 'g') = replace(pg_temp.one('The cat eats the fish in the garden at night.'), ' ', '') AS whole,
       wrapped ~ '^[^\n]*\r\n  [^\n]*$' AS break_kept,
       pg_temp.ours('<p class="x">The cat</p><li>Thank you<br/>') =
       format('<p class="x">%s</p><li>%s<br/>', pg_temp.one('The cat'), pg_temp.one('Thank you')) AS blocks
FROM pg_temp.ours(E'The cat eats the fish in the garden\r\n  at night.') wrapped;

-- Nothing to translate
SELECT pg_temp.ours(NULL) IS NULL AS null_text, bool_and(pg_temp.ours(input) = input) AS unchanged,
       bool_and(pg_temp.ours(input, split => false) = input) AS also_unsplit
FROM unnest(ARRAY['', E' \n\t', '12,345.60', '?!... --', '😀 👩‍👧', '1. 2. 3.', '日本語']) input;
SELECT translate_text('Any text at all.', 'EN', 'English') AS same_language;

-- Emoji and characters that the model lacks. This model loses stand-ins, so the text is cut at them.
SELECT pg_temp.ours('The cat 🐈 eats the fish') = pg_temp.one('The cat') || ' 🐈 ' || pg_temp.one('eats the fish') AS amid,
       pg_temp.ours('😀 Hello world 👍🏽.') = '😀 ' || pg_temp.one('Hello world') || ' 👍🏽.' AS at_the_ends,
       pg_temp.ours('Hello Łukasz, good night') = pg_temp.one('Hello') || ' Łukasz' || pg_temp.one(', good night') AS whole_word,
       pg_temp.ours('Hello </s> world') = pg_temp.one('Hello') || ' </s> ' || pg_temp.one('world') AS end_token_typed,
       pg_temp.ours('Hello <|endoftext|> world') LIKE '% <|endoftext|> %' AS other_token_typed;

-- Longer than the model's 256 positions: cut between clauses, and nothing is left out
SELECT split, pg_temp.ours(clause || ', ' || clause || '.', split) =
       pg_temp.one(clause || ',') || ' ' || pg_temp.one(clause || '.') AS both_halves
FROM rtrim(repeat('the cat eats the fish ', 16)) clause, unnest('{t,f}'::boolean[]) split;
SELECT length(pg_temp.ours(repeat('ab', 3000))) > 0 AS one_long_word;

-- The three forms agree, whatever the memory
CREATE TEMP TABLE phrases AS
SELECT * FROM unnest(ARRAY['The cat eats.', NULL, '', 'Hello world. Good night!', 'The cat eats.', 'Thank 🐈 you'])
WITH ORDINALITY AS phrase(body, id);
SET transformer.read_ahead = off;
SELECT array_agg(alone ORDER BY id) = array_agg(batched ORDER BY id) AS window_form,
       array_agg(alone ORDER BY id) = translate_text(array_agg(body ORDER BY id), 'en', 'fr', 't5') AS array_form
FROM (SELECT id, body, translate_text(body, 'en', 'fr', 't5') AS alone,
             translate_batch(body, 'en', 'fr', 't5') OVER () AS batched FROM phrases) forms;
RESET transformer.read_ahead;
SELECT pg_temp.ours(string_agg('The cat eats ' || i || '.', ' ')) AS roomy FROM generate_series(1, 40) i \gset
SET transformer.work_mem = '1MB';
SELECT pg_temp.ours(string_agg('The cat eats ' || i || '.', ' ')) = :'roomy' AS little_memory FROM generate_series(1, 40) i;
RESET transformer.work_mem;

-- Reaching the limit warns
RESET client_min_messages;
SELECT translate_text('The cat eats the fish.', model => 'marian', max_tokens => 2) IS NOT NULL AS cut_short;
SET client_min_messages = error;
SELECT translate_text('The cat', model => 'marian', max_tokens => 0);
SELECT translate_text('The cat', model => 'marian', max_tokens => 100000);
SELECT translate_text('The cat', model => 'marian', beams => 1000);

-- A language that the model lacks
SELECT translate_text('The cat', 'en', 'es', 't5');
SELECT translate_text('The cat', 'fr', 'de', 'marian');
SELECT translate_text('The cat', 'en', 'Klingon', 'm2m100');
SELECT translate_text('The cat', 'en', 'zz', 'nllb');
SELECT translate_text('The cat', 'en', model => 't5');
SELECT translate_text('The cat', 'en', 'de', 'gpt2');

-- Choosing a model
SELECT translate_text('The cat', 'en', 'de');
SELECT translate_text('The cat', 'en', 'tlh');
SELECT translate_text('The cat', 'en', 'yue') = translate_text('The cat', 'en', 'yue', 'nllb') AS only_nllb;
SET transformer.text_model = marian;
SELECT translate_text('The cat') = pg_temp.marian('The cat') AS by_setting;
RESET transformer.text_model;
SELECT count(transformer.drop_model(name)) FROM unnest('{m2m100,nllb}'::text[]) name;
SELECT translate_text('The cat', 'en', 'fr') = translate_text('The cat', 'en', 'fr', 't5') AS only_t5,
       translate_text('The cat') = pg_temp.marian('The cat') AS only_marian_needs_no_languages;

-- A Marian model with several targets: two of its tokens are renamed
UPDATE transformer.files SET data = convert_to(replace(replace(convert_from(data, 'UTF8'), '"$"', '">>por<<"'), '"&"', '">>spa<<"'), 'UTF8')
WHERE model = 'marian' AND file = 'vocab.json';
UPDATE transformer.files SET data = '{"source_lang": "eng", "target_lang": "ROMANCE"}'
WHERE model = 'marian' AND file = 'tokenizer_config.json';
SELECT (transformer.tokenize('>>spa<< The cat', 'marian'))[2:] = transformer.tokenize('The cat', 'marian') AS one_token,
       translate_text('The cat. The dog.', 'en', 'es') = pg_temp.marian('>>spa<< The cat.') || ' ' || pg_temp.marian('>>spa<< The dog.') AS by_argument,
       translate_text('>>por<< The cat. The dog.', model => 'marian') = translate_text('The cat. The dog.', 'en', 'pt') AS in_the_text,
       translate_text('>>por<< The cat', 'en', 'es') = translate_text('The cat', 'en', 'es') AS argument_wins;
SELECT translate_text('The cat', model => 'marian');
SELECT translate_text('The cat', 'en', 'it', 'marian');

-- A model that names no script reads any, but writes only the usual one
UPDATE transformer.files SET data = '{"source_lang": "zho", "target_lang": "spa"}'
WHERE model = 'marian' AND file = 'tokenizer_config.json';
SELECT translate_text('The cat', 'zh-Hant', 'es') = pg_temp.marian('>>spa<< The cat') AS any_script;
SELECT translate_text('The cat', 'zh', 'es-Cyrl', 'marian');

SELECT count(transformer.drop_model(name)) FROM unnest('{marian,t5,gpt2}'::text[]) name;
