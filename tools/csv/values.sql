-- Numbers and times as people write them.

CREATE FUNCTION pg_temp.is_missing(cell text) RETURNS bool LANGUAGE sql IMMUTABLE
RETURN coalesce(cell, '') ~* '^([-–—.?]*|#?n/?a|n\.a\.|nan|null|none)$';

-- Leaves a sign, digits and marks: no currency, percent sign, spaces or accountant's brackets.
CREATE FUNCTION pg_temp.bare_number(cell text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN regexp_replace(
    regexp_replace(translate(cell, E'−– \u00A0\u202F\u2009''’', '--'),
                   '[A-Z]{0,2}\$|[€£¥₹₩₽₺₪%]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|kr\.?|zł|Kč', '', 'g'),
    '^\((.+)\)$|^([^-]+)-$', '-\1\2');

-- NULL if the cell is no number with this decimal mark, 'point' or 'comma'.
CREATE FUNCTION pg_temp.to_value(cell text, mark text) RETURNS numeric LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    bare text := pg_temp.bare_number(cell);
BEGIN
    IF mark = 'comma' THEN
        bare := translate(bare, '.,', ',.');
    END IF;
    IF bare ~* '^[-+]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)(e[-+]?\d{1,3})?$' THEN
        RETURN replace(bare, ',', '');
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION pg_temp.is_number(cell text) RETURNS bool LANGUAGE sql IMMUTABLE
RETURN coalesce(pg_temp.to_value(cell, 'point'), pg_temp.to_value(cell, 'comma')) IS NOT NULL;

CREATE FUNCTION pg_temp.is_clock(cell text) RETURNS bool LANGUAGE sql IMMUTABLE
RETURN cell ~* '^\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?$';

CREATE FUNCTION pg_temp.is_date(cell text) RETURNS bool LANGUAGE sql IMMUTABLE
RETURN cell ~* ('^(\d{1,4}(-\d\d?-|/\d\d?/|\. ?\d\d?\. ?)\d{1,4}([ T,.].*)?|\d{4}[-/M]\d\d?|\d\d?/\d{4}'
                '|\d{4}[- ]?Q[1-4]|Q[1-4][- ]?\d{4}|\d{4}年.*|(19|20)\d\d[01]\d[0-3]\d([ T].*)?'
                '|([a-z]+,? )?([\dstndrh]+\W+)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d.*'
                '|[a-z]+,? \d+[-/.]\d+[-/.]\d+)$');

-- Rewrites the spellings that PostgreSQL does not read. A month or quarter becomes its first day.
CREATE FUNCTION pg_temp.plain_time(cell text) RETURNS text LANGUAGE sql STABLE
RETURN CASE
    WHEN cell ~ '^\d{4}-\d\d-\d\d' THEN cell
    WHEN cell ~ '^\d{4}$' THEN cell || '-01-01'
    WHEN cell ~ '^(19|20)\d\d(0\d|1[0-2])$' THEN cell || '01'
    WHEN cell ~ '^\d{5}(\.\d+)?$' -- a spreadsheet's count of days
        THEN (timestamp '1899-12-30' + round(cell::numeric * 86400) * interval '1 second')::text
    WHEN cell ~ '^\d{9,10}$' THEN to_timestamp(cell::numeric)::text
    WHEN cell ~ '^\d{12,13}$' THEN to_timestamp(cell::numeric / 1000)::text
    WHEN cell ~* '^\d{4}[-/M]\d\d?$' THEN regexp_replace(cell, '\D', '-') || '-01'
    WHEN cell ~ '^\d\d?/\d{4}$' THEN regexp_replace(cell, '(.*)/(.*)', '\2-\1-01')
    WHEN cell ~* '^[a-z]+\W+\d{4}$' THEN '1 ' || regexp_replace(cell, '\W+', ' ')
    WHEN cell ~* '^[a-z]+-\d\d$' THEN to_date(cell, 'Mon-YY')::text
    WHEN cell ~* 'Q[1-4]' THEN format('%s-%s-01', substring(cell, '\d{4}'),
                                      3 * substring(upper(cell), 'Q(\d)')::int - 2)
    ELSE regexp_replace(regexp_replace(translate(cell, '年月日', '-- '), '(?<=\d)(st|nd|rd|th)\M', ''),
                        '^(\d+)\. ?(\d+)\. ?(\d+)\.?', '\1/\2/\3')
END;

-- Sets the order of day and month, so each call stands alone. NULL if the cell is no time.
CREATE FUNCTION pg_temp.to_time(cell text, date_order text, keep_offset bool) RETURNS timestamp
LANGUAGE plpgsql AS $$
DECLARE
    plain text;
BEGIN
    plain := pg_temp.plain_time(cell);
    PERFORM set_config('DateStyle', date_order, true);
    RETURN CASE WHEN keep_offset THEN plain::timestamptz AT TIME ZONE 'UTC' ELSE plain::timestamp END;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;
