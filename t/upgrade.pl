# pg_upgrade keeps models and jobs. OLD_POSTGRES may name an older installation to upgrade from.
use PostgreSQL::Test::Utils;
use Test::More;
use TransformerTest;
use Workload;

my $old = start_node('old', new => { install_path => $ENV{OLD_POSTGRES} }, initdb => ['--data-checksums']);
my $new = init_node('new', initdb => ['--data-checksums']);

create_workload($old);
my $before = results($old);

# Some minor versions mark every column with an option that earlier minors of a later major reject.
sql($old, "UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ '^{pg_attver=[0-9]+}\$'")
  if $ENV{OLD_POSTGRES};
$old->stop;

chdir $new->basedir;
command_ok(
	[
		'pg_upgrade', '--no-sync',
		'--old-datadir' => $old->data_dir,
		'--new-datadir' => $new->data_dir,
		'--old-bindir' => $old->config_data('--bindir'),
		'--socketdir' => $new->host,
		'--old-port' => $old->port,
		'--new-port' => $new->port
	],
	'pg_upgrade from ' . $old->pg_version . ' to ' . $new->pg_version);
chdir $ENV{TESTDIR};

$new->start;
same_results($new, $before, 'after pg_upgrade');
sql($new, "INSERT INTO prices VALUES ('S1', '2024-04-30', 112); SELECT transformer.run_job('nightly')");
is(sql($new, 'SELECT count(*) FROM nightly_forecasts'), 4 * 3 + 3, 'the job goes on');
like(sql_error($new, "SELECT transformer.drop_model('builtin')"), qr/ERROR.*builtin/, 'builtin is still protected');

done_testing();
