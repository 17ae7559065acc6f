/* GPT-2: a decoder with learned positions, and layer norms before each block. */
#include <math.h>

#include "model/language.h"

static StackShape
gpt2_shape(const json_t *config)
{
	int width = config_int(config, "n_embd", 768, 1, MAX_WIDTH);
	int heads = config_int(config, "n_head", 12, 1, MAX_HEADS);
	int head_size = even_head_size(width, heads);

	if (config_bool(config, "scale_attn_by_inverse_layer_idx", false))
		fail(FAULT_UNSUPPORTED, "GPT-2 with \"scale_attn_by_inverse_layer_idx\" is not supported");
	return (StackShape){
		.layers = config_int(config, "n_layer", 12, 1, MAX_LAYERS),
		.width = width,
		.heads = heads,
		.kv_heads = heads,
		.head_size = head_size,
		.hidden = config_int(config, "n_inner", 4 * width, 1, MAX_HIDDEN),
		.activation = activation_named(config_string(config, "activation_function", "gelu_new")),
		.norm = NORM_LAYER,
		.epsilon = (float) config_number(config, "layer_norm_epsilon", 1e-5, 0, 1),
		.attention_scale =
			config_bool(config, "scale_attn_weights", true) ? 1 / sqrtf((float) head_size) : 1,
		.causal = true,
	};
}

static bool
gpt2_matches(const json_t *config)
{
	return has_model_type(config, "gpt2");
}

static void
gpt2_describe(Model *model, Weights *weights)
{
	const json_t *config = model->config;
	Arena *arena = weights_arena(weights);
	const char *root = weights_has(weights, "wpe.weight") ? "" : "transformer.";
	const char *aliases[] = {arena_printf(arena, "%swte.weight", root), "lm_head.weight", NULL};
	const char *embedding = first_present(weights, aliases);
	StackShape shape = gpt2_shape(config);
	StackNames names = {
		.layers = arena_printf(arena, "%sh.", root),
		.self = {.norm = "ln_1.", .fused = "attn.c_attn.", .output = "attn.c_proj."},
		.feed_forward_norm = "ln_2.",
		.feed_forward_input = "mlp.c_fc.",
		.feed_forward_output = "mlp.c_proj.",
		.final_norm = arena_printf(arena, "%sln_f.", root),
		.projection_bias = true,
		.output_bias = true,
		.feed_forward_bias = true,
		.transposed = true,
		.narrow = NARROW_ALL | NARROW_FINELY,
	};
	LanguageModel *language = NEW_ZEROED(arena, LanguageModel, 1);
	TokenStack *decoder = &language->decoder;

	decoder->tokens =
		weights_embedding(weights, embedding,
						  config_int(config, "vocab_size", 50257, 1, MAX_VOCABULARY), shape.width);
	decoder->token_scale = 1;
	decoder->max_length = config_int(config, "n_positions", 1024, 2, MAX_POSITIONS);
	decoder->position_table = weights_table(weights, arena_printf(arena, "%swpe.weight", root),
											decoder->max_length, shape.width);
	decoder->stack = weights_stack(weights, &shape, &names);
	language->output_scale = 1;
	language_finish(model, language, weights,
					(OutputLayer){.embedding = embedding,
								  .tied = config_bool(config, "tie_word_embeddings", true)});
}

const Family gpt2_family = {"gpt2", gpt2_matches, gpt2_describe};
