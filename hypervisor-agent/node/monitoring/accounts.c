#include "node/monitoring/accounts.h"

#include "app/text.h"
#include "host/host.h"
#include "node/function.h"

#include <err.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define READ(word) atomic_load_explicit(&(word), memory_order_relaxed)

/* Accounts are never freed, so an app may open only so many, under whatever names. */
#define MOST_BY_NAME 4096
#define MOST_OF_APP (2 * MOST_BY_NAME)

struct reading {
    uint32_t target;
    uint64_t counts[SURE_TALLY_COUNTS];
    SLIST_ENTRY(reading) entry;
};

static void *subjects;
static struct account *accounts; /* only those in use take memory */
static uint32_t account_count = 1;

struct board *accounts_board(int *file)
{
    static struct board *board;
    static int memory;
    if (!board && ((memory = memfd_create("sure-board", MFD_CLOEXEC)) < 0 ||
                   ftruncate(memory, sizeof *board) < 0 ||
                   (board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, memory,
                                 0)) == MAP_FAILED ||
                   madvise(board, sizeof *board, MADV_DONTDUMP) < 0))
        err(1, "cannot make room for the node's counters");
    if (file)
        *file = memory;
    return board;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(((const struct subject *)one)->name, ((const struct subject *)other)->name);
}

struct subject *accounts_subject(const char *app, const char *function)
{
    if (!accounts) {
        accounts = host_calloc(BOARD_ACCOUNTS, sizeof *accounts);
        accounts_board(NULL);
    }
    struct subject *fresh = host_calloc(1, sizeof *fresh);
    fresh->name = host_format("%s/%s", app, function);
    struct subject **found = tsearch(fresh, &subjects, compare_names);
    if (!found)
        errx(1, "out of memory");
    if (*found != fresh) {
        free(fresh->name);
        free(fresh);
        return *found;
    }
    fresh->app = host_format("%s", app);
    fresh->function = strchr(fresh->name, '/') + 1;
    fresh->whole_app = strcmp(function, "*") != 0 ? accounts_subject(app, "*") : fresh;
    return fresh;
}

struct account *accounts_find(struct subject *callee, const struct subject *caller)
{
    struct account *account;
    SLIST_FOREACH (account, &callee->accounts, entry)
        if (account->caller == caller)
            return account;
    struct subject *whole_app = (caller ? caller : callee)->whole_app;
    if (caller && caller != whole_app && whole_app->opened >= MOST_BY_NAME)
        return accounts_find(callee, whole_app);
    if (account_count == BOARD_ACCOUNTS || callee->whole_app->opened >= MOST_OF_APP)
        return accounts;
    /* Only the callee's limit stops these, so they count towards it. */
    (caller == whole_app ? callee->whole_app : whole_app)->opened++;
    account = &accounts[account_count++];
    account->caller = caller;
    SLIST_INSERT_HEAD(&callee->accounts, account, entry);
    if (account_count == BOARD_ACCOUNTS)
        text_complain("this node counts calls for %u pairs of function and caller, and will count "
                      "no new one until it is restarted",
                      BOARD_ACCOUNTS);
    return account;
}

uint32_t accounts_number(const struct account *account)
{
    return account - accounts;
}

struct account *accounts_numbered(uint32_t number)
{
    return number && number < account_count ? &accounts[number] : NULL;
}

void accounts_read(const struct account *account, uint64_t counts[SURE_TALLY_COUNTS])
{
    const struct sure_tally *tally = &accounts_board(NULL)->tallies[accounts_number(account)];
    for (size_t i = 0; i < SURE_TALLY_COUNTS; i++)
        counts[i] = account->counts[i] + READ(tally->counts[i]);
}

struct function *accounts_local_callee(const struct function *caller, uint32_t target)
{
    struct function *callee =
        target < app_target_count(caller->program.app) ? caller->targets[target] : NULL;
    return callee && callee->domain == caller->domain && callee->program.spec->kind != SERVICE_STORE
               ? callee
               : NULL;
}

uint32_t accounts_for_link(const struct member *gateway, const struct sure_control *up)
{
    if (up->target != SURE_INBOUND || up->parent)
        return 0;
    const struct instance *caller = instance_of(gateway->domain->cells[up->peer_seat].sitter);
    const struct function *callee = service_find(up->service)->function;
    if (!caller || !callee || callee->domain == gateway->domain)
        return 0;
    return accounts_number(accounts_find(callee->subject, caller->function->subject));
}

static struct reading *reading_of(struct instance *instance, uint32_t target)
{
    struct reading *reading;
    SLIST_FOREACH (reading, &instance->readings, entry)
        if (reading->target == target)
            return reading;
    reading = host_calloc(1, sizeof *reading);
    reading->target = target;
    SLIST_INSERT_HEAD(&instance->readings, reading, entry);
    return reading;
}

static void gather_tally(struct instance *instance, uint32_t target, const struct sure_tally *tally)
{
    struct function *caller = instance->function, *callee = accounts_local_callee(caller, target);
    struct account *account = callee ? accounts_find(callee->subject, caller->subject) : NULL;
    struct reading *reading = reading_of(instance, target);
    for (size_t i = 0; i < SURE_TALLY_COUNTS; i++) {
        uint64_t count = sure_max(READ(tally->counts[i]), reading->counts[i]);
        uint64_t more = count - reading->counts[i];
        reading->counts[i] = count;
        if (account)
            account->counts[i] += more;
        else if (i == SURE_TALLY_UNSENT && !app_target_is_store(caller->program.app, target))
            caller->subject->unsent += more;
    }
}

void accounts_gather(struct instance *instance)
{
    const struct sure_cell *cell =
        sure_cell_at(instance->member.domain->port.pool.base, instance->member.seat);
    size_t count = app_target_count(instance->function->program.app);
    for (uint32_t target = 0; target < count; target++)
        if (READ(cell->tallies_used[target / 64]) >> target % 64 & 1)
            gather_tally(instance, target, &cell->tallies[target]);
}

void accounts_note_end(struct instance *instance)
{
    accounts_gather(instance);
    instance->function->subject->crashes += !instance->was_dismissed;
    for (struct reading *reading; (reading = SLIST_FIRST(&instance->readings)); free(reading))
        SLIST_REMOVE_HEAD(&instance->readings, entry);
}
