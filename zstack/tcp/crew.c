#include "tcp/crew.h"

#include "host/thread.h"
#include "tcp/spare_cores.h"

#include <errno.h>
#include <ev.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

TAILQ_HEAD(chores, chore);

static struct chores waiting = TAILQ_HEAD_INITIALIZER(waiting);
static unsigned waiting_count;
static unsigned fixed_threads;
static unsigned hired, helpers; /* threads besides the loop's: that exist, and that may be called */
static ev_idle stay_awake;      /* while it is active, the loop does not sleep */

/* The helpers share only these with the loop. The semaphores order all other memory. */
static sem_t called, returned;
static struct chore *_Atomic unclaimed;

/* No link changes meanwhile, so no chore can come first twice. */
static void work_until_none_is_left(void)
{
    for (struct chore *chore; (chore = unclaimed);)
        if (atomic_compare_exchange_weak(&unclaimed, &chore, TAILQ_NEXT(chore, link)))
            chore->kind->work(chore);
}

static void *help(void *unused)
{
    pthread_setname_np(pthread_self(), "crew");
    while (!TEMP_FAILURE_RETRY(sem_wait(&called))) {
        work_until_none_is_left();
        sem_post(&returned);
    }
    return unused;
}

/* Makes do with the threads that it can get. */
static void set_helpers(unsigned wanted)
{
    for (pthread_t thread; hired < wanted && !thread_start(&thread, help, NULL);)
        hired++;
    helpers = MIN(wanted, hired);
}

static void work_together(struct chore *first, unsigned count)
{
    unsigned calls = MIN(helpers, count - 1);
    unclaimed = first;
    for (unsigned i = 0; i < calls; i++)
        sem_post(&called);
    work_until_none_is_left();
    while (calls && !sem_trywait(&called)) /* one that has found no core yet is not waited for */
        calls--;
    while (calls--)
        TEMP_FAILURE_RETRY(sem_wait(&returned));
}

static void do_chores(void)
{
    unsigned count = waiting_count;
    work_together(TAILQ_FIRST(&waiting), count);
    while (count--) { /* those that `done` adds are for the next turn */
        struct chore *chore = TAILQ_FIRST(&waiting);
        const struct chore_kind *kind = chore->kind;
        crew_cancel(chore);
        kind->done(chore);
    }
}

static void on_turn(struct ev_loop *loop, ev_check *watcher, int events)
{
    (void)watcher, (void)events;
    if (waiting_count)
        do_chores();
    if (!waiting_count)
        ev_idle_stop(loop, &stay_awake);
    if (!fixed_threads)
        set_helpers(MIN(spare_cores(), GATEWAY_MAX_THREADS - 1));
}

static void on_idle(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
}

void crew_start(unsigned threads)
{
    static ev_check after_events;
    sem_init(&called, false, 0);
    sem_init(&returned, false, 0);
    ev_idle_init(&stay_awake, on_idle);
    ev_check_init(&after_events, on_turn);
    ev_set_priority(&after_events, EV_MINPRI);
    ev_check_start(EV_DEFAULT, &after_events);
    fixed_threads = MIN(threads, GATEWAY_MAX_THREADS);
    set_helpers(fixed_threads ? fixed_threads - 1 : 0);
}

bool crew_is_at_hand(void)
{
    return helpers;
}

void crew_add(struct chore *chore, const struct chore_kind *kind)
{
    chore->kind = kind;
    TAILQ_INSERT_TAIL(&waiting, chore, link);
    waiting_count++;
    ev_idle_start(EV_DEFAULT, &stay_awake);
}

void crew_cancel(struct chore *chore)
{
    if (!chore_is_waiting(chore))
        return;
    chore->kind = NULL;
    TAILQ_REMOVE(&waiting, chore, link);
    waiting_count--;
}
