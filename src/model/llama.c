/* Llama, SmolLM2 and Qwen: rotary positions, RMS norms, grouped keys and a gated feed-forward. */
#include <math.h>
#include <string.h>

#include "model/language.h"

/* Llama 3 slows the long waves by `factor`, keeps the short ones and blends those between. */
static double
llama3_frequency(const json_t *rope, double frequency, double factor)
{
	double low = config_number(rope, "low_freq_factor", REQUIRED, 1e-3, 1e6);
	double high = config_number(rope, "high_freq_factor", REQUIRED, low, 1e6);
	int trained = config_int(rope, "original_max_position_embeddings", REQUIRED, 1, MAX_POSITIONS);
	double turns = trained * frequency / (2 * M_PI);
	double kept = turns >= high ? 1 : turns <= low ? 0 : (turns - low) / (high - low);

	return frequency * (kept + (1 - kept) / factor);
}

static const float *
rotary_frequencies(const json_t *config, int head_size, Arena *arena)
{
	const json_t *older = config_get(config, "rope_scaling");
	const json_t *rope = older ? older : config_get(config, "rope_parameters");
	const char *type = config_string(rope, "rope_type", config_string(rope, "type", "default"));
	double theta = config_number(rope, "rope_theta",
								 config_number(config, "rope_theta", 10000, 1, 1e12), 1, 1e12);
	double factor = config_number(rope, "factor", 1, 1, 1e6);
	float *frequencies = NEW(arena, float, head_size / 2);

	if (head_size % 2 != 0 || config_number(config, "partial_rotary_factor", 1, 0, 1) != 1 ||
		config_number(rope, "partial_rotary_factor", 1, 0, 1) != 1)
		fail(FAULT_UNSUPPORTED, "rotary positions on part of a head are not supported");
	for (int i = 0; i < head_size / 2; i++)
	{
		double frequency = pow(theta, -2.0 * i / head_size);

		if (strcmp(type, "llama3") == 0)
			frequency = llama3_frequency(rope, frequency, factor);
		else if (strcmp(type, "linear") == 0)
			frequency /= factor;
		else if (strcmp(type, "default") != 0)
			fail_with_hint(FAULT_UNSUPPORTED, "Supported are default, linear and llama3.",
						   "the rotary scaling \"%s\" is not supported", type);
		frequencies[i] = (float) frequency;
	}
	return frequencies;
}

static StackShape
llama_shape(const json_t *config, Arena *arena)
{
	int width = config_int(config, "hidden_size", REQUIRED, 1, MAX_WIDTH);
	int heads = config_int(config, "num_attention_heads", REQUIRED, 1, MAX_HEADS);
	int kv_heads = config_int(config, "num_key_value_heads", heads, 1, heads);
	int head_size = config_get(config, "head_dim")
						? config_int(config, "head_dim", REQUIRED, 2, MAX_HEAD_SIZE)
						: even_head_size(width, heads);

	if (heads % kv_heads != 0)
		fail(FAULT_DATA, "%d attention heads cannot share %d key and value heads evenly", heads,
			 kv_heads);
	return (StackShape){
		.layers = config_int(config, "num_hidden_layers", REQUIRED, 1, MAX_LAYERS),
		.width = width,
		.heads = heads,
		.kv_heads = kv_heads,
		.head_size = head_size,
		.hidden = config_int(config, "intermediate_size", REQUIRED, 1, MAX_HIDDEN),
		.activation = activation_named(config_string(config, "hidden_act", "silu")),
		.gated = true,
		.norm = NORM_RMS,
		.epsilon = (float) config_number(config, "rms_norm_eps", 1e-6, 0, 1),
		.attention_scale = 1 / sqrtf((float) head_size),
		.causal = true,
		.rotary_frequencies = rotary_frequencies(config, head_size, arena),
	};
}

/* Within its window, sliding attention is ordinary attention, so the window is the limit. */
static int
llama_max_length(const json_t *config)
{
	int positions = config_int(config, "max_position_embeddings", 2048, 2, MAX_POSITIONS);
	int window = config_bool(config, "use_sliding_window", false)
					 ? config_int(config, "sliding_window", positions, 2, MAX_POSITIONS)
					 : positions;

	return LESSER(positions, window);
}

static void
llama_describe(Model *model, Weights *weights)
{
	static const char *const aliases[] = {"model.embed_tokens.weight", "lm_head.weight", NULL};
	const json_t *config = model->config;
	bool tied = config_bool(config, "tie_word_embeddings", false);
	const char *embedding = tied ? first_present(weights, aliases) : aliases[0];
	bool attention_bias = config_bool(config, "attention_bias", false);
	StackShape shape = llama_shape(config, weights_arena(weights));
	StackNames names = {
		.layers = "model.layers.",
		.self = {.norm = "input_layernorm.",
				 .query = "self_attn.q_proj.",
				 .key = "self_attn.k_proj.",
				 .value = "self_attn.v_proj.",
				 .output = "self_attn.o_proj."},
		.feed_forward_norm = "post_attention_layernorm.",
		.feed_forward_gate = "mlp.gate_proj.",
		.feed_forward_input = "mlp.up_proj.",
		.feed_forward_output = "mlp.down_proj.",
		.final_norm = "model.norm.",
		.projection_bias = attention_bias || has_model_type(config, "qwen2"),
		.output_bias = attention_bias,
		.feed_forward_bias = config_bool(config, "mlp_bias", false),
		.narrow = NARROW_ALL | NARROW_FINELY | WIDEN_SPIKED,
	};
	LanguageModel *language = NEW_ZEROED(weights_arena(weights), LanguageModel, 1);
	int tokens = config_int(config, "vocab_size", REQUIRED, 1, MAX_VOCABULARY);

	if (has_model_type(config, "qwen3"))
	{
		names.self.query_norm = "self_attn.q_norm.";
		names.self.key_norm = "self_attn.k_norm.";
	}
	language->decoder.tokens = weights_embedding(weights, embedding, tokens, shape.width);
	language->decoder.token_scale = 1;
	language->decoder.max_length = llama_max_length(config);
	language->decoder.stack = weights_stack(weights, &shape, &names);
	language->output_scale = 1;
	language_finish(model, language, weights, (OutputLayer){.embedding = embedding, .tied = tied});
}

static bool
llama_matches(const json_t *config)
{
	return has_model_type(config, "llama");
}

static bool
qwen2_matches(const json_t *config)
{
	return has_model_type(config, "qwen2");
}

static bool
qwen3_matches(const json_t *config)
{
	return has_model_type(config, "qwen3");
}

const Family llama_family = {"llama", llama_matches, llama_describe};
const Family qwen2_family = {"qwen2", qwen2_matches, llama_describe};
const Family qwen3_family = {"qwen3", qwen3_matches, llama_describe};
