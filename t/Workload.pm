# A database that uses each part of the extension, and its results, to compare before and after.
package Workload;

use Exporter qw(import);
use Test::More;
use TransformerTest;

our @EXPORT = qw(create_tables load_models create_workload results same_results);

sub create_tables
{
	my ($node, $database) = @_;

	create_prices($node, database => $database);
	sql($node, <<~'SQL', $database);
		CREATE TABLE reviews (id int PRIMARY KEY, body text);
		INSERT INTO reviews VALUES (1, 'The cat eats the fish.'), (2, 'It is late. We go home.');
		SQL
	return;
}

sub load_models
{
	my ($node, $database) = @_;

	load_fixture($node, $_, $_, $database) for qw(vanilla t5 gpt2);
	return;
}

# Also a trained model, a job that has run, and a materialized view over a model.
sub create_workload
{
	my ($node, $database) = @_;

	create_tables($node, $database);
	load_models($node, $database);
	sql($node, <<~'SQL', $database);
		SELECT FROM transformer.train('tuned', 'prices', 'day', 'close', 5, '{symbol}',
		                              base => 'vanilla', config => '{"max_steps": 2, "context": 8, "d_model": 16,
		                              "heads": 2, "d_ff": 32, "encoder_layers": 1, "decoder_layers": 1}');
		SELECT transformer.schedule('nightly', NULL, 'prices', 'day', 'close', 3, '{symbol}', 'tuned');
		SELECT transformer.run_job('nightly');
		CREATE MATERIALIZED VIEW outlook AS SELECT symbol, forecast(day, close, 2, 'tuned') FROM prices GROUP BY 1;
		SQL
	return;
}

my %queries = (
	'models' => 'SELECT name, family, parameters, config FROM transformer.models ORDER BY name',
	'weights' => q{SELECT model, md5(string_agg(digest::text, '' ORDER BY tensor COLLATE "C", chunk))
	               FROM transformer.weights GROUP BY 1 ORDER BY 1},
	'built-in forecasts' => q{SELECT * FROM forecast('prices', id_cols => '{symbol}') ORDER BY series, step},
	'forecasts of each model' => q{SELECT name, symbol, forecast(day, close, 3, name)
	                               FROM prices, transformer.models WHERE task = 'forecast' GROUP BY 1, 2 ORDER BY 1, 2},
	'exact forecasts' => q{SET transformer.precision = exact;
	                       SELECT forecast(day, close, 3) FROM prices GROUP BY symbol ORDER BY symbol},
	'backtests' => q{SELECT * FROM backtest('prices', 'day', 'close', 3, '{symbol}', origins => 3) ORDER BY 1},
	'translations' => q{SELECT translate_text(body, 'en', 'de', 't5', max_tokens => 8) FROM reviews ORDER BY id},
	'completions' => q{SELECT complete(body, 'gpt2', max_tokens => 8) FROM reviews ORDER BY id});

sub results
{
	my ($node, $database) = @_;

	return { map { $_ => sql($node, $queries{$_}, $database) || die "there are no $_" } keys %queries };
}

# Fast precision promises equal bits, and exact gives them for equal batches on one machine.
sub same_results
{
	my ($node, $expected, $situation, $database) = @_;
	my $actual = results($node, $database);
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($actual->{$_}, $expected->{$_}, "$situation: the same $_") for sort keys %queries;
	return;
}

1;
