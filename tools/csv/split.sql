-- Reads the file "lines" into csv_row(line, cells), with COPY and the delimiter that fits.

SET search_path = pg_temp, public;
SET jit = off;

CREATE TABLE file_line (line int GENERATED ALWAYS AS IDENTITY, content text);
\copy file_line (content) FROM 'lines' (FORMAT csv, DELIMITER E'\x01', QUOTE E'\x02')

-- A record runs over several lines while a quote is open.
CREATE TABLE file_record AS
SELECT min(line) AS line, string_agg(content, ' ' ORDER BY line) AS content
FROM (SELECT *, count(*) FILTER (WHERE (quotes_so_far - quotes) % 2 = 0) OVER (ORDER BY line) AS record
      FROM (SELECT *, sum(quotes) OVER (ORDER BY line) AS quotes_so_far
            FROM file_line, regexp_count(content, '"') quotes
            WHERE content ~ '\S') counted) grouped
GROUP BY record;

DO $$
DECLARE
    unclosed int := (SELECT min(line) FROM file_record WHERE regexp_count(content, '"') % 2 = 1);
BEGIN
    IF unclosed IS NOT NULL THEN
        RAISE 'line % opens a quote that is never closed', unclosed;
    ELSIF NOT EXISTS (SELECT FROM file_record) THEN
        RAISE 'the file is empty';
    END IF;
END $$;

CREATE FUNCTION pg_temp.field_count(content text, delimiter text) RETURNS int LANGUAGE sql
RETURN cardinality(string_to_array(regexp_replace(content, '"[^"]*"', 'x', 'g'), delimiter));

-- The delimiter cuts the most records into the same number of fields. The comma comes last,
-- because it is also a decimal mark.
SELECT CASE :'delimiter' WHEN 'tab' THEN E'\t' WHEN '' THEN coalesce((
    SELECT candidate
    FROM (SELECT content FROM file_record ORDER BY line LIMIT 1000) head,
         unnest(ARRAY[E'\t', ';', '|', ',']) WITH ORDINALITY c (candidate, preference),
         pg_temp.field_count(content, candidate) fields
    WHERE fields > 1
    GROUP BY candidate, preference, fields
    ORDER BY count(*) * CASE candidate WHEN ',' THEN 0.8 ELSE 1 END DESC, preference
    LIMIT 1), ',') ELSE :'delimiter' END AS delimiter \gset

ALTER TABLE file_record ADD fields int;
UPDATE file_record SET fields = pg_temp.field_count(content, :'delimiter');
SELECT max(fields) AS width FROM file_record \gset

-- COPY wants every record as wide as the table, which titles and footnotes are not.
SELECT concat_ws(:'delimiter', line, fields, content) || repeat(:'delimiter', :width - fields)
FROM file_record \g (format=unaligned tuples_only) records

SELECT string_agg(format('c%s text', n), ', ') AS definitions,
       string_agg(format($$btrim(translate(c%s, E'\t\u00A0', '  '))$$, n), ', ') AS cells
FROM generate_series(1, :width) n \gset
CREATE TABLE copied (line int, fields int, :definitions);
\set copy '\\copy copied FROM records (FORMAT csv, DELIMITER ' :'delimiter' ')'
:copy

CREATE TABLE csv_row AS SELECT line, ARRAY[:cells] AS cells, fields FROM copied;
DELETE FROM csv_row WHERE array_to_string(cells, '') = '';
