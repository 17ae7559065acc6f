/* Marian's declared pair and target tokens, M2M100's and NLLB's language tokens, T5's tasks. */
#include "text/languages.h"

#include <stdio.h>

#include "text/language_codes.h"
#include "text/unicode.h"

/* A hint holds this much of a list. */
#define MAX_LIST_BYTES 900
#define MAX_FULL_CODES 100

/* A language that is asked for. One that was not given is served by any. */
typedef struct Wish
{
	bool given;
	Language language;
	bool any_script; /* a model that names no script is taken to know them all */
} Wish;

typedef struct Choice
{
	const Translator *translator;
	LanguagePair pair;
	Wish source;
	Wish target;
	Arena *arena;
	Direction direction;
	bool unstated; /* the model does not say that it offers the pair, nor that it does not */
} Choice;

static Wish
wish_for(const char *name, bool any_script)
{
	return (Wish){name != NULL, language_parse(name ? name : ""), any_script};
}

static int
fit_of(Wish wish, const char *name)
{
	Language offered = language_parse(name);

	if (wish.any_script && !*offered.script)
		wish.language.script[0] = '\0';
	return language_fit(&wish.language, &offered);
}

static bool
serves(Wish wish, const char *offered)
{
	return !wish.given || fit_of(wish, offered) > 0;
}

static bool
names_one_language(const char *name)
{
	Language language = language_parse(name);

	return is_one_language(&language);
}

/* The shortest code of a language, or `otherwise` if the name is not that of one. */
static const char *
short_code(const char *name, const char *otherwise, Arena *arena)
{
	Language language = language_parse(name ? name : "");

	return is_one_language(&language) ? arena_printf(arena, "%s", language.general) : otherwise;
}

static const LanguageToken *
best_token(TokenizerLanguages languages, Wish wish)
{
	const LanguageToken *best = NULL;
	int best_fit = 0;

	for (int i = 0; i < languages.count; i++)
	{
		int fit = fit_of(wish, languages.tokens[i].code);

		check_cancel();
		if (fit > best_fit)
		{
			best = &languages.tokens[i];
			best_fit = fit;
		}
	}
	return best;
}

/* NLLB's 200 codes fit a hint only in their shortest forms, which are accepted too. */
static const char *
list_tokens(TokenizerLanguages languages, Arena *arena)
{
	TextBuffer list = {.arena = arena};
	bool shorten = languages.count > MAX_FULL_CODES;

	for (int i = 0; i < languages.count; i++)
	{
		Language language = language_parse(languages.tokens[i].code);
		const char *entry = arena_printf(arena, " %s", shorten ? language.general : language.name);

		check_cancel();
		if (list.size > MAX_LIST_BYTES)
			return arena_printf(arena, "%s and %d more", list.data + 1, languages.count - i);
		if (!ends_with(buffer_bytes(&list), entry))
			append_bytes(&list, string_bytes(entry));
	}
	return list.size ? list.data + 1 : "";
}

const char *
describe_pair(LanguagePair pair, Arena *arena)
{
	TextBuffer text = {.arena = arena};

	if (pair.source)
		buffer_printf(&text, " from \"%.*s\"", MAX_LANGUAGE_NAME, pair.source);
	if (pair.target)
		buffer_printf(&text, " to \"%.*s\"", MAX_LANGUAGE_NAME, pair.target);
	return buffer_bytes(&text).data;
}

static _Noreturn void
fail_pair(const Choice *choice, const char *offers)
{
	fail_with_hint(FAULT_ARGUMENT, arena_printf(choice->arena, "It translates %s.", offers),
				   "model \"%s\" does not translate%s", choice->translator->name,
				   describe_pair(choice->pair, choice->arena));
}

static _Noreturn void
fail_needing(const Translator *translator, const char *argument, const char *offers, Arena *arena)
{
	fail_with_hint(FAULT_ARGUMENT, arena_printf(arena, "It translates %s.", offers),
				   "model \"%s\" needs %s", translator->name, argument);
}

void
fail_without_target(const Translator *translator, Arena *arena)
{
	const char *list = list_tokens(tokenizer_languages(translator->tokenizer), arena);

	fail_needing(translator, "target_lang", arena_printf(arena, "to these: %s", list), arena);
}

static const char *
marian_offers(TokenizerLanguages languages, Arena *arena)
{
	return arena_printf(arena, "%s to %s%s", *languages.source ? languages.source : "its source",
						languages.count ? "these: " : "",
						languages.count ? list_tokens(languages, arena) : languages.target);
}

/* A model for a group of languages does not list the ones that it reads. */
static void
choose_marian(Choice *choice)
{
	TokenizerLanguages own = tokenizer_languages(choice->translator->tokenizer);
	LanguagePair pair = choice->pair;
	Direction *direction = &choice->direction;
	const LanguageToken *token =
		best_token(own, pair.target ? choice->target : wish_for(own.target, false));
	bool reads = serves(choice->source, own.source) || strcmp(own.source, "mul") == 0;
	bool writes = token || serves(choice->target, own.target);

	if ((!reads && names_one_language(own.source)) ||
		(!writes && (own.count > 0 || names_one_language(own.target))))
		fail_pair(choice, marian_offers(own, choice->arena));
	choice->unstated = !reads || !writes;
	direction->source = short_code(pair.source ? pair.source : own.source, "", choice->arena);
	direction->language_token = token ? token->id : NO_TOKEN;
	direction->text_may_choose = !pair.target;
	direction->needs_target = !token && own.count > 0 && !names_one_language(own.target);
}

