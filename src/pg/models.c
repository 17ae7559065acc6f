/*
 * The packed models that this backend has mapped. Nothing is ever invalidated: each statement
 * takes the digest of the rows it sees, and that digest chooses the mapping.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/cache.h"
#include "pg/host.h"
#include "pg/model_rows.h"
#include "pg/models.h"
#include "text/tokenizer.h"

/* Beyond this many, the least recently used mappings that nobody holds are closed. */
#define KEPT_MAPPINGS 32

/* How often a mapping's file is marked as used, or looked for if the mapping lies idle. */
#define FILE_CHECK_MS 2000

/*
 * All that decides which rows a query sees. Among snapshots with one xmax, the set of running
 * transactions only shrinks, so its size identifies it.
 */
typedef struct View
{
	TimestampTz statement;
	uint64 endings; /* of transactions and subtransactions: a rollback keeps the command id */
	Oid user;
	TransactionId xmax;
	uint32 running;
	CommandId command;
} View;

typedef struct Mapping
{
	dlist_node link; /* the most recently used come first */
	MemoryContext context;
	LoadedModel loaded;
	Precision precision;
	const char *path;
	uint64 inode;
	View view; /* in which its rows were last seen */
	TimestampTz checked;
	dlist_head pins;
} Mapping;

/* Lives in the memory context that holds a mapping, and goes with it. */
typedef struct Pin
{
	dlist_node link;
	MemoryContext owner;
	MemoryContextCallback callback;
} Pin;

static dlist_head mappings = DLIST_STATIC_INIT(mappings);
static uint64 endings;

static void
count_transaction_event(XactEvent event, void *argument)
{
	endings++;
}

static void
count_rollback(SubXactEvent event, SubTransactionId self, SubTransactionId parent, void *argument)
{
	endings += event == SUBXACT_EVENT_ABORT_SUB;
}

static View
current_view(void)
{
	const SnapshotData *snapshot = GetActiveSnapshot();

	if (endings == 0)
	{
		RegisterXactCallback(count_transaction_event, NULL);
		RegisterSubXactCallback(count_rollback, NULL);
		endings = 1;
	}
	return (View){
		.statement = GetCurrentStatementStartTimestamp(),
		.endings = endings,
		.user = GetUserId(),
		.xmax = snapshot->xmax,
		.running = snapshot->xcnt + snapshot->subxcnt,
		.command = snapshot->curcid,
	};
}

static bool
same_view(const View *a, const View *b)
{
	return a->statement == b->statement && a->endings == b->endings && a->user == b->user &&
		   a->xmax == b->xmax && a->running == b->running && a->command == b->command;
}

/* By view if the digest is NULL. */
static Mapping *
find_mapping(const char *name, const char *digest, const View *view)
{
	dlist_iter each;

	dlist_foreach(each, &mappings)
	{
		Mapping *mapping = dlist_container(Mapping, link, each.cur);

		if (mapping->precision == (Precision) settings.precision &&
			strcmp(mapping->loaded.name, name) == 0 &&
			(digest ? strcmp(mapping->loaded.digest, digest) == 0
					: same_view(&mapping->view, view)))
			return mapping;
	}
	return NULL;
}

LoadedModel
describe_model(Weights *weights)
{
	LoadedModel loaded = {.model = model_describe(weights)};

	if (loaded.model->language)
		loaded.tokenizer = tokenizer_describe(weights);
	return loaded;
}

static void
pack_rows(Sink *sink, void *rows, Arena *arena)
{
	describe_model(
		weights_packing(model_rows_source(rows, arena), settings.precision, sink, arena));
}

/* Its memory is a child of the current context until nothing more can fail. */
static Mapping *
create_mapping(ModelRows *rows)
{
	const char *path = cache_path(rows->digest, settings.precision);
	const OpenFile *file =
		cache_open(path, pack_rows, rows, context_arena(CurrentMemoryContext, NO_LIMIT));
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "transformer model", ALLOCSET_SMALL_SIZES);
	Mapping *mapping = MemoryContextAllocZero(context, sizeof(Mapping));
	Arena *arena = context_arena(context, NO_LIMIT);

	mapping->context = context;
	mapping->loaded = describe_model(weights_packed(cache_map(file, arena), arena));
	mapping->loaded.name = MemoryContextStrdup(context, rows->name);
	mapping->loaded.digest = MemoryContextStrdup(context, rows->digest);
	mapping->precision = settings.precision;
	mapping->path = MemoryContextStrdup(context, path);
	mapping->inode = file->inode;
	mapping->checked = GetCurrentTimestamp();
	dlist_init(&mapping->pins);
	MemoryContextSetIdentifier(context, mapping->loaded.name);
	MemoryContextSetParent(context, TopMemoryContext);
	dlist_push_head(&mappings, &mapping->link);
	return mapping;
}

