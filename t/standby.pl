# A hot standby runs the primary's models, follows changes to them, and can take over.
use File::Find;
use Test::More;
use TransformerTest;
use Workload;

my $primary = start_node('primary', init => { allows_streaming => 1 });

create_workload($primary);
my $before = results($primary);
$primary->backup('base');

my @cached;
find(sub { push @cached, $_ if -f && $File::Find::dir =~ /pgsql_tmp/ }, $primary->backup_dir);
is("@cached", '', 'a base backup leaves the cache out');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
same_results($standby, $before, 'on a standby');
like(sql_error($standby, "SELECT transformer.drop_model('t5')"), qr/ERROR:  25006/, 'which changes no model');

load_fixture($primary, 'tuned', 'vanilla');
my $replaced = results($primary);
isnt($replaced->{'forecasts of each model'}, $before->{'forecasts of each model'}, 'a model is replaced');
$primary->wait_for_catchup($standby);
same_results($standby, $replaced, 'after the replacement');

$standby->promote;
load_fixture($standby, 'tuned', 'vanilla');
same_results($standby, $replaced, 'after promotion');

done_testing();
