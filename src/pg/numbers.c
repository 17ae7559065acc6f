#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "utils/builtins.h"

#include "base/common.h"
#include "pg/numbers.h"

/* The short form of a numeric. It is stored on disk, so pg_upgrade keeps it from changing. */
#define FORM_MASK 0xC000
#define SHORT_FORM 0x8000
#define NEGATIVE 0x2000
#define WEIGHT_NEGATIVE 0x0040
#define WEIGHT_MASK 0x003F

/*
 * The server's cast prints the number and parses it again, which would take longer than reading
 * the row. If the digits and the power of ten are both exact in float8, one product or quotient
 * rounds the same way.
 */
static bool
convert_short_numeric(const char *data, size_t size, double *number)
{
	static const double powers[] = {1e0,  1e1,	1e2,  1e3,	1e4,  1e5,	1e6,  1e7,
									1e8,  1e9,	1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
									1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
	int groups = (int) (size / sizeof(uint16)) - 1;
	uint64 digits = 0;
	uint16 header, group;

	memcpy(&header, data, sizeof header);
	if ((header & FORM_MASK) != SHORT_FORM)
		return false;
	for (int i = 1; i <= groups; i++)
	{
		memcpy(&group, data + i * sizeof group, sizeof group);
		if (pg_mul_u64_overflow(digits, 10000, &digits) ||
			pg_add_u64_overflow(digits, group, &digits))
			return false;
	}

	int exponent = 4 * ((header & WEIGHT_MASK) - (header & WEIGHT_NEGATIVE) + 1 - groups);

	for (; digits >> 53 && digits % 10 == 0; exponent++)
		digits /= 10;
	if (digits >> 53 || abs(exponent) >= COUNT_OF(powers))
		return false;
	*number =
		exponent < 0 ? (double) digits / powers[-exponent] : (double) digits * powers[exponent];
	if (header & NEGATIVE)
		*number = -*number;
	return true;
}

static double
numeric_to_double(Datum value)
{
	const struct varlena *packed = PG_DETOAST_DATUM_PACKED(value);
	double number;

	if (convert_short_numeric(VARDATA_ANY(packed), VARSIZE_ANY_EXHDR(packed), &number))
		return number;
	return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
}

bool
is_number_type(Oid type)
{
	return type == FLOAT8OID || type == FLOAT4OID || type == NUMERICOID || type == MONEYOID ||
		   type == INT8OID || type == INT4OID || type == INT2OID;
}

double
number_from_datum(Datum value, Oid type)
{
	switch (type)
	{
		case FLOAT8OID:
			return DatumGetFloat8(value);
		case FLOAT4OID:
			return DatumGetFloat4(value);
		case INT8OID:
			return (double) DatumGetInt64(value);
		case INT4OID:
			return DatumGetInt32(value);
		case INT2OID:
			return DatumGetInt16(value);
		case BOOLOID:
			return DatumGetBool(value);
		case MONEYOID:
			return numeric_to_double(DirectFunctionCall1(cash_numeric, value));
		default:
			return numeric_to_double(value);
	}
}
