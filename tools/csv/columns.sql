-- Finds the header and the columns in csv_row, and fills the table history(id, time, value).

CREATE TABLE option AS
SELECT :'time' AS time, :'value' AS value, :'id' AS id, :'dates' AS dates, :'decimal' AS mark,
       :'delimiter' AS delimiter;

CREATE TABLE head_cell AS
SELECT line, place::int, cell, pg_temp.is_date(cell) AS is_date, pg_temp.is_number(cell) AS is_number
FROM (SELECT * FROM csv_row ORDER BY line LIMIT 1000) head,
     unnest(cells) WITH ORDINALITY c (cell, place)
WHERE NOT pg_temp.is_missing(cell);

-- Data starts at the first row with a number and with a time in the same column as most rows.
CREATE TABLE layout AS
WITH times AS (
    SELECT place, bool_or(is_date) AS is_date FROM head_cell WHERE is_date OR is_number
    GROUP BY place, is_date HAVING count(*) * 2 > (SELECT count(DISTINCT line) FROM head_cell)
    ORDER BY 2 DESC, place LIMIT 1),
start AS (
    SELECT min(line) AS first_line FROM head_cell JOIN times USING (place)
    WHERE CASE WHEN times.is_date THEN head_cell.is_date ELSE is_number END)
SELECT first_line,
       (SELECT line FROM head_cell WHERE line < first_line GROUP BY line
        ORDER BY count(*) DESC, bool_or(cell ~* '^close$') DESC, bool_or(cell ~ '^[[(]'), line DESC
        LIMIT 1) AS header_line
FROM start;

CREATE TABLE csv_column AS
SELECT place, name, btrim(lower(name), '<>') AS word, filled,
       dates * 2 > filled AS has_dates, clocks * 2 > filled AS has_clocks,
       numbers * 2 > filled AND dates * 2 <= filled AS has_numbers
FROM layout LEFT JOIN csv_row header ON header.line = header_line,
     LATERAL (SELECT place, count(*) AS filled, count(*) FILTER (WHERE is_date) AS dates,
                     count(*) FILTER (WHERE is_number) AS numbers,
                     count(*) FILTER (WHERE pg_temp.is_clock(cell)) AS clocks
              FROM head_cell WHERE line >= first_line GROUP BY place) counts,
     coalesce(nullif(header.cells[place], ''), 'column ' || place) name;

CREATE FUNCTION pg_temp.column_names() RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(name, ', ' ORDER BY place) FROM csv_column);

CREATE FUNCTION pg_temp.named_column(wanted text) RETURNS csv_column LANGUAGE plpgsql AS $$
DECLARE
    match csv_column;
BEGIN
    SELECT * INTO match FROM csv_column WHERE lower(wanted) IN (lower(name), word, place::text)
    ORDER BY name = wanted DESC, place;
    IF NOT FOUND THEN
        RAISE 'there is no column "%"', wanted
            USING HINT = format('The columns are %s.', pg_temp.column_names());
    END IF;
    RETURN match;
END $$;

CREATE FUNCTION pg_temp.time_column() RETURNS csv_column LANGUAGE plpgsql AS $$
DECLARE
    wanted text := (SELECT time FROM option);
    match csv_column;
BEGIN
    IF wanted <> '' THEN
        RETURN pg_temp.named_column(wanted);
    END IF;
    SELECT * INTO match FROM csv_column
    WHERE has_dates OR has_numbers AND word ~ '^(date|datum|time|timestamp|ts|unix|year|month|day)$'
    ORDER BY has_dates DESC, place;
    IF NOT FOUND THEN
        RAISE 'found no column of dates or times'
            USING HINT = format('Pass --time with one of: %s. Or pass --delimiter.', pg_temp.column_names());
    END IF;
    RETURN match;
END $$;

CREATE FUNCTION pg_temp.value_column(times csv_column) RETURNS csv_column LANGUAGE plpgsql AS $$
DECLARE
    wanted text := (SELECT value FROM option);
    candidates csv_column[] := ARRAY(
        SELECT c FROM csv_column c WHERE has_numbers AND place <> times.place
           AND NOT (place = 1 AND name ~ '^(column 1|#|index|Unnamed: 0)$') ORDER BY place);
    closing csv_column;
