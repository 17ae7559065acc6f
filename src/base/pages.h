/*
 * Blocks for arenas, aligned to 64 bytes. Large ones bypass malloc, which would keep tens of
 * megabytes of them for the life of a connection. Any thread may call these.
 */
#ifndef BASE_PAGES_H
#define BASE_PAGES_H

#include <stdbool.h>
#include <stddef.h>

#if defined(__SANITIZE_ADDRESS__)
#define CHECKING_ADDRESSES true
#elif defined(__has_feature)
#define CHECKING_ADDRESSES __has_feature(address_sanitizer)
#else
#define CHECKING_ADDRESSES false
#endif

/* NULL if the system has no more. */
void *pages_take(size_t size);
void pages_give_back(void *block, size_t size);

#endif
