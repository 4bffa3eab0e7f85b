/*
 * Spares a job whose product is at hand: from the same job in this build, or from the last build.
 *
 * A job's key is its command, with the content of each scratch file in place of its name. The cache
 * holds KEY, the product, and KEY.inputs: the other files that the job read, and how they stood.
 * A .sum holds the digest of a large scratch file, and is named after that file's version.
 * No job sees that folder. Whatever goes wrong here costs only time.
 */
#pragma once

#include "app/jobs.h"

struct cache;

/* With no `folder`, nothing is kept for the next build. The caller has the folder to itself. */
struct cache *cache_open(const char *folder, const struct sandbox *sandbox);

/* A scratch file that we write ourselves may be at hand too. `version` must settle its content. */
bool cache_recall(struct cache *cache, const struct digest *version, char *path);
void cache_remember(struct cache *cache, const struct digest *version, char *path);

/*
 * Starts one job of the next cache_run now, unless it is spared, so that it works while the others
 * are looked at. False if it cannot start.
 */
bool cache_start_early(struct cache *cache, struct job *job);

/* As jobs_run. */
bool cache_run(struct cache *cache, struct job *jobs, size_t count);

/* After a build that has succeeded, removes all that it had no use for. */
void cache_close(struct cache *cache, bool has_succeeded);
