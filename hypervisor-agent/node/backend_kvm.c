/* Runs each VM under the built-in monitor, as a program of its own that holds no one else's data.
 */
#include "node/backend.h"

#include "app/text.h"
#include "channel.h"
#include "host/host.h"
#include "jail/jail.h"
#include "kvm/launch.h"
#include "node/child.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct monitor {
    struct vm vm;
    struct child child;
    struct vm_plan plan;
};

static struct kvm_abilities probe(void)
{
    if (access("/dev/kvm", R_OK | W_OK) < 0)
        return (struct kvm_abilities){
            .fault = errno == ENOENT
                         ? "there is no /dev/kvm; turn on virtualisation to get it"
                         : "you may not use /dev/kvm; join the group kvm and log in again"};
    int result = child_run_own("sure-kvm", LAUNCH_PROBE);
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
    return !kvm->fault || text_complain("%s; or use --vmm qemu", kvm->fault);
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

static void on_exit_of(struct child *child, int status)
{
    struct monitor *monitor = child->owner;
    monitor->plan.exited(monitor->plan.owner, status);
    free(monitor);
}

static int start(const struct vm_plan *plan, struct vm **vm)
{
    const struct domain *domain = plan->member->domain;
    struct launch launch = {
        .shape = plan->program->template.shape,
        .seat = plan->member->seat,
        .caller_seat = plan->first_caller ? plan->first_caller->seat : SURE_AGENT_SEAT,
    };
    const int fds[LAUNCH_FD_COUNT] = {
        [LAUNCH_TEMPLATE] = plan->program->template.file,
        [LAUNCH_POOL] = domain->pool_file,
        [LAUNCH_OWN_DOORBELL] = domain->cells[launch.seat].doorbell,
        [LAUNCH_AGENT_DOORBELL] = domain->cells[SURE_AGENT_SEAT].doorbell,
        [LAUNCH_CALLER_DOORBELL] = domain->cells[launch.caller_seat].doorbell,
    };

    struct monitor *monitor = host_calloc(1, sizeof *monitor);
    monitor->plan = *plan;
    monitor->child =
        (struct child){.owner = monitor, .readable = lend_doorbell, .exited = on_exit_of};
    int error = child_start_own(&monitor->child, "sure-kvm");
    if (error) {
        free(monitor);
        return error;
    }
    monitor->vm.pid = monitor->child.process.pid;
    int channel = monitor->child.channel.fd;
    if (fcntl(channel, F_SETFL, O_NONBLOCK) < 0 ||
        channel_send(channel, &launch, sizeof launch, fds, LAUNCH_FD_COUNT))
        kill_monitor(&monitor->vm);
    *vm = &monitor->vm;
    return 0;
}

const struct backend backend_kvm = {"kvm", true, open_backend, start, NULL, kill_monitor, NULL};
