# A publication of all tables carries models to a subscriber, which has its own built-in model.
use Test::More;
use TransformerTest;
use Workload;

my $publisher = start_node('publisher', init => { allows_streaming => 'logical' });
my $subscriber = start_node('subscriber', conf => 'wal_retrieve_retry_interval = 100ms');
my $address = $publisher->connstr('postgres') =~ s/'/''/gr;

create_tables($_) for $publisher, $subscriber;
sql($subscriber, 'TRUNCATE prices, reviews');
load_models($publisher);
sql($publisher, 'CREATE PUBLICATION everything FOR ALL TABLES');
sql($subscriber,
	"CREATE SUBSCRIPTION copy CONNECTION '$address' PUBLICATION everything WITH (disable_on_error = true)");
wait_until($subscriber, q{SELECT bool_and(srsubstate IN ('r', 's') OR NOT subenabled) FROM pg_subscription_rel, pg_subscription});
is(sql($subscriber, 'SELECT subenabled FROM pg_subscription'), 't', 'the first copy has no conflict')
  or die PostgreSQL::Test::Utils::slurp_file($subscriber->logfile);

my $before = results($publisher);
same_results($subscriber, $before, 'after the first copy');

sql($publisher, <<~'SQL');
	UPDATE transformer.weights SET data = decode(repeat('00', length(data)), 'hex')
	WHERE model = 'vanilla' AND tensor LIKE '%decoder.layers.0.linear2.weight';
	SQL
load_fixture($publisher, 'second', 'vanilla');
load_fixture($publisher, 'dropped', 'vanilla');
sql($publisher, "SELECT transformer.drop_model('dropped')");

my $after = results($publisher);
isnt($after->{'forecasts of each model'}, $before->{'forecasts of each model'}, 'the models have changed');
$publisher->wait_for_catchup('copy');
same_results($subscriber, $after, 'after an update, a load and a drop');

done_testing();
