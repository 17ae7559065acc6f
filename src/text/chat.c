/*
 * A chat template is a Jinja program, which we never run. Its format is recognised from the
 * markers that it prints, and its default system prompt is read from its text.
 */
#include "text/chat.h"

#include "text/token_tables.h"

#define MAX_TEMPLATE_BYTES 65536

/* In a layout, {name} is a token, {} the tokenizer's end token, and $ the turn's text. */
typedef struct ChatFormat
{
	const char *needs[2];
	const char *lacks; /* a marker of a similar format */
	const char *opening;
	const char *system;
	const char *user; /* up to where the answer starts */
	const char *end;  /* NULL for the tokenizer's end token */
} ChatFormat;

static const ChatFormat formats[] = {
	{
		.needs = {"<|im_start|>", "<|im_end|>"},
		.lacks = "<|im_sep|>",
		.system = "{<|im_start|>}system\n${<|im_end|>}\n",
		.user = "{<|im_start|>}user\n${<|im_end|>}\n{<|im_start|>}assistant\n",
		.end = "<|im_end|>",
	},
	{
		.needs = {"<|start_header_id|>", "<|eot_id|>"},
		.system = "{<|start_header_id|>}system{<|end_header_id|>}\n\n${<|eot_id|>}",
		.user = "{<|start_header_id|>}user{<|end_header_id|>}\n\n${<|eot_id|>}"
				"{<|start_header_id|>}assistant{<|end_header_id|>}\n\n",
		.end = "<|eot_id|>",
	},
	{
		.needs = {"[INST] ", " [/INST]"},
		.opening = "{[INST]} ",
		.system = "<<SYS>>\n$\n<</SYS>>\n\n",
		.user = "$ {[/INST]}",
	},
	{
		.needs = {"<|user|>", "eos_token"},
		.lacks = "<|end|>",
		.system = "{<|system|>}\n${}\n",
		.user = "{<|user|>}\n${}\n{<|assistant|>}\n",
	},
};

typedef struct Prompt
{
	const Tokenizer *tokenizer;
	TextBuffer ids;
	TextBuffer text; /* since the last token: layout and turns must be encoded together */
} Prompt;

static const char *
template_of(const Tokenizer *tokenizer)
{
	return table_at(tokenizer->tables, tokenizer->tables->chat_template);
}

static const ChatFormat *
find_format(const Tokenizer *tokenizer)
{
	const char *template = template_of(tokenizer);

	if (tokenizer->tables->chat_template.size > MAX_TEMPLATE_BYTES)
		return NULL;
	for (const ChatFormat *format = formats; format < formats + COUNT_OF(formats); format++)
		if (strstr(template, format->needs[0]) && strstr(template, format->needs[1]) &&
			!(format->lacks && strstr(template, format->lacks)))
			return format;
	return NULL;
}

/* The rest of the Jinja string that `quote` opened, without its escapes. */
static const char *
read_string(const char **position, char quote, Arena *arena)
{
	TextBuffer string = {.arena = arena};
	const char *next = *position;

	for (; *next && *next != quote; next++)
	{
		bool escaped = *next == '\\' && next[1];

		next += escaped;
		buffer_append(&string, escaped && *next == 'n' ? "\n" : next, 1);
	}
	*position = next + (*next != '\0');
	return buffer_bytes(&string).data;
}

/* The first text between `start` and `end` inside one of the template's strings, or none. */
static Bytes
find_in_strings(const char *template, const char *start, const char *end, Arena *arena)
{
	for (const char *next = template; (next = strpbrk(next, "'\"{"));)
	{
		if (*next == '{')
		{
			const char *comment_end = next[1] == '#' ? strstr(next, "#}") : next + 1;

			next = comment_end ? comment_end : "";
			continue;
		}

		char quote = *next++;
		const char *from = strstr(read_string(&next, quote, arena), start);
		const char *to = from ? strstr(from + strlen(start), end) : NULL;

		if (to)
			return (Bytes){from + strlen(start), to - from - strlen(start)};
	}
	return (Bytes){0};
}

