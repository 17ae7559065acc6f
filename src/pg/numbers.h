/* Values of any number type as float8, exactly as a cast would give them. */
#ifndef PG_NUMBERS_H
#define PG_NUMBERS_H

/* These take a base type. */
bool is_number_type(Oid type);

/* It also takes a boolean. A numeric that is too large becomes infinite. May allocate. */
double number_from_datum(Datum value, Oid type);

#endif
