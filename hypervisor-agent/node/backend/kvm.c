/* Runs each VM under the built-in monitor, as a program of its own that holds no one else's data.
 */
#include "node/backend/backend.h"

#include "app/text.h"
#include "host/channel.h"
#include "host/host.h"
#include "jail/jail.h"
#include "kvm/launch.h"
#include "node/backend/blank.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct monitor {
    struct vm vm;
    struct child child;
    struct vm_plan plan;
    struct snapshot seed; /* the memory that a seed is writing */
    ev_prepare launching;
};

static struct kvm_abilities probe(void)
{
    if (access("/dev/kvm", R_OK | W_OK) < 0)
        return (struct kvm_abilities){
            .fault = errno == ENOENT
                         ? "there is no /dev/kvm; turn on virtualisation to get it"
                         : "you may not use /dev/kvm; join the group kvm and log in again"};
    int result = child_run_own(LAUNCH_PROGRAM, LAUNCH_PROBE);
    if (result == JAIL_REFUSED)
        return (struct kvm_abilities){.fault = "the built-in monitor cannot be jailed; see above"};
    if (result < 0 || !(result & PROBE_WORKS))
        return (struct kvm_abilities){.fault = "/dev/kvm cannot run SURE's VMs"};
    return (struct kvm_abilities){NULL, result & PROBE_HAS_KEYS};
}

const struct kvm_abilities *kvm_abilities(void)
{
    static struct kvm_abilities abilities;
    static bool probed;
    if (!probed)
        abilities = probe();
    probed = true;
    return &abilities;
}

static bool open_backend(const struct node_options *options, bool *has_keys)
{
    (void)options;
    const struct kvm_abilities *kvm = kvm_abilities();
    *has_keys = kvm->has_keys;
    return kvm->fault ? text_complain("%s; or use --vmm qemu", kvm->fault) : blank_open();
}

static void kill_monitor(struct vm *vm)
{
    child_kill(&((struct monitor *)vm)->child);
}

static void lend_doorbell(struct child *child)
{
    struct monitor *monitor = child->owner;
    const struct member *member = monitor->plan.member;
    uint32_t seat;
    int error = channel_receive(child->channel.fd, &seat, sizeof seat, NULL, 0);
    if (!error) {
        bool linked = domain_is_linked(member, seat);
        error = channel_send(child->channel.fd, &seat, sizeof seat,
                             linked ? &member->domain->cells[seat].doorbell : NULL, linked);
    }
    if (error)
        ev_io_stop(EV_DEFAULT, &child->channel);
    if (error && error != -EPIPE)
        child_kill(child);
}

static void complain_of_snapshot(const struct program *program, int error)
{
    text_complain("cannot keep a snapshot of %s/%s: %s; each of its instances will run sure_init",
                  program->app->name, program->spec->name, strerror(-error));
}

static void keep_snapshot(struct program *program, struct snapshot *seed)
{
    int error = snapshot_finish(seed, &program->template);
    if (error) {
        complain_of_snapshot(program, error);
        return;
    }
    snapshot_free(&program->snapshot);
    program->snapshot = *seed;
    *seed = (struct snapshot){0};
}

/* The kill stops the guest at once, but KVM takes 10 ms or more to let the process end. */
static void freeze(struct vm *vm)
{
    struct monitor *monitor = (struct monitor *)vm;
    kill_monitor(vm);
    if (monitor->seed.file)
        keep_snapshot(monitor->plan.program, &monitor->seed);
}

static void on_exit_of(struct child *child, int status)
{
    struct monitor *monitor = child->owner;
    ev_prepare_stop(EV_DEFAULT, &monitor->launching);
    snapshot_free(&monitor->seed);
    monitor->plan.exited(monitor->plan.owner, status);
    free(monitor);
}

static int send_launch(const struct monitor *monitor)
{
    const struct vm_plan *plan = &monitor->plan;
    const struct domain *domain = plan->member->domain;
    const struct snapshot *snapshot = plan->is_seed ? &monitor->seed : &plan->program->snapshot;
    struct launch launch = {
        .kind = plan->is_seed ? LAUNCH_SEED : LAUNCH_INSTANCE,
        .shape = plan->program->template.shape,
        .snapshot = snapshot->extents,
        .seat = plan->member->seat,
        .caller_seat = plan->caller_seat,
    };
    const int fds[LAUNCH_FD_COUNT] = {
        [LAUNCH_TEMPLATE] = plan->program->template.file,
        [LAUNCH_POOL] = domain->pool_file,
        [LAUNCH_OWN_DOORBELL] = domain->cells[launch.seat].doorbell,
        [LAUNCH_AGENT_DOORBELL] = domain->cells[SURE_AGENT_SEAT].doorbell,
        [LAUNCH_CALLER_DOORBELL] = domain->cells[launch.caller_seat].doorbell,
        [LAUNCH_SNAPSHOT] = snapshot->file,
    };
    int channel = monitor->child.channel.fd;
    if (fcntl(channel, F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    return channel_send(channel, &launch, sizeof launch, fds,
                        snapshot->file ? LAUNCH_FD_COUNT : LAUNCH_SNAPSHOT);
}

static void on_launching(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)events;
    struct monitor *monitor = watcher->data;
    ev_prepare_stop(loop, watcher);
    if (send_launch(monitor))
        kill_monitor(&monitor->vm);
}

static int start(const struct vm_plan *plan, struct vm **vm)
{
    struct monitor *monitor = host_calloc(1, sizeof *monitor);
    monitor->plan = *plan;
    monitor->child =
        (struct child){.owner = monitor, .readable = lend_doorbell, .exited = on_exit_of};
    blank_refill(&plan->program->template);
    /* No request waits for a seed. */
    bool has_blank = !plan->is_seed && blank_take(&monitor->child);
    int error = has_blank ? 0 : blank_start_new(&monitor->child);
    if (error) {
        free(monitor);
        return error;
    }
    if (plan->is_seed && (error = snapshot_begin(&monitor->seed, &plan->program->template)))
        complain_of_snapshot(plan->program, error);
    monitor->vm.pid = monitor->child.process.pid;
    ev_prepare_init(&monitor->launching, on_launching);
    monitor->launching.data = monitor;
    /* A blank one would take this core at once, and then have to wait for its first link. */
    if (has_blank)
        ev_prepare_start(EV_DEFAULT, &monitor->launching);
    else
        on_launching(EV_DEFAULT, &monitor->launching, 0);
    *vm = &monitor->vm;
    return 0;
}

const struct backend backend_kvm = {
    .name = "kvm",
    .has_vms = true,
    .open = open_backend,
    .start = start,
    .kill = kill_monitor,
    .freeze = freeze,
};
