CREATE FUNCTION transformer.install_builtin() RETURNS void
    AS 'MODULE_PATHNAME', 'transformer_install_builtin' LANGUAGE C;
SELECT transformer.install_builtin();
DROP FUNCTION transformer.install_builtin();

CREATE FUNCTION transformer.protect_builtin() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A logical subscriber has a copy of its own, so it skips the publisher's rows.
    IF TG_OP = 'INSERT' AND current_setting('session_replication_role') = 'replica' THEN
        RETURN NULL;
    END IF;
    RAISE feature_not_supported USING
        MESSAGE = 'model "builtin" cannot be changed or dropped',
        DETAIL = 'Dumps leave it out, so a change would be lost.',
        HINT = 'Work on a copy under another name.';
END
$$;
COMMENT ON FUNCTION transformer.protect_builtin() IS 'Refuses changes to the rows of the built-in model';

DO $$
DECLARE
    guard record;
BEGIN
    FOR guard IN
        SELECT relation, event, 'protect_builtin_' || pg_catalog.lower(event) AS name,
               pg_catalog.format(scope, key) AS scope
        FROM (VALUES ('models', 'name'), ('weights', 'model'), ('files', 'model')) AS r (relation, key),
             (VALUES ('INSERT', $s$ROW WHEN (NEW.%I = 'builtin')$s$),
                     ('UPDATE', $s$ROW WHEN (OLD.%I = 'builtin' OR NEW.%1$I = 'builtin')$s$),
                     ('DELETE', $s$ROW WHEN (OLD.%I = 'builtin')$s$),
                     ('TRUNCATE', 'STATEMENT')) AS e (event, scope)
    LOOP
        EXECUTE pg_catalog.format($s$
            CREATE TRIGGER %1$I BEFORE %3$s ON transformer.%2$I FOR EACH %4$s
                EXECUTE FUNCTION transformer.protect_builtin();
            ALTER TABLE transformer.%2$I ENABLE ALWAYS TRIGGER %1$I;
            COMMENT ON TRIGGER %1$I ON transformer.%2$I IS 'Keeps the built-in model as it was installed'
            $s$, guard.name, guard.relation, guard.event, guard.scope);
    END LOOP;
END
$$;

