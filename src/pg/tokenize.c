/* transformer.tokenize() and transformer.detokenize(). */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "model/language.h"
#include "pg/host.h"
#include "pg/text_forms.h"
#include "text/tokenizer.h"

TokenIds
array_to_ids(Datum value)
{
	ArrayType *array = DatumGetArrayTypeP(value);

	if (ARR_NDIM(array) > 1 || array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("token ids must be a one-dimensional array without NULLs"));
	return (TokenIds){(const int *) ARR_DATA_PTR(array),
					  ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array))};
}

Datum
ids_to_array(TokenIds tokens)
{
	Datum *ids = palloc(tokens.count * sizeof(Datum));

	for (int i = 0; i < tokens.count; i++)
		ids[i] = Int32GetDatum(tokens.ids[i]);
	return PointerGetDatum(
		construct_array(ids, tokens.count, INT4OID, sizeof(int32), true, TYPALIGN_INT));
}

PG_FUNCTION_INFO_V1(transformer_tokenize);
Datum
transformer_tokenize(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();

	MemoryContext owner = batch_context(CurrentMemoryContext);
	const Tokenizer *tokenizer = acquire_text_model(fcinfo->args[1], true, owner)->tokenizer;
	Bytes input = text_to_utf8(PG_GETARG_TEXT_PP(0));
	Datum ids = ids_to_array(tokenizer_encode_input(tokenizer, input, session_run(owner).arena));

	MemoryContextDelete(owner);
	return ids;
}

/* A model may have more rows than its tokenizer has tokens. Those ids stand for no text. */
static void
check_ids(const LoadedModel *loaded, TokenIds tokens)
{
	int size =
		Max(tokenizer_size(loaded->tokenizer), loaded->model->language->decoder.tokens.count);

	for (int i = 0; i < tokens.count; i++)
		if (tokens.ids[i] < 0 || tokens.ids[i] >= size)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("token id %d is out of range: those of model \"%s\" are from 0 to %d",
						   tokens.ids[i], loaded->name, size - 1));
}

PG_FUNCTION_INFO_V1(transformer_detokenize);
Datum
transformer_detokenize(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();

	MemoryContext owner = batch_context(CurrentMemoryContext);
	const LoadedModel *loaded = acquire_text_model(fcinfo->args[1], true, owner);
	TokenIds tokens = array_to_ids(PG_GETARG_DATUM(0));

	check_ids(loaded, tokens);

	text *result =
		utf8_to_text(tokenizer_decode(loaded->tokenizer, tokens, session_run(owner).arena));

	MemoryContextDelete(owner);
	PG_RETURN_TEXT_P(result);
}
