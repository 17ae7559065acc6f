\set fixture t5
\i test/load_fixture.psql
\set fixture gpt2
\i test/load_fixture.psql
\set fixture marian_two_vocabularies
\i test/load_fixture.psql

-- The ids and texts that transformers gave
\set reference `cat test/fixtures/tokens.json`
SELECT model, count(*) AS samples,
       bool_and(to_jsonb(transformer.tokenize(s.text, model)) = s.ids) AS same_ids,
       bool_and(transformer.detokenize(transformer.tokenize(s.text, model), model) = s.decoded) AS same_text
FROM unnest('{gpt2,t5}'::text[]) model,
     jsonb_to_recordset(:'reference'::jsonb -> model -> 'samples') s(text text, ids jsonb, decoded text)
GROUP BY model ORDER BY model;

-- A special token that is typed is plain text: the end token comes once, or not at all
SELECT cardinality(array_positions(transformer.tokenize('a </s> b', 't5'), 1)) AS t5_ends,
       0 = ANY (transformer.tokenize('a <|endoftext|> b', 'gpt2')) AS gpt2_ends,
       transformer.detokenize(transformer.tokenize('a <|endoftext|> b', 'gpt2'), 'gpt2');

-- Part of a character, and a NUL
SELECT transformer.detokenize((transformer.tokenize('é日', 'gpt2'))[:cardinality(transformer.tokenize('é日', 'gpt2')) - 1], 'gpt2') = U&'é\FFFD' AS replaced,
       transformer.detokenize(transformer.tokenize('a', 'gpt2') || nul || transformer.tokenize('b', 'gpt2'), 'gpt2') AS without_nul
FROM (SELECT (convert_from(data, 'UTF8')::jsonb ->> 'Ā')::int AS nul
      FROM transformer.files WHERE model = 'gpt2' AND file = 'vocab.json') vocabulary;

SELECT transformer.tokenize(NULL, 't5') IS NULL AS null_text, transformer.tokenize('', 'gpt2') AS empty_text,
       transformer.detokenize(NULL, 't5') IS NULL AS null_ids, transformer.detokenize('{}', 't5') = '' AS no_ids;

SELECT transformer.detokenize('{5,-1}', 't5');
SELECT transformer.detokenize('{296}', 't5');
SELECT transformer.detokenize('{5,NULL}', 't5');
SELECT transformer.tokenize(repeat('a', 17000000), 't5');
SELECT transformer.tokenize('a', 'marian_two_vocabularies');

-- The rows are the truth, for a tokenizer too
BEGIN;
UPDATE transformer.files SET data = '' WHERE model = 'gpt2' AND file = 'merges.txt';
SELECT cardinality(transformer.tokenize('The cat', 'gpt2')) AS one_for_each_byte;
UPDATE transformer.files SET data = 'no such' WHERE model = 'gpt2' AND file = 'merges.txt';
SELECT transformer.tokenize('The cat', 'gpt2');
ROLLBACK;

SELECT count(transformer.drop_model(name)) FROM unnest('{t5,gpt2,marian_two_vocabularies}'::text[]) name;
