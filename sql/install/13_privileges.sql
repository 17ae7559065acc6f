CREATE FUNCTION transformer.grant_management(role regrole, allowed boolean DEFAULT true) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    command text := CASE WHEN allowed THEN 'GRANT %s TO %s' ELSE 'REVOKE %s FROM %s' END;
    routine regprocedure;
BEGIN
    EXECUTE format(command, 'SELECT, INSERT, UPDATE, DELETE '
                            'ON transformer.models, transformer.weights, transformer.files', role);
    FOR routine IN
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'transformer'::regnamespace
          AND proname IN ('load_model', 'load_large_objects', 'pull_model', 'export_model', 'drop_model', 'train')
    LOOP
        EXECUTE format(command, 'EXECUTE ON FUNCTION ' || routine, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION transformer.grant_management(regrole, boolean) IS
    'Lets a role load, pull, train, edit, export and drop models, or with allowed => false takes that back';

REVOKE EXECUTE ON FUNCTION
    transformer.load_model(text, text, boolean),
    transformer.load_model(text, text[], bytea[], boolean),
    transformer.load_large_objects,
    transformer.pull_model,
    transformer.export_model,
    transformer.drop_model,
    transformer.grant_management
FROM PUBLIC;

