#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "pg/host.h"
#include "pg/series_groups.h"

/* Small blocks make the allocator give each large row set memory of its own, to grow and free. */
#define GROUP_BLOCK_SIZE 8192

/* The sort's columns after the ids. */
enum
{
	AT_ROUND,
	AT_BYTES,
	AT_POINTER,
	AFTER_IDS,
};

typedef struct Ids
{
	const Datum *values;
	const bool *nulls;
	Datum whole; /* the only id, if it is passed by value and not NULL; else 0 */
} Ids;

typedef struct SeriesGroup
{
	Ids ids;
	RowSet *rows;
	struct SeriesGroup *next; /* the other series whose row came after this one's, the last time */
} SeriesGroup;

typedef struct Entry
{
	SeriesGroup *group;
	uint32 hash;
	char status;
} Entry;

typedef struct IdType
{
	int16 length;
	bool by_value;
} IdType;

struct SeriesGroups
{
	const RowFormat *format;
	IdType *types;
	int id_count;

	MemoryContext table_memory;
	struct groups_hash *table;
	MemoryContext group_memory; /* within it, so that groups lie in the order that they came in */
	SeriesGroup *latest;

	/*
	 * Its tuples are the ids, the number of the round, and the row set: as bytes, or as a pointer
	 * if it is still here. Sorting by round keeps rows that came in time order that way.
	 */
	Tuplesortstate *sort;
	SortSupport keys;
	TupleTableSlot *input;
	TupleTableSlot *output;
	int round;
	bool sorted;
};

/* Ids that are equal but spelled differently, such as 1.0 and 1.00, meet only in the sort. */
static inline bool
same_image(const SeriesGroups *groups, Ids one, Ids other)
{
	if (one.whole || other.whole)
		return one.whole == other.whole;
	for (int i = 0; i < groups->id_count; i++)
	{
		IdType type = groups->types[i];

		if (one.nulls[i] != other.nulls[i])
			return false;
		if (!one.nulls[i] && one.values[i] != other.values[i] &&
			(type.by_value || !datum_image_eq(one.values[i], other.values[i], false, type.length)))
			return false;
	}
	return true;
}

static inline uint32
hash_image(const SeriesGroups *groups, Ids ids)
{
	uint32 hash = 0;

	for (int i = 0; i < groups->id_count; i++)
		if (!ids.nulls[i])
			hash = hash_combine(hash, datum_image_hash(ids.values[i], groups->types[i].by_value,
													   groups->types[i].length));
	return murmurhash32(hash);
}

#define SH_PREFIX groups
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE SeriesGroup *
#define SH_KEY group
#define SH_HASH_KEY(table, key) hash_image((table)->private_data, (key)->ids)
#define SH_EQUAL(table, a, b) same_image((table)->private_data, (a)->ids, (b)->ids)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) ((entry)->hash)
#define SH_SCOPE static inline pg_attribute_unused()
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static void
begin_sort(SeriesGroups *groups, TupleDesc ids)
{
	int count = ids->natts;
	TupleDesc tuples = CreateTemplateTupleDesc(count + AFTER_IDS);
	AttrNumber columns[INDEX_MAX_KEYS + 1];
	Oid operators[INDEX_MAX_KEYS + 1], collations[INDEX_MAX_KEYS + 1] = {0};
	bool nulls_first[INDEX_MAX_KEYS + 1] = {0};

	groups->keys = palloc0(count * sizeof(SortSupportData));
	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute id = TupleDescAttr(ids, i);

		TupleDescCopyEntry(tuples, i + 1, ids, i + 1);
		columns[i] = (AttrNumber) (i + 1);
		operators[i] = lookup_type_cache(id->atttypid, TYPECACHE_LT_OPR)->lt_opr;
		collations[i] = id->attcollation;
		groups->types[i] = (IdType){id->attlen, id->attbyval};
		groups->keys[i].ssup_cxt = CurrentMemoryContext;
		groups->keys[i].ssup_collation = id->attcollation;
		PrepareSortSupportFromOrderingOp(operators[i], &groups->keys[i]);
	}
	columns[count] = (AttrNumber) (count + AT_ROUND + 1);
	operators[count] = Int4LessOperator;
	TupleDescInitEntry(tuples, count + AT_ROUND + 1, "round", INT4OID, -1, 0);
	TupleDescInitEntry(tuples, count + AT_BYTES + 1, "bytes", BYTEAOID, -1, 0);
	TupleDescInitEntry(tuples, count + AT_POINTER + 1, "pointer", INT8OID, -1, 0);
	groups->sort = tuplesort_begin_heap(tuples, count + 1, columns, operators, collations,
										nulls_first, settings.work_mem / 8, NULL, TUPLESORT_NONE);
	groups->input = MakeSingleTupleTableSlot(tuples, &TTSOpsVirtual);
	groups->output = MakeSingleTupleTableSlot(tuples, &TTSOpsMinimalTuple);
}