bool
marian_may_translate(LanguagePair declared, LanguagePair pair)
{
	return (serves(wish_for(pair.source, true), declared.source) ||
			!names_one_language(declared.source)) &&
		   (serves(wish_for(pair.target, true), declared.target) ||
			!names_one_language(declared.target));
}

static int32_t
required_token(const Choice *choice, Wish wish)
{
	TokenizerLanguages languages = tokenizer_languages(choice->translator->tokenizer);
	const LanguageToken *token = best_token(languages, wish);

	if (!token)
		fail_pair(choice, arena_printf(choice->arena, "between these: %s",
									   list_tokens(languages, choice->arena)));
	if (token->id >= choice->translator->model->language->decoder.tokens.count)
		fail(FAULT_DATA, "model \"%s\" has no weights for its language \"%s\"",
			 choice->translator->name, token->code);
	return token->id;
}

/* The source's token goes into the input, and the target's is forced to start the output. */
static void
choose_by_tokens(Choice *choice)
{
	LanguagePair pair = choice->pair;
	Direction *direction = &choice->direction;

	if (pair.source)
		direction->language_token = required_token(choice, choice->source);
	if (pair.target)
		direction->settings.forced_first = required_token(choice, choice->target);
	else if (direction->settings.forced_first == NO_TOKEN)
		fail_without_target(choice->translator, choice->arena);
	direction->source = short_code(pair.source, "", choice->arena);
}

static void
choose_by_task(Choice *choice)
{
	json_t *tasks = config_get(choice->translator->model->config, "task_specific_params");
	Direction *direction = &choice->direction;
	TextBuffer offers = {.arena = choice->arena};
	int matches = 0;
	const char *key;
	const json_t *task;

	json_object_foreach(tasks, key, task)
	{
		char source[ULOC_LANG_CAPACITY];
		char target[ULOC_LANG_CAPACITY];

		check_cancel();
		if (sscanf(key, "translation_%11[^_]_to_%11s", source, target) != 2)
			continue;
		buffer_printf(&offers, "%s%s to %s", offers.size ? ", " : "", source, target);
		if (!serves(choice->source, source) || !serves(choice->target, target))
			continue;
		matches++;
		direction->source = short_code(source, "", choice->arena);
		direction->prefix = config_string(task, "prefix", "");
		direction->settings.beams =
			config_int(task, "num_beams", direction->settings.beams, 1, MAX_BEAMS);
	}

	/* A model that was fine-tuned for one pair needs to be told nothing. */
	choice->unstated = offers.size == 0;
	if (choice->unstated && (choice->pair.source || choice->pair.target))
		fail_with_hint(FAULT_ARGUMENT, "If it was trained for one pair, leave the languages out.",
					   "model \"%s\" lists no languages to translate", choice->translator->name);
	if (!choice->unstated && matches == 0)
		fail_pair(choice, offers.data);
	if (matches > 1)
		fail_needing(choice->translator, choice->pair.target ? "source_lang" : "target_lang",
					 offers.data, choice->arena);
}

static void
choose(void *argument)
{
	Choice *choice = argument;
	const Model *model = choice->translator->model;

	if (!model->language->encoder)
		fail_with_hint(FAULT_ARGUMENT, "Use complete() with it, and ask for a translation.",
					   "model \"%s\" is not a translation model", choice->translator->name);
	choice->source = wish_for(choice->pair.source, true);
	choice->target = wish_for(choice->pair.target, false);
	choice->direction = (Direction){.source = "",
									.prefix = "",
									.language_token = NO_TOKEN,
									.settings = model->language->settings};
	if (has_model_type(model->config, "marian"))
		choose_marian(choice);
	else if (has_model_type(model->config, "m2m_100"))
		choose_by_tokens(choice);
	else
		choose_by_task(choice);
}

Direction
direction_for(const Translator *translator, LanguagePair pair, Arena *arena)
{
	Choice choice = {.translator = translator, .pair = pair, .arena = arena};

	choose(&choice);
	return choice.direction;
}

bool
translates(const Translator *translator, LanguagePair pair, Arena *arena)
{
	Choice choice = {.translator = translator, .pair = pair, .arena = arena};
	Fault fault;

	if (attempt(choose, &choice, &fault))
		return !choice.unstated;
	if (fault.kind != FAULT_ARGUMENT)
		fail_again(&fault);
	return false;
}

bool
is_same_language(LanguagePair pair)
{
	if (!pair.source || !pair.target)
		return false;

	Language source = language_parse(pair.source);
	Language target = language_parse(pair.target);

	return is_one_language(&source) && strcmp(source.code, target.code) == 0 &&
		   strcmp(source.script, target.script) == 0 && strcmp(source.region, target.region) == 0;
}

const char *
suggest_translator(LanguagePair pair, Arena *arena)
{
	const char *source = short_code(pair.source, NULL, arena);
	const char *target = short_code(pair.target, NULL, arena);

	if (!source || !target)
		return "Give source_lang and target_lang as codes such as en, de or pt-BR.";
	return arena_printf(arena,
						"Try SELECT transformer.pull_model('Helsinki-NLP/opus-mt-%s-%s'), or "
						"'facebook/m2m100_418M' for 100 languages.",
						source, target);
}
