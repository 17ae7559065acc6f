/* Maps large blocks, and keeps the latest few so that a run of small calls has no page faults. */
#include "base/pages.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/common.h"

#define MAPPING_STEP ((size_t) 128 << 10)
#define KEPT_BYTES ((size_t) 8 << 20)

typedef struct Kept
{
	struct Kept *next;
	size_t size;
} Kept;

static Kept *kept; /* the latest first */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* 0 for a block that malloc should serve. */
static size_t
mapped_size(size_t size)
{
	return CHECKING_ADDRESSES || size < MAPPING_STEP ? 0 : ROUND_UP(size, MAPPING_STEP);
}

static void *
take_kept(size_t size)
{
	Kept **link = &kept;

	pthread_mutex_lock(&lock);
	while (*link && (*link)->size != size)
		link = &(*link)->next;

	Kept *found = *link;

	if (found)
		*link = found->next;
	pthread_mutex_unlock(&lock);
	return found;
}

void *
pages_take(size_t size)
{
	void *block;

	if (!mapped_size(size))
		return posix_memalign(&block, 64, size) == 0 ? block : NULL;
	block = take_kept(mapped_size(size));
	if (block)
		return block;
	block =
		mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (block == MAP_FAILED)
		return NULL;

	/* Faults on small pages would take a twentieth of a batch's time. */
	madvise(block, mapped_size(size), MADV_HUGEPAGE);
	return block;
}

void
pages_give_back(void *block, size_t size)
{
	size_t total = 0;

	if (!mapped_size(size))
	{
		free(block);
		return;
	}
	pthread_mutex_lock(&lock);
	*(Kept *) block = (Kept){kept, mapped_size(size)};
	kept = block;
	for (Kept **link = &kept, *each; (each = *link);)
		if (total + each->size <= KEPT_BYTES)
		{
			total += each->size;
			link = &each->next;
		}
		else
		{
			*link = each->next;
			munmap(each, each->size);
		}
	pthread_mutex_unlock(&lock);
}