static void
start_table(SeriesGroups *groups)
{
	groups->table = groups_create(groups->table_memory, 16, groups);
	groups->group_memory = AllocSetContextCreate(groups->table_memory, "series ids", 0,
												 GROUP_BLOCK_SIZE, 8 * GROUP_BLOCK_SIZE);
	groups->latest = NULL;
}

SeriesGroups *
begin_groups(TupleDesc ids, const RowFormat *format)
{
	SeriesGroups *groups = palloc0(sizeof(SeriesGroups));

	groups->format = format;
	groups->id_count = ids->natts;
	groups->types = palloc(ids->natts * sizeof(IdType));
	groups->table_memory = AllocSetContextCreate(CurrentMemoryContext, "series rows", 0,
												 GROUP_BLOCK_SIZE, GROUP_BLOCK_SIZE);
	start_table(groups);
	begin_sort(groups, ids);
	return groups;
}

static void
copy_ids(const SeriesGroups *groups, Ids ids, Datum *values, bool *nulls)
{
	for (int i = 0; i < groups->id_count; i++)
	{
		IdType type = groups->types[i];

		nulls[i] = ids.nulls[i];
		if (nulls[i])
			values[i] = 0;
		else if (type.length == -1)
			values[i] = PointerGetDatum(PG_DETOAST_DATUM_COPY(ids.values[i]));
		else
			values[i] = datumCopy(ids.values[i], type.by_value, type.length);
	}
}

static void
sort_groups(SeriesGroups *groups, bool as_bytes)
{
	TupleTableSlot *slot = groups->input;
	int count = groups->id_count;
	groups_iterator iterator;

	groups_start_iterate(groups->table, &iterator);
	for (const Entry *entry; (entry = groups_iterate(groups->table, &iterator));)
	{
		const SeriesGroup *group = entry->group;
		CHECK_FOR_INTERRUPTS();
		ExecClearTuple(slot);
		memcpy(slot->tts_values, group->ids.values, count * sizeof(Datum));
		memcpy(slot->tts_isnull, group->ids.nulls, count * sizeof(bool));
		slot->tts_values[count + AT_ROUND] = Int32GetDatum(groups->round);
		slot->tts_isnull[count + AT_ROUND] = false;
		slot->tts_values[count + AT_BYTES] =
			as_bytes ? row_set_bytes(group->rows, groups->format) : 0;
		slot->tts_isnull[count + AT_BYTES] = !as_bytes;
		slot->tts_values[count + AT_POINTER] = Int64GetDatum((int64) (uintptr_t) group->rows);
		slot->tts_isnull[count + AT_POINTER] = as_bytes;
		tuplesort_puttupleslot(groups->sort, ExecStoreVirtualTuple(slot));
	}
}

void
limit_group_memory(SeriesGroups *groups)
{
	if (MemoryContextMemAllocated(groups->table_memory, true) <= (size_t) settings.work_mem * 512)
		return;
	sort_groups(groups, true);
	groups->round++;
	MemoryContextReset(groups->table_memory);
	start_table(groups);
}

