/*
 * Marian, BART and M2M100 (with NLLB): the original encoder-decoder under one set of tensor
 * names. They differ in their positions and in where the norms go.
 */
#include <math.h>

#include "model/language.h"

typedef struct Variant
{
	Sinusoids sinusoids;
	const char *activation; /* if the configuration names none */
	bool scaled_tokens;		/* likewise */
	bool post_norm;			/* otherwise norms come first, and each stack ends with one */
	bool input_norm;
	int first_position;
	unsigned narrow;
} Variant;

typedef struct Checkpoint
{
	const Variant *variant;
	const json_t *config;
	Weights *weights;
	const char *root; /* "model.", or nothing if it was saved without the output layer */
	int width;
} Checkpoint;

#define ATTENTION(module)                                                                          \
	{                                                                                              \
		.norm = module "_layer_norm.", .query = module ".q_proj.", .key = module ".k_proj.",       \
		.value = module ".v_proj.", .output = module ".out_proj.",                                 \
	}

static const char *
side_name(const Checkpoint *checkpoint, const char *side, const char *rest)
{
	return arena_printf(weights_arena(checkpoint->weights), "%s%s.%s", checkpoint->root, side,
						rest);
}

static int
side_int(const Checkpoint *checkpoint, const char *side, const char *key, int most)
{
	return config_int(checkpoint->config,
					  arena_printf(weights_arena(checkpoint->weights), "%s_%s", side, key),
					  REQUIRED, 1, most);
}

static Stack
describe_stack(const Checkpoint *checkpoint, const char *side, bool decoder)
{
	const Variant *variant = checkpoint->variant;
	int heads = side_int(checkpoint, side, "attention_heads", MAX_HEADS);
	int head_size = even_head_size(checkpoint->width, heads);
	StackShape shape = {
		.layers = side_int(checkpoint, side, "layers", MAX_LAYERS),
		.width = checkpoint->width,
		.heads = heads,
		.kv_heads = heads,
		.head_size = head_size,
		.hidden = side_int(checkpoint, side, "ffn_dim", MAX_HIDDEN),
		.activation = activation_named(
			config_string(checkpoint->config, "activation_function", variant->activation)),
		.norm = NORM_LAYER,
		.epsilon = 1e-5F,
		.post_norm = variant->post_norm,
		.attention_scale = 1 / sqrtf((float) head_size),
		.causal = decoder,
	};
	StackNames names = {
		.layers = side_name(checkpoint, side, "layers."),
		.self = ATTENTION("self_attn"),
		.feed_forward_norm = "final_layer_norm.",
		.feed_forward_input = "fc1.",
		.feed_forward_output = "fc2.",
		.final_norm = variant->post_norm ? NULL : side_name(checkpoint, side, "layer_norm."),
		.projection_bias = true,
		.output_bias = true,
		.feed_forward_bias = true,
		.narrow = variant->narrow,
	};

	if (decoder)
		names.cross = (AttentionNames) ATTENTION("encoder_attn");
	return weights_stack(checkpoint->weights, &shape, &names);
}

static TokenStack
describe_side(const Checkpoint *checkpoint, bool decoder, Embedding tokens)
{
	const Variant *variant = checkpoint->variant;
	Weights *weights = checkpoint->weights;
	const char *side = decoder ? "decoder" : "encoder";
	const char *table = side_name(checkpoint, side, "embed_positions.weight");
	bool scaled = config_bool(checkpoint->config, "scale_embedding", variant->scaled_tokens);
	TokenStack result = {
		.tokens = tokens,
		.token_scale = scaled ? sqrtf((float) checkpoint->width) : 1,
		.sinusoids = variant->sinusoids,
		.first_position = variant->first_position,
		.max_length =
			config_int(checkpoint->config, "max_position_embeddings", 1024, 2, MAX_POSITIONS),
	};

	/* Some Marian checkpoints store their sinusoids, and then those are the reference. */
	if (variant->sinusoids == SINUSOIDS_NONE || weights_has(weights, table))
		result.position_table = weights_table(
			weights, table, result.first_position + result.max_length, checkpoint->width);
	if (variant->input_norm)
		result.input_norm =
			weights_norm(weights, side_name(checkpoint, side, "layernorm_embedding."), NORM_LAYER,
						 checkpoint->width, 1e-5F);
	result.stack = describe_stack(checkpoint, side, decoder);
	return result;
}

