/*
 * Keeps jobs' products for the next build.
 *
 * A job's key is its command, with the content of each scratch file in place of its name. The cache
 * holds KEY, the product, and KEY.inputs: the other files that the job read, and how they stood.
 * A .sum holds the digest of a large scratch file, and is named after that file's version.
 * No job sees that folder. Whatever goes wrong here costs only time.
 */
#pragma once

#include "app/inputs.h"
#include "app/jobs.h"

struct cache;

/* With no `folder`, nothing is kept for the next build. The caller has the folder to itself. */
struct cache *cache_open(const char *folder, const struct sandbox *sandbox);

/* False if a scratch file that it names cannot be read. */
bool cache_find_key(struct cache *cache, const struct job *job, struct digest *key);
/* Supplies the job's product, if all that it was made of still stands so. */
bool cache_fetch(struct cache *cache, struct inputs *inputs, struct job *job,
                 const struct digest *key);
/* After the job has succeeded. */
void cache_keep(struct cache *cache, struct inputs *inputs, const struct job *job,
                const struct digest *key);

/* A scratch file that we write ourselves may be at hand too. `version` must settle its content. */
bool cache_recall(struct cache *cache, const struct digest *version, char *path);
void cache_remember(struct cache *cache, const struct digest *version, char *path);

/* After a build that has succeeded, removes all that it had no use for. */
void cache_close(struct cache *cache, bool has_succeeded);