static SeriesGroup *
add_group(SeriesGroups *groups, Ids ids, uint32 hash)
{
	limit_group_memory(groups);

	MemoryContext caller = MemoryContextSwitchTo(groups->group_memory);
	SeriesGroup *group =
		palloc(sizeof(SeriesGroup) + groups->id_count * (sizeof(Datum) + sizeof(bool)));
	Datum *values = (Datum *) (group + 1);
	bool *nulls = (bool *) (values + groups->id_count);
	bool found;

	copy_ids(groups, ids, values, nulls);
	MemoryContextSwitchTo(groups->table_memory);
	*group = (SeriesGroup){{values, nulls, ids.whole}, new_row_set(groups->format), group};
	groups_insert_hash(groups->table, group, hash, &found);
	MemoryContextSwitchTo(caller);
	return group;
}

static SeriesGroup *
look_up(SeriesGroups *groups, Ids ids)
{
	uint32 hash = hash_image(groups, ids);
	const Entry *entry = groups_lookup_hash(groups->table, &(SeriesGroup){.ids = ids}, hash);

	return entry ? entry->group : add_group(groups, ids, hash);
}

/*
 * Rows mostly come series by series, or time by time with the series in the same order. So the
 * next row's series can be guessed, and fetched ahead, which spares the table's cache misses.
 */
RowSet **
find_group(SeriesGroups *groups, const Datum *values, const bool *nulls)
{
	Ids ids = {values, nulls,
			   groups->id_count == 1 && groups->types[0].by_value && !nulls[0] ? values[0] : 0};
	SeriesGroup *group = groups->latest;

	if (group && same_image(groups, group->ids, ids))
		return &group->rows;
	if (group && same_image(groups, group->next->ids, ids))
	{
		group = group->next;
		prefetch_row_set(group->next->next->rows, groups->format);
		__builtin_prefetch(group->next->next->next->next->rows);
	}
	else
	{
		group = look_up(groups, ids);
		if (groups->latest)
			groups->latest->next = group;
	}
	groups->latest = group;
	return &group->rows;
}

static void
advance(SeriesGroups *groups)
{
	CHECK_FOR_INTERRUPTS();
	if (tuplesort_gettupleslot(groups->sort, true, false, groups->output, NULL))
		slot_getallattrs(groups->output);
}

static bool
output_has_ids(SeriesGroups *groups, const Datum *values, const bool *nulls)
{
	const TupleTableSlot *slot = groups->output;

	if (TTS_EMPTY(slot))
		return false;
	for (int i = 0; i < groups->id_count; i++)
		if (ApplySortComparator(values[i], nulls[i], slot->tts_values[i], slot->tts_isnull[i],
								&groups->keys[i]) != 0)
			return false;
	return true;
}

RowSet *
next_group(SeriesGroups *groups, Datum *ids, bool *nulls)
{
	TupleTableSlot *slot = groups->output;
	int count = groups->id_count;

	if (!groups->sorted)
	{
		sort_groups(groups, false);
		tuplesort_performsort(groups->sort);
		groups->sorted = true;
		advance(groups);
	}
	if (TTS_EMPTY(slot))
		return NULL;
	copy_ids(groups, (Ids){slot->tts_values, slot->tts_isnull, 0}, ids, nulls);

	RowSet *set = new_row_set(groups->format);

	do
	{
		Datum bytes = slot->tts_values[count + AT_BYTES];

		if (slot->tts_isnull[count + AT_BYTES])
			bytes = row_set_bytes(
				(RowSet *) (uintptr_t) DatumGetInt64(slot->tts_values[count + AT_POINTER]),
				groups->format);
		merge_row_set(&set, groups->format, bytes);
		advance(groups);
	} while (output_has_ids(groups, ids, nulls));
	return set;
}

void
end_groups(SeriesGroups *groups)
{
	tuplesort_end(groups->sort);
}