static void
describe(Model *model, Weights *weights, const Variant *variant)
{
	const json_t *config = model->config;
	Arena *arena = weights_arena(weights);
	Checkpoint checkpoint = {
		.variant = variant,
		.config = config,
		.weights = weights,
		.root = weights_has(weights, "encoder.layers.0.fc1.weight") ? "" : "model.",
		.width = config_int(config, "d_model", REQUIRED, 1, MAX_WIDTH),
	};
	const char *aliases[] = {arena_printf(arena, "%sshared.weight", checkpoint.root),
							 side_name(&checkpoint, "encoder", "embed_tokens.weight"),
							 side_name(&checkpoint, "decoder", "embed_tokens.weight"),
							 "lm_head.weight", NULL};
	bool shared = config_bool(config, "share_encoder_decoder_embeddings", true);
	const char *source_name = shared ? first_present(weights, aliases) : aliases[1];
	const char *target_name = shared ? source_name : first_present(weights, aliases + 2);
	int count = config_int(config, "vocab_size", REQUIRED, 1, MAX_VOCABULARY);
	Embedding source = weights_embedding(weights, source_name, count, checkpoint.width);
	Embedding target = source;
	LanguageModel *language = NEW_ZEROED(arena, LanguageModel, 1);
	TokenStack *encoder = NEW(arena, TokenStack, 1);

	if (!shared)
		target = weights_embedding(
			weights, target_name,
			config_int(config, "decoder_vocab_size", count, 1, MAX_VOCABULARY), checkpoint.width);
	*encoder = describe_side(&checkpoint, false, source);
	language->encoder = encoder;
	language->decoder = describe_side(&checkpoint, true, target);
	language->output_scale = 1;
	language_finish(model, language, weights,
					(OutputLayer){.embedding = target_name,
								  .tied = config_bool(config, "tie_word_embeddings", true),
								  .bias = "final_logits_bias"});
}

static bool
marian_matches(const json_t *config)
{
	return has_model_type(config, "marian");
}

static void
marian_describe(Model *model, Weights *weights)
{
	static const Variant marian = {
		.sinusoids = SINUSOIDS_HALVES,
		.activation = "gelu",
		.post_norm = true,
		.narrow = NARROW_ALL,
	};

	describe(model, weights, &marian);
}

static bool
bart_matches(const json_t *config)
{
	return has_model_type(config, "bart");
}

static void
bart_describe(Model *model, Weights *weights)
{
	static const Variant bart = {
		.activation = "gelu",
		.post_norm = true,
		.input_norm = true,
		.first_position = 2,
		.narrow = NARROW_ALL,
	};

	describe(model, weights, &bart);
}

static bool
m2m100_matches(const json_t *config)
{
	return has_model_type(config, "m2m_100");
}

static void
m2m100_describe(Model *model, Weights *weights)
{
	Variant m2m100 = {
		.sinusoids = SINUSOIDS_FAIRSEQ,
		.activation = "relu",
		.scaled_tokens = true,
		.first_position = config_int(model->config, "pad_token_id", 1, 0, MAX_VOCABULARY) + 1,
		.narrow = NARROW_ALL,
	};

	describe(model, weights, &m2m100);
}

const Family marian_family = {"marian", marian_matches, marian_describe};
const Family bart_family = {"bart", bart_matches, bart_describe};
const Family m2m100_family = {"m2m_100", m2m100_matches, m2m100_describe};
