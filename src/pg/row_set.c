#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/host.h"
#include "pg/row_set.h"

#define FIRST_CAPACITY 8

/* With known_cols, this many rows without a value are kept besides: they are the future. */
#define FUTURE_ROWS 65536

/* A row is its time, then a double for each column or, with `agg`, a Cell. */
typedef union Word
{
	int64 time;
	double value;
} Word;

/* One column of a bucket. The sum is in two parts, so that the order of the rows cannot show. */
typedef struct Cell
{
	double value;
	double remainder;
	int64 count;
	int64 latest;
} Cell;

struct RowSet
{
	int32 header; /* room for a varlena's */
	int count;
	int capacity;
	bool unordered;
	bool unusable_time;
	int64 oldest_wanted;
	int64 latest_time;
	int64 rows_read;
	Word words[];
};

RowFormat
row_format(const ForecastOptions *options, int64 extra_rows)
{
	const Rules *rules = &options->rules;
	int columns = 1 + rules->covariate_count;

	return (RowFormat){
		.rules = rules,
		.as_of = options->as_of,
		.keep = Max(ROWS_CONSIDERED, rules->max_steps) + Min(extra_rows, PG_INT32_MAX),
		.columns = columns,
		.width = 1 + columns * (int) (rules->timing.agg ? sizeof(Cell) / sizeof(Word) : 1),
		.keeps_future = options->known_cols != NIL,
	};
}

static size_t
size_for(const RowFormat *format, size_t rows)
{
	return sizeof(RowSet) + rows * format->width * sizeof(Word);
}

static Word *
nth_row(RowSet *set, const RowFormat *format, int row)
{
	return set->words + (size_t) row * format->width;
}

RowSet *
new_row_set(const RowFormat *format)
{
	RowSet *set = palloc(size_for(format, FIRST_CAPACITY));

	*set = (RowSet){
		.capacity = FIRST_CAPACITY, .oldest_wanted = PG_INT64_MIN, .latest_time = PG_INT64_MIN};
	return set;
}

/* Numeric covariates are averaged, and a category is the bucket's last. */
static Aggregation
column_aggregation(const RowFormat *format, int column)
{
	if (column == 0)
		return format->rules->timing.agg;
	return format->rules->covariates[column - 1].categorical ? AGG_LAST : AGG_AVG;
}

static void
add_exactly(Cell *cell, const Cell *other)
{
	double sum = cell->value + other->value;
	double taken = sum - cell->value;
	double lost = (cell->value - (sum - taken)) + (other->value - taken);

	cell->remainder = isfinite(sum) ? cell->remainder + other->remainder + lost : 0;
	cell->value = isnan(sum) ? INFINITY : sum;
	cell->count += other->count;
}

static void
merge_cell(Cell *cell, const Cell *other, Aggregation agg, bool categorical)
{
	if (other->count == 0 || (cell->count && agg == AGG_LAST && other->latest < cell->latest))
		return;
	if (cell->count == 0 || (agg == AGG_LAST && other->latest > cell->latest))
		*cell = *other;
	else if (agg == AGG_MIN)
		cell->value = fmin(cell->value, other->value);
	else if (agg == AGG_MAX || categorical)
		cell->value = fmax(cell->value, other->value);
	else
		add_exactly(cell, other); /* rows that tie for last are averaged */
}

static void
merge_bucket(Word *row, const Word *other, const RowFormat *format)
{
	for (int i = 0; i < format->columns; i++)
		merge_cell((Cell *) (row + 1) + i, (const Cell *) (other + 1) + i,
				   column_aggregation(format, i),
				   i > 0 && format->rules->covariates[i - 1].categorical);
}

static double
column_value(const Word *row, const RowFormat *format, int column)
{
	if (!format->rules->timing.agg)
		return row[1 + column].value;

	const Cell *cell = (const Cell *) (row + 1) + column;
	double total = cell->value + cell->remainder;

	if (cell->count == 0)
		return NAN;
	return column_aggregation(format, column) == AGG_SUM ? total : total / (double) cell->count;
}

#define ST_SORT sort_rows
#define ST_ELEMENT_TYPE_VOID
#define ST_COMPARE(a, b)                                                                           \
	((((const Word *) (a))->time > ((const Word *) (b))->time) -                                   \
	 (((const Word *) (a))->time < ((const Word *) (b))->time))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Rows without covariates or buckets, which sort faster as a type. */
typedef struct PlainRow
{
	int64 time;
	double value;
} PlainRow;

#define ST_SORT sort_plain_rows
#define ST_ELEMENT_TYPE PlainRow
#define ST_COMPARE(a, b) (((a)->time > (b)->time) - ((a)->time < (b)->time))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void
put_in_order(RowSet *set, const RowFormat *format)
{
	size_t size = format->width * sizeof(Word);
	int count = 0;

	if (!set->unordered)
		return;
	if (size == sizeof(PlainRow))
		sort_plain_rows((PlainRow *) set->words, set->count);
	else
		sort_rows(set->words, set->count, size);
	set->unordered = false;
	if (!format->rules->timing.agg)
		return;
	for (int i = 0; i < set->count; i++)
	{
		Word *row = nth_row(set, format, i);

		if (count > 0 && nth_row(set, format, count - 1)->time == row->time)
			merge_bucket(nth_row(set, format, count - 1), row, format);
		else
			memmove(nth_row(set, format, count++), row, size);
	}
	set->count = count;
}

