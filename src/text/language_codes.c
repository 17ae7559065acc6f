/* Language codes, by ICU's tables. */
#include "text/language_codes.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unicode/ustring.h>

/* Checkpoints name the standard variety, or use an older code, where people name the language. */
static const char *const general_codes[][2] = {
	{"als", "sq"}, {"arb", "ar"}, {"ayr", "ay"}, {"azj", "az"}, {"cmn", "zh"}, {"ekk", "et"},
	{"fil", "tl"}, {"fuv", "ff"}, {"gaz", "om"}, {"iw", "he"},	{"jap", "ja"}, {"khk", "mn"},
	{"kmr", "ku"}, {"lvs", "lv"}, {"nb", "no"},	 {"npi", "ne"}, {"ns", "nso"}, {"ory", "or"},
	{"pbt", "ps"}, {"pes", "fa"}, {"plt", "mg"}, {"pob", "pt"}, {"quy", "qu"}, {"swh", "sw"},
	{"tgl", "tl"}, {"uzn", "uz"}, {"ydd", "yi"}, {"zsm", "ms"},
};

typedef int32_t (*LocalePart)(const char *locale, char *part, int32_t size, UErrorCode *status);

/* Leaves `part` empty if it does not fit. */
static void
get_part(LocalePart get, const char *locale, char *part, int32_t size)
{
	UErrorCode status = U_ZERO_ERROR;

	if (get(locale, part, size, &status) >= size || U_FAILURE(status))
		part[0] = '\0';
}

/* The code of the language that has this name in English, or else the name. */
static const char *
code_of_name(const char *name)
{
	if (strlen(name) <= strlen("deu") || strpbrk(name, "-_"))
		return name;
	for (const char *const *code = uloc_getISOLanguages(); *code; code++)
	{
		UErrorCode status = U_ZERO_ERROR;
		UChar wide[MAX_LANGUAGE_NAME];
		char english[MAX_LANGUAGE_NAME * 3 + 1];
		int32_t size = uloc_getDisplayLanguage(*code, "en", wide, COUNT_OF(wide), &status);

		u_strToUTF8(english, sizeof english, NULL, wide, size, &status);
		if (U_SUCCESS(status) && strcasecmp(english, name) == 0)
			return *code;
	}
	return name;
}

Language
language_parse(const char *name)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_ ";
	Language language = {.name = name};
	const char *start = name + strspn(name, " ");
	size_t size = strlen(start);
	char trimmed[MAX_LANGUAGE_NAME + 1];

	if (size > MAX_LANGUAGE_NAME || strspn(start, allowed) < size)
		return language;
	while (size > 0 && start[size - 1] == ' ')
		size--;
	snprintf(trimmed, sizeof trimmed, "%.*s", (int) size, start);

	const char *locale = code_of_name(trimmed);

	get_part(uloc_getLanguage, locale, language.code, sizeof language.code);
	get_part(uloc_getScript, locale, language.script, sizeof language.script);
	get_part(uloc_getCountry, locale, language.region, sizeof language.region);
	memcpy(language.general, language.code, sizeof language.general);
	for (int i = 0; i < COUNT_OF(general_codes); i++)
		if (strcmp(language.code, general_codes[i][0]) == 0)
			snprintf(language.general, sizeof language.general, "%s", general_codes[i][1]);

	/* Marian's own code for Brazilian Portuguese. */
	if (strcmp(language.code, "pob") == 0)
		memcpy(language.region, "BR", sizeof "BR");
	return language;
}

bool
is_one_language(const Language *language)
{
	for (const char *const *code = uloc_getISOLanguages(); *code; code++)
		if (strcmp(*code, language->general) == 0)
			return strcmp(*code, "mul") != 0;
	return false;
}

/* The script that was written, or else the usual one there: Hant for zh-TW. */
static void
usual_script(const Language *language, char script[ULOC_SCRIPT_CAPACITY])
{
	char locale[ULOC_FULLNAME_CAPACITY];
	char full[ULOC_FULLNAME_CAPACITY];

	snprintf(locale, sizeof locale, "%s_%s", language->general,
			 *language->script ? language->script : language->region);
	get_part(uloc_addLikelySubtags, locale, full, sizeof full);
	get_part(uloc_getScript, full, script, ULOC_SCRIPT_CAPACITY);
}

int
language_fit(const Language *wanted, const Language *offered)
{
	enum
	{
		SAME_LANGUAGE = 1,
		NO_REGION = 1,
		SAME_CODE = 2,
		SAME_REGION = 4,
		STATED_SCRIPT = 8,
		SAME_SCRIPT = 16,
		SAME_NAME = 32,
	};
	char wanted_script[ULOC_SCRIPT_CAPACITY];
	char offered_script[ULOC_SCRIPT_CAPACITY];

	if (strcasecmp(wanted->name, offered->name) == 0)
		return SAME_LANGUAGE + SAME_NAME;
	if (!*wanted->code || strcmp(wanted->general, offered->general) != 0)
		return 0;
	usual_script(wanted, wanted_script);
	usual_script(offered, offered_script);

	bool same_script = strcmp(wanted_script, offered_script) == 0;

	if (!same_script && *wanted->script)
		return 0;
	return SAME_LANGUAGE + (same_script ? SAME_SCRIPT : 0) +
		   (same_script && *offered->script ? STATED_SCRIPT : 0) +
		   (strcmp(wanted->region, offered->region) == 0 ? SAME_REGION : 0) +
		   (strcmp(wanted->code, offered->code) == 0 ? SAME_CODE : 0) +
		   (*offered->region ? 0 : NO_REGION);
}
