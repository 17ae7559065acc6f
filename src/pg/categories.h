/* Categories as numbers: a hash of the text while rows are read, and its rank afterwards. */
#ifndef PG_CATEGORIES_H
#define PG_CATEGORIES_H

typedef struct Categories Categories;

/* It stays in the current memory context. */
Categories *new_categories(void);

double category_code(Categories *categories, const text *value, const char *column);

/* Once all are known: the place of a code's text among the others, by bytes. */
double category_rank(Categories *categories, double code);

#endif