static bool
file_check_is_due(Mapping *mapping)
{
	TimestampTz now = GetCurrentTimestamp();

	if (!TimestampDifferenceExceeds(mapping->checked, now, FILE_CHECK_MS))
		return false;
	mapping->checked = now;
	return true;
}

/* A mapping of a deleted file keeps its disk space and its own copy in memory. */
static bool
is_obsolete(Mapping *mapping, const Mapping *wanted)
{
	if (strcmp(mapping->loaded.name, wanted->loaded.name) == 0 &&
		(mapping->precision == wanted->precision ||
		 strcmp(mapping->loaded.digest, wanted->loaded.digest) != 0))
		return true;
	return TimestampDifferenceExceeds(mapping->view.statement, wanted->view.statement,
									  FILE_CHECK_MS) &&
		   file_check_is_due(mapping) && cache_file_inode(mapping->path) != mapping->inode;
}

static void
close_unwanted_mappings(const Mapping *wanted)
{
	dlist_mutable_iter each;
	int kept = 0;

	dlist_foreach_modify(each, &mappings)
	{
		Mapping *mapping = dlist_container(Mapping, link, each.cur);

		if (mapping != wanted && dlist_is_empty(&mapping->pins) &&
			(kept >= KEPT_MAPPINGS || is_obsolete(mapping, wanted)))
		{
			dlist_delete(&mapping->link);
			MemoryContextDelete(mapping->context);
		}
		else
			kept++;
	}
}

/*
 * If its file was built again, the new one is what others share. If the file is only gone, the
 * mapping stays in use: two models that do not fit the cache together would be packed in turns.
 */
static bool
still_serves(Mapping *mapping, bool need_file)
{
	if (!need_file && !file_check_is_due(mapping))
		return true;
	cache_touch(mapping->path);

	uint64 inode = cache_file_inode(mapping->path);

	return inode == mapping->inode || (inode == 0 && !need_file);
}

static void
name_model_in_error(void *name)
{
	errcontext("opening model \"%s\"", (const char *) name);
}

static Mapping *
map_rows(const char *name, const View *view, bool need_file)
{
	ModelRows *rows = require_model_rows(name);
	Mapping *mapping = find_mapping(name, rows->digest, view);
	ErrorContextCallback callback = {error_context_stack, name_model_in_error, (void *) name};

	error_context_stack = &callback;
	if (!mapping || !still_serves(mapping, need_file))
		mapping = create_mapping(rows);
	error_context_stack = callback.previous;
	return mapping;
}

/* The build lock and any half-written file go at once, even if the caller's memory stays. */
static Mapping *
look_up(const char *name, const View *view, bool need_file)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "transformer rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Mapping *volatile mapping = NULL;

	PG_TRY();
	{
		mapping = map_rows(name, view, need_file);
	}
	PG_FINALLY();
	{
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(scratch);
	}
	PG_END_TRY();
	mapping->view = *view;
	dlist_move_head(&mappings, &mapping->link);
	close_unwanted_mappings(mapping);
	return mapping;
}

static void
unpin(void *argument)
{
	dlist_delete(&((Pin *) argument)->link);
}

static void
pin(Mapping *mapping, MemoryContext owner)
{
	dlist_iter each;

	dlist_foreach(each, &mapping->pins)
	{
		if (dlist_container(Pin, link, each.cur)->owner == owner)
			return;
	}

	Pin *added = MemoryContextAlloc(owner, sizeof(Pin));

	*added = (Pin){.owner = owner, .callback = {.func = unpin, .arg = added}};
	MemoryContextRegisterResetCallback(owner, &added->callback);
	dlist_push_head(&mapping->pins, &added->link);
}

const LoadedModel *
acquire_model(const char *name, MemoryContext owner)
{
	View view = current_view();
	Mapping *mapping = find_mapping(name, NULL, &view);

	if (!mapping)
		mapping = look_up(name, &view, false);
	pin(mapping, owner);
	return &mapping->loaded;
}

void
prewarm_model(const char *name)
{
	View view = current_view();

	look_up(name, &view, true);
}
