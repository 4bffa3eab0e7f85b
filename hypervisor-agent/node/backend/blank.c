#include "node/backend/blank.h"

#include "app/text.h"
#include "host/channel.h"
#include "host/host.h"
#include "kvm/launch.h"

#include <stdlib.h>
#include <sys/socket.h>

#define DEFAULT_BLANKS 4
#define MAX_BLANKS 256
/* Making one takes CPU from the instances that are starting, so each start puts that off. */
#define START_SECONDS 0.0025
#define MAX_WAIT_SECONDS 0.25
/* Enough for a small function with the default `memory`. A larger one adds to it. */
#define BLANK_RAM ((150 + CONFIG_SURE_COPIED_QUOTA_MIB) * SURE_MIB)

static struct child blanks[MAX_BLANKS];
static ev_tstamp births[MAX_BLANKS];
static size_t wanted;
static struct template base;
static ev_timer lull;

static bool is_there(const struct child *blank)
{
    return ev_is_active(&blank->process);
}

/* Only the next start replaces it, lest a fault that ends each one make a loop. */
static void on_blank_exit(struct child *blank, int status)
{
    (void)blank, (void)status;
    ev_timer_stop(EV_DEFAULT, &lull);
}

int blank_start_new(struct child *child)
{
    static char *argv[2]; /* finding it takes a system call for each folder */
    if (!argv[0])
        argv[0] = host_support_file(LAUNCH_PROGRAM);
    return child_start(child, &(struct child_plan){argv, .channel_type = SOCK_SEQPACKET});
}

static bool start(struct child *blank)
{
    *blank = (struct child){.exited = on_blank_exit};
    births[blank - blanks] = ev_now(EV_DEFAULT);
    if (blank_start_new(blank))
        return false;
    struct launch launch = {.kind = LAUNCH_BLANK, .shape = base.shape};
    launch.shape.ram_size = BLANK_RAM;
    if (channel_send(blank->channel.fd, &launch, sizeof launch, &base.file, 1))
        child_kill(blank);
    return true;
}

static void on_lull(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct child *blank = blanks;
    while (blank < blanks + wanted && is_there(blank))
        blank++;
    if (blank == blanks + wanted || !start(blank))
        ev_timer_stop(loop, timer);
}

bool blank_open(void)
{
    const char *text = getenv("SURE_BLANK_VMS");
    char *end;
    wanted = text ? strtoul(text, &end, 10) : DEFAULT_BLANKS;
    if (text && (end == text || *end || wanted > MAX_BLANKS)) {
        wanted = 0;
        return text_complain("SURE_BLANK_VMS is " TEXT_QUOTED "; use a number from 0 to %d", text,
                             MAX_BLANKS);
    }
    ev_timer_init(&lull, on_lull, 0, START_SECONDS);
    return true;
}

void blank_refill(const struct template *template)
{
    if (!wanted || (!base.file && template_copy_base(&base, template)))
        return;
    ev_tstamp wait = ev_is_active(&lull) ? ev_timer_remaining(EV_DEFAULT, &lull) : 0;
    ev_timer_stop(EV_DEFAULT, &lull);
    ev_timer_set(&lull, wait < MAX_WAIT_SECONDS ? wait + START_SECONDS : wait, START_SECONDS);
    ev_timer_start(EV_DEFAULT, &lull);
}

bool blank_take(struct child *child)
{
    /* The oldest, for the newest may not be ready yet. */
    struct child *oldest = NULL;
    for (struct child *blank = blanks; blank < blanks + wanted; blank++)
        if (is_there(blank) && !ev_is_pending(&blank->process) &&
            (!oldest || births[blank - blanks] < births[oldest - blanks]))
            oldest = blank;
    if (oldest)
        child_move(child, oldest);
    return oldest;
}

void blank_close(void)
{
    ev_timer_stop(EV_DEFAULT, &lull);
    for (struct child *blank = blanks; blank < blanks + wanted; blank++)
        child_kill(blank);
    wanted = 0;
}
