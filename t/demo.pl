# The demo reads a CSV as people save it, with the same result as from a clean one, or says what to pass.
use utf8;
use Encode qw(encode);
use POSIX qw(strftime);
use PostgreSQL::Test::Utils;
use Test::More;
use TransformerTest;

my $node = start_node('demo');
local $ENV{PGHOST} = $node->host;
local $ENV{PGPORT} = $node->port;
local $ENV{PGDATABASE} = 'postgres';
my $path = PostgreSQL::Test::Utils::tempdir() . '/my prices.csv';

# Returns what it prints, and its messages.
sub demo
{
	my ($text, @options) = @_;
	my %options = @options;

	unlink $path;
	append_to_file($path, encode($options{'--encoding'} // 'UTF-8', $text));
	return run_command([ 'tools/csv/forecast', $path, @options ]);
}

# Weekdays from Monday 1 January to Friday 23 February 2024, ending at 1253.50.
my @days = grep { $_ % 7 < 5 } 0 .. 53;

sub rows
{
	my ($date_format, $write) = @_;

	return map {
		$write->(strftime($date_format, gmtime(1704067200 + $_ * 86400)), sprintf('%.2f', 1200.5 + $_))
	} @days;
}

sub dated { return ("Date,Close\n", rows($_[0], sub { qq("$_[0]",$_[1]\n) })) }
sub grouped { return $_[0] =~ s/^(\d)/$1,/r }
sub german { return grouped($_[0]) =~ tr/.,/,./r }

my ($header, @clean) = dated('%F');
my $clean = join '', $header, @clean;
my ($expected) = demo($clean);

like($expected, qr/^Read 40 values from 2024-01-01 to 2024-02-23\. The last is 1253\.5\./, 'a clean file');
is( join(' ', $expected =~ /^ (\S+) \|/mg),
	join(' ', map { "2024-$_" } qw(02-26 02-27 02-28 02-29 03-01 03-04 03-05 03-06 03-07 03-08)),
	'is forecast for the next ten weekdays');

my %same = (
	'semicolons and decimal commas' =>
	  [ "Datum;Schlusskurs\n", rows('%d.%m.%Y', sub { "$_[0];" . german($_[1]) . " €\n" }) ],
	'newest first' => [ $header, reverse @clean ],
	'a byte-order mark and CRLF' => [ "\x{FEFF}", $clean =~ s/\n/\r\n/gr ],
	'no header' => [@clean],
	'a title, blank rows and a total' => [ "Prices of ACME\n\n", $header, @clean, ",\nTotal,49000\n" ],
	'tabs' => [ $clean =~ tr/,/\t/r ],
	'dollars and thousands' =>
	  [ "Date,Close/Last\n", rows('%m/%d/%Y', sub { qq($_[0],"\$) . grouped($_[1]) . qq("\n) }) ],
	'a broker\'s columns' => [
		"Date,Open,High,Low,Close,Adj Close,Volume\n",
		rows('%F 00:00:00-05:00', sub { "$_[0],1,2,3,$_[1],4,5000\n" })
	],
	'a note over two lines' => [ "Date,Close,Note\n", rows('%F', sub { qq($_[0],$_[1],"a,\n""b"""\n) }) ],
	'days since 1900' => [ $header, map { sprintf "%d,%.2f\n", 45292 + $_, 1200.5 + $_ } @days ],
	map { ("dates as $_" => [ dated($_) ]) } '%d/%m/%y', '%y-%m-%d', '%Y%m%d', '%b %d, %Y', '%d-%b-%y',
	'%A, %d %B %Y');

is((demo(join '', @{ $same{$_} }))[0], $expected, $_) for sort keys %same;
is((demo($clean, '--encoding', 'UTF-16'))[0], $expected, 'UTF-16, when named');

my $months = join '', "Month,Sales\n", map { sprintf "01/%02d/2023,%d\n", $_, 100 + $_ } 1 .. 12;
like((demo($months))[1], qr/"01\/01\/2023" on line 2.*Pass --dates dmy or --dates mdy/s, 'day or month first');
like((demo($months, '--dates', 'dmy'))[0], qr/to 2023-12-01.*^ 2024-01-01 /ms, 'day first');
like((demo($months, '--dates', 'mdy'))[0], qr/to 2023-01-12.*^ 2023-01-13 /ms, 'month first');

my $marks = join '', "Date;Price\n", rows('%F', sub { "$_[0];1.234\n" });
like((demo($marks))[1], qr/"1.234" on line 2.*Pass --decimal/s, 'a decimal mark or thousands');
like((demo($marks, '--decimal', 'point'))[0], qr/last is 1\.234\./, 'a decimal point');
like((demo($marks, '--decimal', 'comma'))[0], qr/last is 1234\./, 'thousands');

my $two = join '', "Date,Cost,Profit\n", rows('%F', sub { "$_[0],$_[1],(7.5)\n" });
like((demo($two))[1], qr/Pass --value with one of: Cost, Profit/, 'two columns of numbers');
like((demo($two, '--value', 'profit'))[0], qr/last is -7\.5\./, 'one of them, in brackets');

my $symbols = join '', "Symbol,Date,Close\n", rows('%F', sub { "A,$_[0],1\nB,$_[0],2\n" });
like((demo($symbols, '--horizon', 1))[0], qr/^ A +\| 2024-02-26 \| +1\.0+ .*^ B +\| 2024-02-26 \| +2\.0+ /ms,
	'a series for each symbol');

my $orders = join '', $header, rows('%F', sub { "$_[0],1\n$_[0],2\n" });
like((demo($orders))[1], qr/--frequency and --agg/, 'repeated times');
like((demo($orders, '--frequency', '1 day', '--agg', 'sum'))[0], qr/^ 2024-02-2\d \| +3\.0+ /m, 'summed by day');

like((demo($clean =~ s/1202\.50/12o2/r))[1], qr/"12o2" on line 4 is not a number/, 'a mistyped number');
like((demo($clean =~ s/01-03/01-33/r))[1], qr/"2024-01-33" on line 4 is not a date/, 'a mistyped date');
like((demo($clean =~ s/1202\.50/1,202.50/r))[1], qr/line 4 has 3 fields/, 'a delimiter inside a number');
like((demo(''))[1], qr/the file is empty/, 'an empty file');
like((run_command(['tools/csv/forecast']))[0], qr/Read 182 values.*80% band/s, 'the sample');

done_testing();
