#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "pg/categories.h"

#define MAX_CATEGORIES 100000

/* Longer texts are still told apart by their hash; only their order is arbitrary. */
#define ORDERED_BYTES 128

typedef struct Category
{
	double code;
	int rank;
	char start[ORDERED_BYTES];
} Category;

struct Categories
{
	HTAB *by_code;
	bool ranked;
};

Categories *
new_categories(void)
{
	Categories *categories = palloc0(sizeof(Categories));
	HASHCTL control = {
		.keysize = sizeof(double), .entrysize = sizeof(Category), .hcxt = CurrentMemoryContext};

	categories->by_code =
		hash_create("categories", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return categories;
}

double
category_code(Categories *categories, const text *value, const char *column)
{
	int size = (int) VARSIZE_ANY_EXHDR(value);
	double code = (double) (hash_bytes_extended((const uint8 *) VARDATA_ANY(value), size, 0) >> 11);
	bool found;
	Category *category = hash_search(categories->by_code, &code, HASH_ENTER, &found);

	if (found)
		return code;
	if (hash_get_num_entries(categories->by_code) > MAX_CATEGORIES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("column \"%s\" takes the covariates past %d categories", column, MAX_CATEGORIES),
			errhint("A covariate that is not a number or a boolean is read as a category."));
	memset(category->start, 0, ORDERED_BYTES);
	memcpy(category->start, VARDATA_ANY(value), Min(size, ORDERED_BYTES));
	return code;
}

static int
compare_categories(const void *a, const void *b)
{
	const Category *one = *(Category *const *) a, *other = *(Category *const *) b;
	int order = memcmp(one->start, other->start, ORDERED_BYTES);

	return order ? order : (one->code > other->code) - (one->code < other->code);
}

static void
rank_categories(Categories *categories)
{
	Category **sorted = palloc(hash_get_num_entries(categories->by_code) * sizeof(Category *));
	HASH_SEQ_STATUS scan;
	int count = 0;

	hash_seq_init(&scan, categories->by_code);
	for (Category *category; (category = hash_seq_search(&scan));)
		sorted[count++] = category;
	qsort(sorted, count, sizeof(Category *), compare_categories);
	for (int i = 0; i < count; i++)
		sorted[i]->rank = i;
	pfree(sorted);
	categories->ranked = true;
}

double
category_rank(Categories *categories, double code)
{
	if (!categories->ranked)
		rank_categories(categories);
	return ((Category *) hash_search(categories->by_code, &code, HASH_FIND, NULL))->rank;
}
