# A dump carries models, jobs and grants, whether it is restored serially or in parallel.
use PostgreSQL::Test::Utils;
use Test::More;
use TransformerTest;
use Workload;

my $node = start_node('dump');
my $folder = PostgreSQL::Test::Utils::tempdir;
my $grant = q{SELECT has_function_privilege('analyst', 'transformer.drop_model'::regproc, 'EXECUTE')};
my $stored = 'SELECT name FROM transformer.jobs; SELECT count(*) FROM transformer.job_runs; TABLE outlook ORDER BY 1';

create_workload($node);
sql($node, 'CREATE ROLE analyst; GRANT EXECUTE ON FUNCTION transformer.drop_model TO analyst');
my ($before, $stored_before) = (results($node), sql($node, $stored));

$node->command_checks_all([ 'pg_dump', '--format', $_, '--file', "$folder/$_", 'postgres' ],
	0, [], [qr/\A\z/], "a $_ dump, without warnings")
  for qw(plain custom directory);
unlike(slurp_file("$folder/plain"), qr/^builtin\t/m, 'the built-in model is left out');

my %restores = (
	script => [ 'psql', '--no-psqlrc', '--set=ON_ERROR_STOP=1', '--file', "$folder/plain" ],
	serial => [ 'pg_restore', '--single-transaction', "$folder/custom" ],
	parallel => [ 'pg_restore', '--jobs=4', "$folder/directory" ]);

for my $how (sort keys %restores)
{
	sql($node, "CREATE DATABASE $how");
	$node->command_ok([ @{ $restores{$how} }, '--dbname', $how ], "$how restore");
	same_results($node, $before, "$how restore", $how);
	is(sql($node, $stored, $how), $stored_before, "$how restore: the same jobs and materialized view");
	is(sql($node, $grant, $how), 't', "$how restore: the same grants");
	sql($node, "INSERT INTO prices VALUES ('S1', '2024-04-30', 112); SELECT transformer.run_job('nightly')", $how);
	is(sql($node, 'SELECT count(*) FROM nightly_forecasts', $how), 4 * 3 + 3, "$how restore: the job goes on");
}

done_testing();