BEGIN
    IF wanted <> '' THEN
        RETURN pg_temp.named_column(wanted);
    ELSIF cardinality(candidates) = 1 THEN
        RETURN candidates[1];
    ELSIF cardinality(candidates) = 0 THEN
        RAISE 'found no column of numbers among %', pg_temp.column_names();
    END IF;
    SELECT c.* INTO closing FROM unnest(candidates) c,
         unnest('{^close,^(closing|schluss|clôture|cierre),^adj.*close,^(last|zuletzt|dernier)$,^price$}'::text[])
             WITH ORDINALITY p (pattern, preference)
    WHERE word ~ pattern ORDER BY preference, place;
    IF NOT FOUND THEN
        RAISE 'several columns hold numbers' USING HINT = format('Pass --value with one of: %s.',
            (SELECT string_agg(name, ', ') FROM unnest(candidates)));
    END IF;
    RETURN closing;
END $$;

CREATE TABLE data_row (line int, cells text[], time_cell text, value_cell text, time timestamp);

-- Totals, footnotes and repeated headers are left out, and said to be. Other faults are errors.
CREATE PROCEDURE pg_temp.collect_rows(times csv_column, vals csv_column) LANGUAGE plpgsql AS $$
DECLARE
    clock int := (SELECT place FROM csv_column WHERE has_clocks AND place = times.place + 1);
    usual int := (SELECT mode() WITHIN GROUP (ORDER BY fields) FROM csv_row);
    odd record;
BEGIN
    INSERT INTO data_row
    SELECT line, cells, concat_ws(' ', cells[times.place], cells[clock]), cells[vals.place]
    FROM csv_row, layout WHERE line >= first_line;
    FOR odd IN DELETE FROM data_row
        WHERE time_cell !~ '\d' AND (time_cell <> '' OR NOT pg_temp.is_number(value_cell) OR cells::text ~* 'total|sum')
           OR time_cell ~ '^(#|[[:alpha:]]{2})' AND NOT pg_temp.is_date(time_cell) AND pg_temp.is_missing(value_cell)
        RETURNING *
    LOOP
        RAISE NOTICE 'Left out line %, which has no time: %', odd.line, left(array_to_string(odd.cells, ' '), 60);
    END LOOP;
    SELECT line, fields INTO odd FROM data_row JOIN csv_row USING (line)
    WHERE array_to_string(data_row.cells[usual + 1:], '') <> '' ORDER BY line;
    IF FOUND THEN
        RAISE 'line % has % fields, and most lines have %', odd.line, odd.fields, usual
            USING HINT = 'Put quotes around a field that holds the delimiter.';
    END IF;
END $$;

CREATE FUNCTION pg_temp.decimal_mark() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    chosen text := (SELECT nullif(mark, '') FROM option);
    odd data_row;
BEGIN
    -- The mark that reads more of the file wins, so one column can settle another.
    chosen := coalesce(chosen, (
        SELECT CASE sign(count(pg_temp.to_value(cell, 'point')) - count(pg_temp.to_value(cell, 'comma')))
               WHEN 1 THEN 'point' WHEN -1 THEN 'comma' END
        FROM (SELECT cell FROM head_cell, layout WHERE line >= first_line
              UNION ALL SELECT value_cell FROM data_row) cells));
    IF chosen IS NULL THEN
        SELECT * INTO odd FROM data_row, option
        WHERE pg_temp.to_value(value_cell, 'point') <> pg_temp.to_value(value_cell, 'comma')
          AND (delimiter <> ',' OR value_cell ~ ',') ORDER BY line;
        IF FOUND THEN
            RAISE '"%" on line % could have a decimal mark or a thousands separator', odd.value_cell, odd.line
                USING HINT = 'Pass --decimal point or --decimal comma.';
        END IF;
        chosen := 'point';
    END IF;
    SELECT * INTO odd FROM data_row
    WHERE NOT pg_temp.is_missing(value_cell) AND pg_temp.to_value(value_cell, chosen) IS NULL ORDER BY line;
    IF FOUND THEN
        RAISE '"%" on line % is not a number with a decimal %', odd.value_cell, odd.line, chosen
            USING HINT = 'Correct it or leave it empty. Or pass --value or --decimal.';
    END IF;
    RETURN chosen;
END $$;

