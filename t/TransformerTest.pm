# What the TAP tests share. Using it also turns on strict and warnings.
package TransformerTest;

use strict;
use warnings;

use Cwd qw(abs_path);
use Exporter;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(init_node start_node sql sql_error create_prices fixture load_fixture wait_until has_pg_cron);

# PostgreSQL 15's modules write the reason for dying only to a log, which goes with the server.
$SIG{__DIE__} //= sub { diag "died: $_[0]" unless $^S // 1 };

sub import
{
	strict->import;
	warnings->import;
	goto &Exporter::import;
}

# A UTF-8 server, not yet started. Options: conf => 'lines of postgresql.conf', initdb => [flags],
# and new => {...} and init => {...} for Cluster's methods of those names.
sub init_node
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name, %{ $options{new} // {} });

	$node->init(extra => [ '--encoding=UTF8', '--no-locale', @{ $options{initdb} // [] } ],
		%{ $options{init} // {} });
	$node->append_conf('postgresql.conf', "log_statement = none\ntimezone = UTC");
	$node->append_conf('postgresql.conf', $options{conf} // '');
	return $node;
}

# The same, running, with the extension in database "postgres".
sub start_node
{
	my $node = init_node(@_);

	$node->start;
	sql($node, 'CREATE EXTENSION transformer');
	return $node;
}

# The output of statements that must succeed.
sub sql
{
	my ($node, $statements, $database) = @_;

	return $node->safe_psql($database // 'postgres', $statements);
}

# What statements print on standard error, as in "ERROR:  22023: message".
sub sql_error
{
	my ($node, $statements, $database) = @_;
	my (undef, undef, $error) =
	  $node->psql($database // 'postgres', "\\set VERBOSITY verbose\n$statements");

	return $error;
}

# prices(symbol, day, close): series S1, S2, ... with a weekly cycle, from 2024-01-01.
sub create_prices
{
	my ($node, %options) = @_;
	my ($series, $days) = ($options{series} // 4, $options{days} // 120);

	sql($node, <<~"SQL", $options{database});
		CREATE TABLE prices (symbol text, day date, close float8, PRIMARY KEY (symbol, day));
		INSERT INTO prices
		SELECT 'S' || s, date '2024-01-01' + d, 100 + s + d / 10.0 + 5 * sin(2 * pi() * d / 7) + sin(d * d + s)
		FROM generate_series(1, $series) s, generate_series(0, $days - 1) d;
		SQL
	return;
}

# The absolute path of something in test/fixtures.
sub fixture
{
	my ($name) = @_;

	return abs_path("test/fixtures/$name");
}

# Loads the checkpoint in test/fixtures/$folder as model $name.
sub load_fixture
{
	my ($node, $name, $folder, $database) = @_;
	my $path = fixture($folder);

	sql($node, "SELECT transformer.load_model('$name', '$path', replace => true)", $database);
	return;
}

sub has_pg_cron
{
	my ($libraries) = run_command([ 'pg_config', '--pkglibdir' ]);

	return -e "$libraries/pg_cron.so";
}

# Returns once a query gives true.
sub wait_until
{
	my ($node, $query, $database) = @_;

	$node->poll_query_until($database // 'postgres', $query) or die "timed out waiting for: $query";
	return;
}

1;
