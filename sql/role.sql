-- A login role, rumen_worker, that can read Mnestra and write Rumen's three tables, and nothing more.
--
-- Run it after `rumen migrate`, as the tables' owner, who needs CREATEROLE but no superuser. Run it
-- again after an upgrade of Mnestra: recreating the search drops the right to call it.
-- It sets no password. In psql:  \password rumen_worker
DO $$
DECLARE
    ledger regnamespace;
    mnestra regnamespace;
    vectors regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'vector');
    home regnamespace;
    wanted record;
    target regclass;
    search regprocedure;
BEGIN
    -- A schema on the search path wins, as it does for Rumen itself.
    SELECT n.oid INTO ledger FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = 'rumen_alembic_version'
    ORDER BY array_position(current_schemas(false), n.nspname), n.nspname LIMIT 1;
    SELECT n.oid INTO mnestra FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname IN ('memory_items', 'memory_sessions') GROUP BY n.oid, n.nspname HAVING count(*) = 2
    ORDER BY array_position(current_schemas(false), n.nspname), n.nspname LIMIT 1;

    IF ledger IS NULL THEN
        RAISE EXCEPTION 'Rumen''s tables are not in this database.' USING HINT = 'Run `rumen migrate` first.';
    END IF;
    IF mnestra IS NULL THEN
        RAISE WARNING 'This database holds no Mnestra, so rumen_worker can work on file sources only.';
    END IF;

    IF to_regrole('rumen_worker') IS NULL THEN
        CREATE ROLE rumen_worker LOGIN;
    END IF;

    -- A GRANT that the grantor may not give is only a warning, so each one is checked.
    IF NOT has_database_privilege('rumen_worker', current_database(), 'CONNECT') THEN
        EXECUTE format('GRANT CONNECT ON DATABASE %I TO rumen_worker', current_database());
        IF NOT has_database_privilege('rumen_worker', current_database(), 'CONNECT') THEN
            RAISE EXCEPTION '% may not grant CONNECT on this database.', current_user
                USING HINT = 'Have its owner create rumen_worker and grant that, then run this again.';
        END IF;
    END IF;

    FOR home IN
        SELECT unnest(ARRAY[ledger, mnestra, vectors])
        UNION SELECT pronamespace FROM pg_proc WHERE proname = 'memory_hybrid_search' AND mnestra IS NOT NULL
              AND (pronamespace = mnestra OR pg_function_is_visible(oid))
    LOOP
        CONTINUE WHEN home IS NULL OR has_schema_privilege('rumen_worker', home, 'USAGE');
        EXECUTE format('GRANT USAGE ON SCHEMA %s TO rumen_worker', home);
        IF NOT has_schema_privilege('rumen_worker', home, 'USAGE') THEN
            RAISE EXCEPTION '% may not grant USAGE on the schema %.', current_user, home
                USING HINT = 'Have its owner create rumen_worker and grant that, then run this again.';
        END IF;
    END LOOP;

    FOR wanted IN
        SELECT * FROM (VALUES
            (mnestra, 'memory_sessions', 'SELECT', 'SELECT'),
            (mnestra, 'memory_items', 'SELECT', 'SELECT'),
            (mnestra, 'memory_relationships', 'SELECT', 'SELECT'),  -- older stores have none
            (ledger, 'rumen_alembic_version', 'SELECT', 'SELECT'),
            (ledger, 'rumen_jobs', 'SELECT, INSERT, UPDATE, DELETE', 'ALL'),  -- idle jobs are pruned
            (ledger, 'rumen_insights', 'SELECT, INSERT, UPDATE', 'ALL'),
            (ledger, 'rumen_questions', 'SELECT, INSERT, UPDATE', 'ALL')
        ) rights (place, name, privileges, commands) WHERE place IS NOT NULL
    LOOP
        CONTINUE WHEN wanted.name = 'memory_relationships'
            AND to_regclass(format('%s.%I', wanted.place, wanted.name)) IS NULL;
        target := format('%s.%I', wanted.place, wanted.name);
        EXECUTE format('REVOKE ALL ON %s FROM rumen_worker', target);
        EXECUTE format('GRANT %s ON %s TO rumen_worker', wanted.privileges, target);
        -- Also where row security is still off: a later Mnestra turns it on. Views take no policy.
        CONTINUE WHEN (SELECT relkind NOT IN ('r', 'p') FROM pg_class WHERE oid = target)
            OR EXISTS (SELECT FROM pg_policy WHERE polrelid = target AND polname = 'rumen_worker'
                                               AND 'rumen_worker'::regrole = ANY (polroles));
        EXECUTE format(
            'CREATE POLICY rumen_worker ON %s FOR %s TO rumen_worker USING (true)', target, wanted.commands
        );
    END LOOP;

    FOR search IN
        SELECT oid FROM pg_proc WHERE proname = 'memory_hybrid_search' AND mnestra IS NOT NULL
                                  AND (pronamespace = mnestra OR pg_function_is_visible(oid))
    LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO rumen_worker', search);
    END LOOP;

    -- The role has to find the same tables as its administrator.
    IF ledger::text <> 'public' OR mnestra::text <> 'public' THEN
        EXECUTE format(
            'ALTER ROLE rumen_worker IN DATABASE %I SET search_path = %s',
            current_database(), concat_ws(', ', ledger, mnestra, vectors)
        );
    END IF;
END $$;
