/* Which of a checkpoint's languages is meant by what a user writes. */
#include "text/language_codes.h"
#include "check.h"

static const char *const nllb[] = {"acm_Arab", "arb_Arab", "arb_Latn", "deu_Latn", "nno_Latn",
								   "nob_Latn", "pes_Arab", "por_Latn", "srp_Cyrl", "swh_Latn",
								   "tgl_Latn", "yue_Hant", "zho_Hans", "zho_Hant", NULL};
static const char *const m2m100[] = {"de", "he", "no", "ns", "pt", "tl", "zh", NULL};
static const char *const marian[] = {"cmn", "cmn_Hans", "cmn_Hant", "fr_CA",
									 "fr",	"pob",		"por",		NULL};

typedef struct Case
{
	const char *const *offered;
	const char *wanted;
	const char *expected;
} Case;

static const Case cases[] = {
	{nllb, "de", "deu_Latn"},		{nllb, "DE", "deu_Latn"},
	{nllb, " de-AT ", "deu_Latn"},	{nllb, "german", "deu_Latn"},
	{nllb, "deu", "deu_Latn"},		{nllb, "ar", "arb_Arab"},
	{nllb, "arb_Latn", "arb_Latn"}, {nllb, "fa", "pes_Arab"},
	{nllb, "no", "nob_Latn"},		{nllb, "nn", "nno_Latn"},
	{nllb, "sw", "swh_Latn"},		{nllb, "fil", "tgl_Latn"},
	{nllb, "zh", "zho_Hans"},		{nllb, "zh-TW", "zho_Hant"},
	{nllb, "zh-Hant", "zho_Hant"},	{nllb, "Chinese", "zho_Hans"},
	{nllb, "sr", "srp_Cyrl"},		{nllb, "sr-Latn", "none"},
	{nllb, "xx", "none"},			{nllb, "", "none"},
	{nllb, "de@x=y", "none"},		{m2m100, "deu_Latn", "de"},
	{m2m100, "iw", "he"},			{m2m100, "nb", "no"},
	{m2m100, "pt-BR", "pt"},		{m2m100, "zh-CN", "zh"},
	{m2m100, "zh-Hant", "none"},	{marian, "zh", "cmn_Hans"},
	{marian, "zh-HK", "cmn_Hant"},	{marian, "cmn", "cmn"},
	{marian, "fr", "fr"},			{marian, "fr-CA", "fr_CA"},
	{marian, "fr-CH", "fr"},		{marian, "pt", "por"},
	{marian, "pt-BR", "pob"},		{marian, "pt-PT", "por"},
};

static const char *
best_of(const char *const *offered, const char *name)
{
	Language wanted = language_parse(name);
	const char *best = "none";
	int best_fit = 0;

	for (; *offered; offered++)
	{
		Language language = language_parse(*offered);

		if (language_fit(&wanted, &language) > best_fit)
		{
			best = *offered;
			best_fit = language_fit(&wanted, &language);
		}
	}
	return best;
}

int
main(void)
{
	static const char *const groups[] = {"ROMANCE", "mul", "gmw", "roa", "zle", "de+nl", ""};

	for (const Case *item = cases; item < cases + COUNT_OF(cases); item++)
	{
		const char *best = best_of(item->offered, item->wanted);

		check(strcmp(best, item->expected) == 0, "\"%s\" is %s", item->wanted, best);
	}
	for (int i = 0; i < COUNT_OF(groups); i++)
	{
		Language group = language_parse(groups[i]);

		check(!is_one_language(&group), "\"%s\" is not one language", groups[i]);
	}
	return checks_done();
}
