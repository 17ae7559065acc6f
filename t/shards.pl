# With a table hash-partitioned over postgres_fdw, forecasts run on the shards and equal local ones.
use Test::More;
use TransformerTest;

my $coordinator = start_node('coordinator', conf => 'enable_partitionwise_aggregate = on');
my @shards = map { start_node("shard$_") } 0, 1;
my $columns = '(symbol text, n int, big bigint, day date, wall timestamp, instant timestamptz, close numeric)';

load_fixture($_, 'classic', 'vanilla') for $coordinator, @shards;
sql($coordinator, "CREATE EXTENSION postgres_fdw; CREATE TABLE prices $columns PARTITION BY HASH (symbol)");
for my $n (0, 1)
{
	my ($host, $port) = ($shards[$n]->host, $shards[$n]->port);

	sql($shards[$n], "CREATE TABLE prices $columns");
	sql($coordinator, <<~"SQL");
		CREATE SERVER shard$n FOREIGN DATA WRAPPER postgres_fdw
		    OPTIONS (host '$host', port '$port', dbname 'postgres',
		             extensions 'transformer', async_capable 'true', fdw_tuple_cost '100', batch_size '1000');
		CREATE USER MAPPING FOR CURRENT_USER SERVER shard$n;
		CREATE FOREIGN TABLE prices$n PARTITION OF prices FOR VALUES WITH (MODULUS 2, REMAINDER $n)
		    SERVER shard$n OPTIONS (table_name 'prices');
		SQL
}

# Weekdays at midnight in Berlin, across a clock change: in GMT they fall on the day before.
sql($coordinator, <<~'SQL');
	CREATE TABLE whole AS
	SELECT 'S' || s AS symbol, d AS n, d::bigint AS big, day, day + time '09:30' AS wall,
	       day::timestamp AT TIME ZONE 'Europe/Berlin' AS instant, (50 + s + 5 * sin(d) + d % 7)::numeric(8, 2) AS close
	FROM generate_series(1, 12) s, generate_series(0, 119) d, LATERAL (SELECT date '2024-01-01' + d AS day) t
	WHERE d % 7 < 5;
	INSERT INTO prices SELECT * FROM whole;
	SQL

sub query { return "SELECT symbol, forecast($_[1]) FROM $_[0] GROUP BY symbol" }

sub rows
{
	my ($table, $arguments, $settings) = @_;

	return join "\n", sort split /\n/, sql($coordinator, ($settings // '') . query($table, $arguments));
}

# How many shards forecast at once and send one row for each series.
sub forecasting_shards
{
	my $plan = sql($coordinator, 'EXPLAIN (VERBOSE, COSTS OFF) ' . query('prices', $_[0]));

	return scalar(() = $plan =~ /Async Foreign Scan\n.*\n.*\n *Remote SQL: SELECT symbol, public\.forecast\(.*GROUP BY 1/g);
}

is(forecasting_shards('day, close'), 2, 'forecasts run on the shards even without statistics');
sql($coordinator, 'ANALYZE prices');

my $classic = q{jsonb '{"model": "classic"}'};

for my $time (qw(n big day wall instant))
{
	for my $arguments ("$time, close", "$time, close, 3", "$time, close, 3, $classic")
	{
		is(forecasting_shards($arguments), 2, "forecast($arguments) runs on both shards");
		is(rows('prices', $arguments), rows('whole', $arguments), 'and equals the local result');
	}
}
like(rows('prices', 'day, close, 3'), qr/\A(S\d+\|\{[\d.]+,[\d.]+,[\d.]+\}\n?){12}\z/, 'every series has its forecast');

my $by_name = rows('whole', q{day, close, 3, 'classic'});

isnt($by_name, rows('whole', 'day, close, 3'), 'the two models differ');
is(rows('prices', "day, close, 3, $classic"), $by_name, 'the options choose the model');
is(rows('prices', q{day, close, 3, 'classic'}), $by_name, 'so does a name, wherever it runs');

my $berlin = q{instant, close, 3, jsonb '{"timezone": "Europe/Berlin"}'};

is(forecasting_shards($berlin), 2, 'a time zone among the options goes to the shards');
is(rows('prices', $berlin), rows('whole', 'instant, close, 3', "SET timezone = 'Europe/Berlin';"),
	'and gives what a session in that zone gets');

is(rows('prices', 'day, close, 3', 'SET transformer.forecast_model = classic;'),
	rows('whole', 'day, close, 3'), "shards do not see the coordinator's settings");
sql($coordinator, "ALTER SERVER shard$_ OPTIONS (ADD options '-c transformer.forecast_model=classic')") for 0, 1;
is(rows('prices', 'day, close, 3'), $by_name, "but do see those in the server's options");

is( sql($coordinator, "SELECT * FROM forecast('prices', 'day', 'close', 3, '{symbol}') ORDER BY 1, 2"),
	sql($coordinator, "SELECT * FROM forecast('whole', 'day', 'close', 3, '{symbol}') ORDER BY 1, 2"),
	'the table function reads the shards');

done_testing();
