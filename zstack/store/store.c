/*
 * The engine's threads. A store has a lane for reads and one for writes, each with a connection of
 * its own. Lanes with work take turns on a crew of threads, and a lane has one thread at most. So a
 * busy store leaves the rest to others, an idle one has none, and no read waits for an fsync.
 */
#include "host/thread.h"
#include "store/database.h"
#include "store/gather.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#define MAX_READERS 4
#define MAX_WRITERS 16                      /* they mostly wait for the disk */
#define BYTES_PER_COLLECTION (256 * 1024UL) /* so that large results hold no one else up */

struct lane {
    struct store *store;
    struct crew *crew;
    struct database database;
    struct request_queue staged, answered; /* the submitting thread's own */
    struct request_queue waiting;
    size_t uncollected; /* bytes of results. With a batch of them, it takes no more turns */
    bool is_scheduled;  /* it is runnable, or on a thread */
    bool is_closing;
    STAILQ_ENTRY(lane) staged_entry, runnable_entry, answered_entry;
};

STAILQ_HEAD(lane_queue, lane);

struct crew {
    void (*run)(struct database *, struct request_queue *waiting, struct request_queue *done);
    unsigned max_threads, threads, scheduled_lanes;
    struct lane_queue runnable;
    pthread_cond_t has_work;
};

struct store {
    struct lane reads, writes;
    struct store_request sweep;
    bool is_sweeping;
    unsigned users;
    char path[];
};

static struct crew readers = {reads_run, MAX_READERS,
                              .runnable = STAILQ_HEAD_INITIALIZER(readers.runnable),
                              .has_work = PTHREAD_COND_INITIALIZER};
static struct crew writers = {writes_run, MAX_WRITERS,
                              .runnable = STAILQ_HEAD_INITIALIZER(writers.runnable),
                              .has_work = PTHREAD_COND_INITIALIZER};

/* Guards the crews, `finished`, and each lane's `waiting`. Never held over a system call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct request_queue finished = STAILQ_HEAD_INITIALIZER(finished);
static struct lane_queue staged_lanes = STAILQ_HEAD_INITIALIZER(staged_lanes);
static struct lane_queue answered_lanes = STAILQ_HEAD_INITIALIZER(answered_lanes);
static void *open_paths; /* a search tree */
static int events = -1;

static void deliver(struct request_queue *done)
{
    pthread_mutex_lock(&lock);
    bool was_empty = STAILQ_EMPTY(&finished);
    STAILQ_CONCAT(&finished, done);
    pthread_mutex_unlock(&lock);
    if (was_empty)
        eventfd_write(events, 1);
}

static bool wants_turn(const struct lane *lane)
{
    return !STAILQ_EMPTY(&lane->waiting) && lane->uncollected < BYTES_PER_BATCH;
}

/* Entered and left with the lock. */
static void take_turn(struct crew *crew, struct lane *lane)
{
    struct request_queue taken = STAILQ_HEAD_INITIALIZER(taken);
    struct request_queue done = STAILQ_HEAD_INITIALIZER(done);
    STAILQ_CONCAT(&taken, &lane->waiting);
    pthread_mutex_unlock(&lock);

    crew->run(&lane->database, &taken, &done);
    size_t bytes = 0;
    for (struct store_request *r = STAILQ_FIRST(&done); r; r = STAILQ_NEXT(r, entry))
        bytes += r->result_size;
    pthread_mutex_lock(&lock);
    lane->uncollected += bytes;
    pthread_mutex_unlock(&lock);
    deliver(&done);
    database_tidy(&lane->database);

    pthread_mutex_lock(&lock);
    if (lane->is_closing) {
        pthread_mutex_unlock(&lock);
        database_close(&lane->database);
        pthread_mutex_lock(&lock);
    }
    STAILQ_CONCAT(&taken, &lane->waiting);
    STAILQ_CONCAT(&lane->waiting, &taken);
    lane->is_scheduled = wants_turn(lane);
    if (lane->is_scheduled)
        STAILQ_INSERT_TAIL(&crew->runnable, lane, runnable_entry);
    else
        crew->scheduled_lanes--;
}

