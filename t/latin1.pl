# A LATIN1 database gives the results of a UTF-8 one, for each character that it can hold.
use Encode qw(decode encode);
use Test::More;
use TransformerTest;
use Workload;

local $ENV{PGCLIENTENCODING} = 'UTF8';
my $node = start_node('latin1');

sql($node, "CREATE DATABASE latin1 ENCODING 'LATIN1' TEMPLATE template0");
sql($node, 'CREATE EXTENSION transformer', 'latin1');
for my $database (qw(postgres latin1))
{
	create_tables($node, $database);
	load_models($node, $database);
	load_fixture($node, 'modèle', 'vanilla', $database);
	sql($node, <<~'SQL', $database);
		UPDATE prices SET symbol = 'Köln' WHERE symbol = 'S1';
		INSERT INTO reviews VALUES (3, 'Grüße aus Köln. Ça coûte 5 £.');
		CREATE VIEW "Umsätze" AS SELECT symbol AS "Straße", 'Österreich' AS "Land", day, close AS "Größe" FROM prices;
		SQL
}

# Encode, like the extension, writes "?" for a character that LATIN1 lacks.
sub narrowed { return encode('UTF-8', decode('latin1', encode('latin1', decode('UTF-8', $_[0])))) }

my $wide = results($node);
same_results($node, { map { $_ => narrowed($wide->{$_}) } keys %$wide }, 'in LATIN1', 'latin1');

my %queries = (
	'tokens' => q{SELECT transformer.tokenize(body, 'gpt2'), transformer.tokenize(body, 't5') FROM reviews ORDER BY id},
	'several ids' => q{SELECT * FROM forecast('"Umsätze"', 'day', 'Größe', 1, '{Straße,Land}') ORDER BY 1},
	'plot' => q{SELECT forecast_plot('"Umsätze"', id_cols => '{Straße}')},
	'attention' => q{SELECT DISTINCT key_pos, key_token FROM transformer.attention('Köln'::text, 't5') ORDER BY 1, 2});

is(sql($node, $queries{$_}, 'latin1'), narrowed(sql($node, $queries{$_})), "the same $_") for sort keys %queries;
is(sql($node, q{SELECT transformer.detokenize(transformer.tokenize('Grüße', 'gpt2'), 'gpt2')}, 'latin1'),
	'Grüße', 'text survives the tokenizer');
like(sql_error($node, $_, 'latin1'), qr/ERROR.*Käse/, "the error names it: $_")
  for q{SELECT forecast('"Umsätze"', 'day', 'Käse')}, q{SELECT complete('a', 'Käse')},
  q{SELECT translate_text('Hello', 'en', 'Käse', 't5')};

done_testing();
