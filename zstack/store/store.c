/*
 * The engine's threads. A store has a lane for reads and one for writes, each with a connection of
 * its own. Lanes with work take turns on a crew of threads, and a lane has one thread at most. So a
 * busy store leaves the rest to others, an idle one has none, and no read waits for an fsync.
 */
#include "store/database.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#define MAX_READERS 4
#define MAX_WRITERS 16                      /* they mostly wait for the disk */
#define BYTES_PER_COLLECTION (256 * 1024UL) /* so that large results hold no one else up */

struct lane {
    struct crew *crew;
    struct database database;
    struct request_queue staged; /* the submitting thread's own */
    struct request_queue waiting;
    size_t uncollected; /* bytes of results. With a batch of them, it takes no more turns */
    bool is_scheduled;  /* it is runnable, or on a thread */
    bool is_closing;
    STAILQ_ENTRY(lane) staged_entry, runnable_entry;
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
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, work, crew);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    crew->threads += !error;
    return -error;
}

int store_events(void)
{
    /* Its count of memory takes a lock that all threads share. Too late does no harm. */
    if (events < 0)
        sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    if (events < 0 && (events = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return -errno;
    int error = readers.threads ? 0 : add_thread(&readers);
    if (!error && !writers.threads)
        error = add_thread(&writers);
    return error ? error : events;
}

static void open_lane(struct lane *lane, struct crew *crew, const char *path)
{
    *lane = (struct lane){.crew = crew, .database.path = path};
    STAILQ_INIT(&lane->staged);
    STAILQ_INIT(&lane->waiting);
}

struct store *store_open(const char *path)
{
    size_t size = strlen(path) + 1;
    struct store *store = malloc(sizeof *store + size);
    if (!store)
        return NULL;
    memcpy(store->path, path, size);
    open_lane(&store->reads, &readers, store->path);
    open_lane(&store->writes, &writers, store->path);
    return store;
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
    close_lane(&store->reads);
    close_lane(&store->writes);
}

void store_submit(struct store *store, struct store_request *request)
{
    request->result = NULL;
    request->result_size = 0;
    request->error = call_read_header(request);
    if (request->error) {
        struct request_queue refused = STAILQ_HEAD_INITIALIZER(refused);
        STAILQ_INSERT_TAIL(&refused, request, entry);
        deliver(&refused);
        return;
    }
    struct lane *lane = request->header.operation < STORE_PUT ? &store->reads : &store->writes;
    request->lane = lane;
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
}

void store_collect(void (*done)(struct store_request *request))
{
    eventfd_t count;
    eventfd_read(events, &count);
    static struct request_queue collecting = STAILQ_HEAD_INITIALIZER(collecting);
    pthread_mutex_lock(&lock);
    STAILQ_CONCAT(&collecting, &finished);
    pthread_mutex_unlock(&lock);

    for (size_t bytes = 0; !STAILQ_EMPTY(&collecting) && bytes < BYTES_PER_COLLECTION;) {
        struct store_request *request = STAILQ_FIRST(&collecting);
        STAILQ_REMOVE_HEAD(&collecting, entry);
        if (request->result_size) {
            bytes += request->result_size;
            pthread_mutex_lock(&lock);
            request->lane->uncollected -= request->result_size;
            schedule(request->lane);
        }
        done(request);
    }
    if (!STAILQ_EMPTY(&collecting))
        eventfd_write(events, 1);
}
