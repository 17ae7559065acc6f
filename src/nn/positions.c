/* Sinusoidal positions, computed for the rows at hand so that no model stores a table of them. */
#include "nn/positions.h"

#include <math.h>

#define LONGEST_WAVE 10000.0

typedef struct Phase
{
	double cosine;
	double sine;
} Phase;

static inline Phase
turn(Phase a, Phase b)
{
	return (Phase){a.cosine * b.cosine - a.sine * b.sine, a.sine * b.cosine + a.cosine * b.sine};
}

/* [bits, waves]: each wave's phase at positions 1, 2, 4, ..., by doubling the angle. */
static Phase *
phases_of_bits(Arena *arena, Sinusoids kind, int width, int waves, int bits)
{
	Phase *phases = NEW(arena, Phase, (size_t) bits * waves);
	double span = kind == SINUSOIDS_FAIRSEQ ? GREATER(waves - 1, 1) : width / 2.0;
	double ratio = pow(LONGEST_WAVE, -1 / span);
	double frequency = 1;

	for (int wave = 0; wave < waves; wave++)
	{
		phases[wave] = (Phase){cos(frequency), sin(frequency)};
		frequency *= ratio;
	}
	for (int i = waves; i < bits * waves; i++)
		phases[i] = turn(phases[i - waves], phases[i - waves]);
	return phases;
}

static void
add_phases(Sinusoids kind, const Phase *phases, int waves, float *row, int width)
{
	size_t step = kind == SINUSOIDS_INTERLEAVED ? 2 : 1;
	float *cosines = row + (kind == SINUSOIDS_INTERLEAVED ? 1 : waves);

	for (int wave = 0; wave < waves; wave++)
		row[wave * step] += (float) phases[wave].sine;
	for (int wave = 0; wave < width / 2; wave++)
		cosines[wave * step] += (float) phases[wave].cosine;
}

/* A position's phase is the product of its bits' phases, which is far cheaper than sin and cos. */
void
add_sinusoids(Run *run, Sinusoids kind, Rows x, const int *positions)
{
	ArenaMark mark = arena_mark(run->arena);
	int waves = kind == SINUSOIDS_FAIRSEQ ? x.width / 2 : CEIL_DIV(x.width, 2);
	int bits = 1;

	for (int i = 0; i < x.count; i++)
		while (positions[i] >> bits)
			bits++;

	const Phase *of_bits = phases_of_bits(run->arena, kind, x.width, waves, bits);
	Phase *phases = NEW(run->arena, Phase, waves);

	for (int i = 0; i < x.count; i++)
	{
		if (i == 0 || positions[i] != positions[i - 1])
		{
			for (int wave = 0; wave < waves; wave++)
				phases[wave] = (Phase){1, 0};
			for (int bit = 0; bit < bits; bit++)
				if (positions[i] >> bit & 1)
					for (int wave = 0; wave < waves; wave++)
						phases[wave] = turn(phases[wave], of_bits[bit * waves + wave]);
		}
		add_phases(kind, phases, waves, row_at(x, i), x.width);
	}
	arena_release(run->arena, mark);
}