/* Llama 3.1 and later put two dates first. We give the one they use when there is no clock. */
static Bytes
with_dates(const char *template, Bytes system, Arena *arena)
{
	static const char assignment[] = "date_string = \"";
	Bytes cutoff = find_in_strings(template, "Cutting Knowledge Date: ", "\n", arena);
	const char *today = strstr(template, assignment);
	TextBuffer out = {.arena = arena};

	if (!cutoff.data || !today)
		return system;
	today += strlen(assignment);
	buffer_printf(&out, "Cutting Knowledge Date: %.*s\nToday Date: %s\n\n", (int) cutoff.size,
				  cutoff.data, read_string(&today, '"', arena));
	append_bytes(&out, system);
	return buffer_bytes(&out);
}

static void
encode_pending_text(Prompt *prompt)
{
	TokenIds tokens = (prompt->ids.size ? tokenizer_encode_later : tokenizer_encode)(
		prompt->tokenizer, buffer_bytes(&prompt->text), prompt->ids.arena);

	buffer_append(&prompt->ids, tokens.ids, tokens.count * sizeof(int32_t));
	prompt->text.size = 0;
}

static void
add_token(Prompt *prompt, int32_t id)
{
	if (id == NO_TOKEN)
		fail(FAULT_DATA, "the chat template needs a start or end token that the tokenizer lacks");
	encode_pending_text(prompt);
	buffer_append(&prompt->ids, &id, sizeof id);
}

/* Some models have no token for a marker, and learned it as text. */
static void
add_marker(Prompt *prompt, Bytes name)
{
	const TokenTables *tables = prompt->tokenizer->tables;
	int32_t id = trie_find(table_at(tables, tables->spellings), name);

	if (name.size == 0)
		add_token(prompt, tables->end_token);
	else if (id != NOT_IN_TRIE)
		add_token(prompt, id);
	else
		append_bytes(&prompt->text, name);
}

static void
add_layout(Prompt *prompt, const char *layout, Bytes turn)
{
	for (const char *next = layout; *next; next++)
	{
		if (*next == '{')
		{
			Bytes name = {next + 1, strcspn(next + 1, "}")};

			add_marker(prompt, name);
			next += name.size + 1;
		}
		else
			append_bytes(&prompt->text, *next == '$' ? turn : (Bytes){next, 1});
	}
}

static Bytes
prepare_turn(const char *template, Bytes turn)
{
	bool trims = strstr(template, "| trim") || strstr(template, "|trim") ||
				 strstr(template, "+ content.strip()");

	check_text(turn);
	return trims && turn.data ? trim_end(trim_start(turn)) : turn;
}

TokenIds
chat_encode(const Tokenizer *tokenizer, Bytes system, Bytes message, Arena *arena)
{
	const char *template = template_of(tokenizer);
	const ChatFormat *format = find_format(tokenizer);
	Prompt prompt = {tokenizer, {.arena = arena}, {.arena = arena}};

	if (!*template)
		fail_with_hint(FAULT_ARGUMENT, "Leave out chat, or use an instruction-tuned model.",
					   "the model has no chat template");
	if (!format)
		fail_with_hint(FAULT_UNSUPPORTED,
					   "The supported formats are ChatML, Llama 3, Llama 2 and Zephyr.",
					   "the format of the model's chat template is not supported");
	system = system.data ? prepare_turn(template, system)
						 : find_in_strings(template, "<|im_start|>system\n", "<|im_end|>", arena);
	system = with_dates(template, system, arena);

	if (strstr(template, "bos_token"))
		add_token(&prompt, tokenizer->tables->start_token);
	if (format->opening)
		add_layout(&prompt, format->opening, (Bytes){0});
	if (system.data)
		add_layout(&prompt, format->system, system);
	add_layout(&prompt, format->user, prepare_turn(template, message));
	encode_pending_text(&prompt);
	return (TokenIds){(const int32_t *) prompt.ids.data, (int) (prompt.ids.size / sizeof(int32_t))};
}

int32_t
chat_end_token(const Tokenizer *tokenizer)
{
	const ChatFormat *format = find_format(tokenizer);

	if (!format)
		return NO_TOKEN;
	return format->end ? tokenizer_find(tokenizer, format->end) : tokenizer->tables->end_token;
}