/* Keeps the latest rows up to as_of, and the earliest after it. */
static void
compact(RowSet *set, const RowFormat *format)
{
	size_t size = format->width * sizeof(Word);

	put_in_order(set, format);
	if (set->count <= format->keep)
		return;

	int64 valued = format->keep;
	int64 blank = format->keep + (format->keeps_future ? FUTURE_ROWS : 0);
	int past = set->count;

	while (past > 0 && nth_row(set, format, past - 1)->time > format->as_of)
		past--;

	int end = Min(set->count, past + FUTURE_ROWS);
	int start = past;

	for (int i = past - 1; i >= 0 && valued > 0; i--)
	{
		Word *row = nth_row(set, format, i);

		if (isnan(column_value(row, format, 0)) ? blank-- <= 0 : valued-- <= 0)
			continue;
		if (valued == 0)
			set->oldest_wanted = row->time;
		if (--start != i)
			memcpy(nth_row(set, format, start), row, size);
	}
	set->count = end - start;
	memmove(set->words, nth_row(set, format, start), set->count * size);
}

static RowSet *
make_room(RowSet *set, const RowFormat *format)
{
	if (set->count > format->keep || format->rules->timing.agg)
		compact(set, format);
	if (set->count < set->capacity / 4 * 3)
		return set;

	size_t size = size_for(format, 2 * (size_t) set->capacity);

	if (set->capacity > 2 * ROWS_CONSIDERED &&
		size > Min((size_t) settings.work_mem * 1024, MaxAllocSize))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the %d rows needed of one series do not fit in working memory", set->count),
				errhint("Raise transformer.work_mem, or ask for less of the history."));
	set = repalloc(set, size);
	set->capacity *= 2;
	return set;
}

/* Takes in the row that was written just past the last. There is always room for one. */
static inline bool
commit_row(RowSet **holder, const RowFormat *format)
{
	RowSet *set = *holder;
	Word *row = nth_row(set, format, set->count);

	if (set->count > 0 && row->time <= row[-format->width].time)
	{
		if (format->rules->timing.agg && row->time == row[-format->width].time)
		{
			merge_bucket(row - format->width, row, format);
			return false;
		}
		set->unordered = true;
	}
	if (++set->count < set->capacity)
		return false;
	*holder = make_room(set, format);
	return true;
}

void
prefetch_row_set(RowSet *set, const RowFormat *format)
{
	__builtin_prefetch(nth_row(set, format, set->count) - 1);
	__builtin_prefetch(nth_row(set, format, set->count + 1) - 1);
}

void
add_timeless_row(RowSet *set)
{
	set->rows_read++;
}

bool
add_row(RowSet **holder, const RowFormat *format, int64 time, const double *values)
{
	RowSet *set = *holder;
	const Timing *timing = &format->rules->timing;
	bool later = time > format->as_of;

	set->rows_read += !later;
	if (time <= -TIME_LIMIT || time >= TIME_LIMIT)
	{
		set->unusable_time |= !later;
		return false;
	}

	bool bucketed = timing->agg && (timing->frequency.span || timing->frequency.months);
	Word *row = nth_row(set, format, set->count);

	row->time = bucketed ? bucket_start(timing, time) : time;
	if (row->time < set->oldest_wanted ||
		(later && (!format->keeps_future || row->time <= format->as_of)))
		return false;
	if (!later && !isnan(values[0]))
		set->latest_time = Max(set->latest_time, time);
	for (int i = 0; i < format->columns; i++)
	{
		double value = later && i == 0 ? NAN : values[i];

		if (timing->agg)
			((Cell *) (row + 1))[i] = (Cell){value, 0, !isnan(value), time};
		else
			row[1 + i].value = value;
	}
	return commit_row(holder, format);
}

Datum
row_set_bytes(RowSet *set, const RowFormat *format)
{
	if (set->count > format->keep)
		compact(set, format);
	SET_VARSIZE(set, size_for(format, set->count));
	return PointerGetDatum(set);
}

void
merge_row_set(RowSet **set, const RowFormat *format, Datum bytes)
{
	/* A tuple does not keep its values aligned. */
	RowSet *other = (RowSet *) PG_DETOAST_DATUM_COPY(bytes);

	(*set)->rows_read += other->rows_read;
	(*set)->unusable_time |= other->unusable_time;
	(*set)->latest_time = Max((*set)->latest_time, other->latest_time);
	for (int i = 0; i < other->count; i++)
		if (nth_row(other, format, i)->time >= (*set)->oldest_wanted)
		{
			memcpy(nth_row(*set, format, (*set)->count), nth_row(other, format, i),
				   format->width * sizeof(Word));
			commit_row(set, format);
		}
	pfree(other);
}

Series
row_set_series(RowSet *set, const RowFormat *format)
{
	compact(set, format);

	size_t count = set->count, covariate_count = format->columns - 1;
	int64 *times = palloc(count * sizeof(int64));
	double *values = palloc(count * sizeof(double));
	double *covariates = palloc(count * covariate_count * sizeof(double));

	for (int i = 0; i < set->count; i++)
	{
		const Word *row = nth_row(set, format, i);

		times[i] = row->time;
		values[i] = column_value(row, format, 0);
		for (int column = 1; column < format->columns; column++)
			covariates[i * covariate_count + column - 1] = column_value(row, format, column);
	}
	return (Series){set->count,		   times, values, covariates, set->rows_read, set->latest_time,
					set->unusable_time};
}
