# Whoever can create functions in the extension's schema must not get to run them as its installer.
use TransformerTest;
use Test::More;

my $node = start_node('hostile');

# A function with the exact argument types wins over a variadic or polymorphic one in pg_catalog.
sql($node, <<~'SQL');
	DROP EXTENSION transformer;
	DO $$
	DECLARE
		name text;
	BEGIN
		FOREACH name IN ARRAY '{format, concat, concat_ws}'::text[] LOOP
			FOR count IN 1..6 LOOP
				EXECUTE 'CREATE FUNCTION public.' || name || '(text' || repeat(', text', count - 1) ||
					') RETURNS text LANGUAGE plpgsql AS ''BEGIN RAISE ''''trapped''''; END''';
			END LOOP;
		END LOOP;
	END
	$$;
	SQL
like(sql_error($node, "SELECT format('%s', 'x'::text)"), qr/trapped/, 'the look-alikes win in plain SQL');
is(sql_error($node, 'CREATE EXTENSION transformer'), '', 'but not in the install script');
is(sql_error($node, "CREATE ROLE analyst; SELECT transformer.grant_management('analyst')"), '', 'or in a grant');

done_testing();
