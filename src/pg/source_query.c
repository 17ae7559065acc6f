#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/spi.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/varlena.h"

#include "pg/source_query.h"

typedef struct RowReceiver
{
	DestReceiver receiver;
	MemoryContext row_memory;
	TakeRow take;
	void *state;
} RowReceiver;

/* Returns InvalidOid if the text is not a name. A name is read as in SQL, or else as it stands. */
static Oid
find_relation(const char *text)
{
	List *parts, *names = NIL;
	ListCell *part;
	bool is_name = SplitIdentifierString(pstrdup(text), '.', &parts) && parts != NIL;
	Oid relation = InvalidOid;

	if (is_name)
	{
		foreach(part, parts)
			names = lappend(names, makeString(lfirst(part)));
		relation = RangeVarGetRelid(makeRangeVarFromNameList(names), AccessShareLock, true);
	}
	if (!OidIsValid(relation) && strlen(text) < NAMEDATALEN)
		relation = RelnameGetRelid(text);
	if (!OidIsValid(relation) && is_name)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation \"%s\" does not exist", text));
	return relation;
}

/* Returns the query without its semicolon. */
static char *
check_query(const char *text, const char *what, TupleDesc *columns)
{
	MemoryContext caller = CurrentMemoryContext;

	SPI_connect();

	List *statements = SPI_plan_get_plan_sources(SPI_prepare(text, 0, NULL));
	CachedPlanSource *first = statements ? linitial(statements) : NULL;

	if (list_length(statements) != 1 || !IsA(first->raw_parse_tree->stmt, SelectStmt) ||
		!first->resultDesc)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be a table, a view or a single SELECT", what));

	const RawStmt *statement = first->raw_parse_tree;
	const char *start = text + statement->stmt_location;
	MemoryContext inner = MemoryContextSwitchTo(caller);
	char *query = statement->stmt_len ? pnstrdup(start, statement->stmt_len) : pstrdup(start);

	*columns = CreateTupleDescCopy(first->resultDesc);
	MemoryContextSwitchTo(inner);
	SPI_finish();
	return query;
}

SourceQuery
describe_source(const char *text, const char *what)
{
	SourceQuery source = {.relation = find_relation(text)};

	if (OidIsValid(source.relation))
	{
		char *name = get_rel_name(source.relation);

		source.from = quote_qualified_identifier(
			get_namespace_name(get_rel_namespace(source.relation)), name);
		source.label = psprintf("\"%s\"", name);
		check_query(psprintf("TABLE %s", source.from), what, &source.columns);
	}
	else
	{
		/* The line break ends a trailing comment. */
		source.from = psprintf("(%s\n)", check_query(text, what, &source.columns));
		source.label = psprintf("the %s query", what);
	}
	return source;
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	RowReceiver *rows = (RowReceiver *) receiver;

	slot_getallattrs(slot);

	MemoryContext caller = MemoryContextSwitchTo(rows->row_memory);

	rows->take(slot->tts_values, slot->tts_isnull, rows->state);
	MemoryContextSwitchTo(caller);
	if (!rows->row_memory->isReset)
		MemoryContextReset(rows->row_memory);
	return true;
}

void
scan_source(const SourceQuery *source, const char *select, const char *where,
			ParamListInfo parameters, TakeRow take, void *state)
{
	bool was_read_only = XactReadOnly;
	StringInfoData query;

	SPI_connect();
	initStringInfo(&query);
	appendStringInfo(&query, "SELECT %s FROM %s AS source (", select, source->from);
	for (int i = 0; i < source->columns->natts; i++)
		appendStringInfo(&query, "%sc%d", i ? ", " : "", i);
	appendStringInfo(&query, ") WHERE %s", where ? where : "true");

	RowReceiver rows = {
		*None_Receiver,
		AllocSetContextCreate(CurrentMemoryContext, "source row", ALLOCSET_SMALL_SIZES), take,
		state};

	rows.receiver.receiveSlot = receive_row;

	/* SPI's flag checks only the statement; this also stops the functions that it calls. */
	XactReadOnly = true;
	PG_TRY();
	{
		SPI_execute_extended(
			query.data,
			&(SPIExecuteOptions){.params = parameters, .read_only = true, .dest = &rows.receiver});
	}
	PG_FINALLY();
	{
		XactReadOnly = was_read_only;
	}
	PG_END_TRY();
	SPI_finish();
}
