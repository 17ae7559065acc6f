# Preloading is not needed, does no harm, and starts no thread in the postmaster.
use PostgreSQL::Test::Utils;
use Test::More;
use TransformerTest;
use Workload;

my $node = start_node('preload');

create_workload($node);
my $before = results($node);

$node->append_conf('postgresql.conf', 'shared_preload_libraries = transformer');
$node->restart;
same_results($node, $before, 'preloaded');

my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
like(slurp_file("/proc/$postmaster/status"), qr/^Threads:\s+1$/m, 'the postmaster has one thread');

sql($node, 'CREATE DATABASE other');
is(sql($node, 'SELECT upper(relname) FROM pg_class WHERE oid = 1259', 'other'),
	'PG_CLASS', 'a database without the extension works');

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''\nsession_preload_libraries = transformer");
$node->restart;
same_results($node, $before, 'preloaded by each session');

done_testing();