-- The order that reads the most dates, then the one in which the file is best sorted.
CREATE FUNCTION pg_temp.date_order() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    chosen text := (SELECT nullif(dates, '') FROM option);
    sample data_row;
    best text[];
BEGIN
    SELECT * INTO sample FROM data_row WHERE time_cell ~ '(^| )\d\d?[-/.] ?\d\d?[-/.] ?\d' ORDER BY line;
    IF chosen IS NOT NULL OR NOT FOUND THEN
        RETURN coalesce(chosen, 'dmy');
    END IF;
    SELECT array_agg(candidate) INTO best FROM (
        SELECT candidate, rank() OVER (ORDER BY count(time) DESC,
                   least(count(*) FILTER (WHERE time < before), count(*) FILTER (WHERE time > before)))
        FROM (SELECT candidate, time, lag(time) OVER (PARTITION BY candidate ORDER BY line) AS before
              FROM (SELECT line, time_cell FROM data_row) p, unnest('{dmy,mdy,ymd}'::text[]) candidate,
                   pg_temp.to_time(time_cell, candidate, false) time) readings
        GROUP BY candidate) ranked
    WHERE rank = 1;
    -- Only day-first countries write dates with dots.
    IF 'dmy' = ANY (best) AND sample.time_cell ~ '^\d+\.' THEN
        RETURN 'dmy';
    ELSIF cardinality(best) > 1 THEN
        RAISE 'dates such as "%" on line % can be read in more than one order', sample.time_cell, sample.line
            USING HINT = format('Pass --dates %s.', array_to_string(best, ' or --dates '));
    END IF;
    RETURN best[1];
END $$;

CREATE PROCEDURE pg_temp.read_times() LANGUAGE plpgsql AS $$
DECLARE
    date_order text := pg_temp.date_order();
    odd data_row;
BEGIN
    UPDATE data_row SET time = pg_temp.to_time(time_cell, date_order, false);
    SELECT * INTO odd FROM data_row WHERE time IS NULL OR NOT isfinite(time) ORDER BY line;
    IF FOUND THEN
        RAISE '"%" on line % is not a date or time', odd.time_cell, odd.line
            USING HINT = 'Correct it. Or pass --time or --dates.';
    END IF;
    -- Daily bars keep their local day. Within a day, offsets tell the hours of a clock change apart.
    IF (SELECT count(DISTINCT time::time) > 1 AND bool_or(time_cell ~ ':\d\d ?[-+]\d') FROM data_row) THEN
        UPDATE data_row SET time = pg_temp.to_time(time_cell, date_order, true);
        RAISE NOTICE 'Times are shown in UTC.';
    END IF;
END $$;

-- When times repeat, a column of labels that makes them unique names the series.
CREATE FUNCTION pg_temp.id_column() RETURNS csv_column LANGUAGE sql
RETURN (SELECT CASE WHEN id <> '' THEN pg_temp.named_column(id) ELSE (
            SELECT c FROM csv_column c,
                 LATERAL (SELECT count(*) AS all_rows, count(DISTINCT time) AS times,
                                 count(DISTINCT cells[place]) AS labels,
                                 count(DISTINCT (cells[place], time)) AS pairs FROM data_row) counts
            WHERE NOT (has_numbers OR has_dates OR has_clocks)
              AND times < all_rows AND pairs = all_rows AND labels * 2 < all_rows
            ORDER BY labels, place LIMIT 1) END
        FROM option);

CREATE TABLE history (id text, time timestamp, value numeric);

DO $$
DECLARE
    times csv_column;
    vals csv_column;
    ids csv_column;
    mark text;
BEGIN
    IF (SELECT first_line FROM layout) IS NULL THEN
        RAISE 'found no rows with a time and a number'
            USING HINT = 'The file needs a column of each. If it has them, pass --delimiter.';
    END IF;
    times := pg_temp.time_column();
    vals := pg_temp.value_column(times);
    CALL pg_temp.collect_rows(times, vals);
    mark := pg_temp.decimal_mark();
    CALL pg_temp.read_times();
    ids := pg_temp.id_column();
    INSERT INTO history SELECT cells[ids.place], time, pg_temp.to_value(value_cell, mark) FROM data_row;
    RAISE NOTICE 'Forecasting "%" by "%"%.', vals.name, times.name,
        coalesce(' for each "' || ids.name || '"', '');
END $$;
