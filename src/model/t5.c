/* T5 and Flan-T5: RMS norms, no biases, and positions as a learned bias on attention's scores. */
#include "model/t5.h"

#include <math.h>
#include <string.h>

#include "model/language.h"

/* Relative positions set no limit of their own. This is four times what T5 was trained on. */
#define T5_MAX_LENGTH 2048

#define GATED_PREFIX "gated-"

StackShape
t5_shape(const json_t *config, bool decoder)
{
	const char *feed_forward = config_string(config, "feed_forward_proj", "relu");
	bool gated = strncmp(feed_forward, GATED_PREFIX, strlen(GATED_PREFIX)) == 0;
	const char *activation = strcmp(feed_forward, "gated-gelu") == 0 ? "gelu_new"
							 : gated ? feed_forward + strlen(GATED_PREFIX)
									 : feed_forward;
	int layers = config_int(config, "num_layers", 6, 1, MAX_LAYERS);
	int heads = config_int(config, "num_heads", 8, 1, MAX_HEADS);
	int buckets = config_int(config, "relative_attention_num_buckets", 32, 4, 1024);

	return (StackShape){
		.layers =
			decoder ? config_int(config, "num_decoder_layers", layers, 1, MAX_LAYERS) : layers,
		.width = config_int(config, "d_model", 512, 1, MAX_WIDTH),
		.heads = heads,
		.kv_heads = heads,
		.head_size = config_int(config, "d_kv", 64, 1, MAX_HEAD_SIZE),
		.hidden = config_int(config, "d_ff", 2048, 1, MAX_HIDDEN),
		.activation = activation_named(activation),
		.gated = gated,
		.norm = NORM_RMS,
		.epsilon = (float) config_number(config, "layer_norm_epsilon", 1e-6, 0, 1),
		.attention_scale = 1,
		.causal = decoder,
		.relative_buckets = buckets,
		.relative_max_distance =
			config_int(config, "relative_attention_max_distance", 128, buckets / 2 + 1, 16384),
	};
}

#define ATTENTION(sublayer, module)                                                                \
	{                                                                                              \
		.norm = sublayer "layer_norm.", .query = sublayer module ".q.",                            \
		.key = sublayer module ".k.", .value = sublayer module ".v.",                              \
		.output = sublayer module ".o.",                                                           \
	}

Stack
t5_stack(Weights *weights, const StackShape *shape, bool finely)
{
	Arena *arena = weights_arena(weights);
	const char *side = shape->causal ? "decoder" : "encoder";
	int last = shape->causal ? 2 : 1;
	StackNames names = {
		.layers = arena_printf(arena, "%s.block.", side),
		.self = ATTENTION("layer.0.", "SelfAttention"),
		.feed_forward_norm = arena_printf(arena, "layer.%d.layer_norm.", last),
		.feed_forward_input =
			arena_printf(arena, "layer.%d.DenseReluDense.wi%s.", last, shape->gated ? "_1" : ""),
		.feed_forward_output = arena_printf(arena, "layer.%d.DenseReluDense.wo.", last),
		.final_norm = arena_printf(arena, "%s.final_layer_norm.", side),
		.relative_bias = arena_printf(
			arena, "%s.block.0.layer.0.SelfAttention.relative_attention_bias.weight", side),
		.narrow = NARROW_ALL | SPARSE_AFTER_RELU | (finely ? NARROW_FINELY : 0),
	};

	if (shape->gated)
		names.feed_forward_gate = arena_printf(arena, "layer.%d.DenseReluDense.wi_0.", last);
	if (shape->causal)
		names.cross = (AttentionNames) ATTENTION("layer.1.", "EncDecAttention");
	return weights_stack(weights, shape, &names);
}

static bool
t5_matches(const json_t *config)
{
	return has_model_type(config, "t5") && !config_get(config, "chronos_config");
}

static void
t5_describe(Model *model, Weights *weights)
{
	static const char *const aliases[] = {"shared.weight", "encoder.embed_tokens.weight",
										  "decoder.embed_tokens.weight", "lm_head.weight", NULL};
	const json_t *config = model->config;
	LanguageModel *language = NEW_ZEROED(weights_arena(weights), LanguageModel, 1);
	TokenStack *encoder = NEW_ZEROED(weights_arena(weights), TokenStack, 1);
	StackShape encoder_shape = t5_shape(config, false);
	StackShape decoder_shape = t5_shape(config, true);
	const char *embedding = first_present(weights, aliases);
	int tokens = config_int(config, "vocab_size", 32128, 1, MAX_VOCABULARY);
	bool tied = config_bool(config, "tie_word_embeddings", true);

	encoder->tokens = weights_embedding(weights, embedding, tokens, encoder_shape.width);
	encoder->token_scale = 1;
	encoder->max_length = T5_MAX_LENGTH;
	language->decoder = *encoder;
	language->encoder = encoder;
	encoder->stack = t5_stack(weights, &encoder_shape, false);
	language->decoder.stack = t5_stack(weights, &decoder_shape, false);

	/* transformers 5 saves every T5 as tied, and records the scaling under a key of its own. */
	bool scaled = config_bool(config, "scale_decoder_outputs", tied);

	language->output_scale = scaled ? 1 / sqrtf((float) decoder_shape.width) : 1;
	language_finish(model, language, weights,
					(OutputLayer){.embedding = embedding, .tied = tied && scaled});
}

const Family t5_family = {"t5", t5_matches, t5_describe};