static void *work(void *argument)
{
    struct crew *crew = argument;
    pthread_mutex_lock(&lock);
    for (;;) {
        struct lane *lane;
        while (!(lane = STAILQ_FIRST(&crew->runnable)))
            pthread_cond_wait(&crew->has_work, &lock);
        STAILQ_REMOVE_HEAD(&crew->runnable, runnable_entry);
        take_turn(crew, lane);
    }
    return NULL;
}

static int add_thread(struct crew *crew)
{
    pthread_t thread;
    int error = thread_start(&thread, work, crew);
    crew->threads += !error;
    return -error;
}

int store_events(void)
{
    if (events < 0) {
        if ((events = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
            return -errno;
        /* Its count of memory takes a lock that all threads share. Too late does no harm. */
        sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
        gather_install();
    }
    int error = readers.threads ? 0 : add_thread(&readers);
    if (!error && !writers.threads)
        error = add_thread(&writers);
    return error ? error : events;
}

static void open_lane(struct lane *lane, struct crew *crew, struct store *store)
{
    *lane = (struct lane){.store = store, .crew = crew, .database.path = store->path};
    STAILQ_INIT(&lane->staged);
    STAILQ_INIT(&lane->answered);
    STAILQ_INIT(&lane->waiting);
}

static int compare_paths(const void *one, const void *other)
{
    return strcmp(one, other);
}

/* An app that moves to another domain opens its file again, and the cache must see every write. */
struct store *store_open(const char *path)
{
    char **known = tfind(path, &open_paths, compare_paths);
    if (known) {
        struct store *shared = (struct store *)(*known - offsetof(struct store, path));
        shared->users++;
        return shared;
    }
    size_t size = strlen(path) + 1;
    struct store *store = malloc(sizeof *store + size);
    if (!store)
        return NULL;
    memcpy(store->path, path, size);
    store->is_sweeping = false;
    store->users = 1;
    open_lane(&store->reads, &readers, store);
    open_lane(&store->writes, &writers, store);
    if (tsearch(store->path, &open_paths, compare_paths))
        return store;
    free(store);
    return NULL;
}

static void close_lane(struct lane *lane)
{
    pthread_mutex_lock(&lock);
    lane->is_closing = true;
    bool is_free = !lane->is_scheduled; /* and stays so, since only this thread schedules it */
    pthread_mutex_unlock(&lock);
    if (is_free)
        database_close(&lane->database);
}

void store_close(struct store *store)
{
    if (--store->users)
        return;
    tdelete(store->path, &open_paths, compare_paths);
    close_lane(&store->reads);
    close_lane(&store->writes);
}

static void add_answer(struct store_request *request)
{
    struct lane *lane = request->lane;
    if (STAILQ_EMPTY(&lane->answered))
        STAILQ_INSERT_TAIL(&answered_lanes, lane, answered_entry);
    STAILQ_INSERT_TAIL(&lane->answered, request, entry);
}

static void announce_answers(void)
{
    if (!STAILQ_EMPTY(&answered_lanes))
        eventfd_write(events, 1);
}

static bool answer_from_cache(const struct store *store, struct store_request *request)
{
    struct record *record =
        cache_find(store, request->hash, call_key(request), request->header.key_size);
    if (!record)
        return false;
    request->was_cached = true;
    request->record = record;
    request->error = record->is_absent ? -ENOENT : 0;
    request->result = record->bytes;
    request->result_size = record->size;
    return true;
}

void store_submit(struct store *store, struct store_request *request)
{
    request->result = NULL;
    request->result_size = 0;
    request->record = NULL;
    request->was_cached = request->wants_sweep = false;
    request->lane = &store->reads;
    request->error = call_read_header(request);
    if (request->error ||
        (request->header.operation == STORE_GET && answer_from_cache(store, request))) {
        add_answer(request);
        return;
    }
    if (request->header.operation < STORE_PUT) {
        request->ticket = cache_begin_read(request->hash);
    } else {
        request->ticket = cache_begin_write(store, request->hash, &request->was_cached);
        request->lane = &store->writes;
    }
    struct lane *lane = request->lane;
    if (STAILQ_EMPTY(&lane->staged))
        STAILQ_INSERT_TAIL(&staged_lanes, lane, staged_entry);
    STAILQ_INSERT_TAIL(&lane->staged, request, entry);
}

/* Entered with the lock, which it releases. */
static void schedule(struct lane *lane)
{
    struct crew *crew = lane->crew;
    bool wakes = !lane->is_scheduled && wants_turn(lane);
    if (wakes)
        STAILQ_INSERT_TAIL(&crew->runnable, lane, runnable_entry);
    lane->is_scheduled |= wakes;
    crew->scheduled_lanes += wakes;
    bool is_short = crew->scheduled_lanes > crew->threads;
    pthread_mutex_unlock(&lock);

    if (is_short && crew->threads < crew->max_threads)
        add_thread(crew); /* if that fails, the lane waits for one of the others */
    if (wakes)
        pthread_cond_signal(&crew->has_work);
}

void store_flush(void)
{
    for (struct lane *lane = STAILQ_FIRST(&staged_lanes); lane;
         lane = STAILQ_NEXT(lane, staged_entry)) {
        pthread_mutex_lock(&lock);
        STAILQ_CONCAT(&lane->waiting, &lane->staged);
        schedule(lane);
    }
    STAILQ_INIT(&staged_lanes);
    announce_answers();
}

/* A store that nobody writes would keep its expired entries, and each list would pass them. */
static void start_sweep(struct store *store)
{
    if (store->is_sweeping || store->writes.is_closing)
        return;
    store->is_sweeping = true;
    store->sweep = (struct store_request){.lane = &store->writes};
    pthread_mutex_lock(&lock);
    STAILQ_INSERT_TAIL(&store->writes.waiting, &store->sweep, entry);
    schedule(&store->writes);
}

/* For a request that a thread has done. */
static void settle(struct store_request *request)
{
    struct store *store = request->lane->store;
    bool wants_sweep = request->wants_sweep && !request->error;
    if (request == &store->sweep) {
        store->is_sweeping = false;
    } else {
        bool is_get = request->header.operation == STORE_GET;
        bool is_write = request->lane == &store->writes;
        if (is_write)
            cache_end_write(request->hash);
        if (request->record && (is_get || (is_write && !request->error)))
            cache_offer(store, request->hash, request->ticket, request->record);
        add_answer(request);
    }
    if (wants_sweep)
        start_sweep(store);
}

/* The lanes take turns. */
static struct store_request *next_answer(void)
{
    struct lane *lane = STAILQ_FIRST(&answered_lanes);
    struct store_request *request = STAILQ_FIRST(&lane->answered);
    STAILQ_REMOVE_HEAD(&answered_lanes, answered_entry);
    STAILQ_REMOVE_HEAD(&lane->answered, entry);
    if (!STAILQ_EMPTY(&lane->answered))
        STAILQ_INSERT_TAIL(&answered_lanes, lane, answered_entry);
    if (request->result_size && !request->was_cached) {
        pthread_mutex_lock(&lock);
        lane->uncollected -= request->result_size;
        schedule(lane);
    }
    return request;
}

void store_collect(void (*done)(struct store_request *request))
{
    eventfd_t count;
    eventfd_read(events, &count);
    struct request_queue taken = STAILQ_HEAD_INITIALIZER(taken);
    pthread_mutex_lock(&lock);
    STAILQ_CONCAT(&taken, &finished);
    pthread_mutex_unlock(&lock);
    for (struct store_request *request; (request = STAILQ_FIRST(&taken));) {
        STAILQ_REMOVE_HEAD(&taken, entry);
        settle(request);
    }

    for (size_t bytes = 0; !STAILQ_EMPTY(&answered_lanes) && bytes < BYTES_PER_COLLECTION;) {
        struct store_request *request = next_answer();
        bytes += request->result_size;
        done(request);
    }
    announce_answers();
}

void store_release(struct store_request *request)
{
    record_release(request->record);
}
