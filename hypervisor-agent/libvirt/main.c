#include "libvirt/parts.h"

#include <err.h>
#include <fcntl.h>
#include <libvirt/virterror.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PATIENCE_SECONDS 30
#define NAME_TRIES 250
#define NAME_PAUSE_US 20000

static void give_up(int signal_number)
{
    (void)signal_number;
    static const char text[] = KEEPER_PROGRAM ": libvirt's daemon does not answer; restart it\n";
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    _exit(1);
}

static void keep_quiet(void *context, virErrorPtr error)
{
    (void)context, (void)error;
}

static virConnectPtr connect_to_daemon(void)
{
    signal(SIGALRM, give_up);
    alarm(PATIENCE_SECONDS);
    virSetErrorFunc(NULL, keep_quiet);
    virConnectPtr daemon = virConnectOpen(NULL);
    if (!daemon)
        errx(1,
             "cannot reach libvirt's daemon: %s; install the package libvirt-daemon-system and "
             "start libvirtd, or set LIBVIRT_DEFAULT_URI, until `virsh list` works",
             virGetLastErrorMessage());
    return daemon;
}

static void destroy(virDomainPtr domain)
{
    virDomainDestroy(domain); /* fails if it has gone by itself */
    virDomainFree(domain);
}

static int check(const char *type, const char *name_prefix, const char *folder_prefix)
{
    virConnectPtr daemon = connect_to_daemon();
    /* The first answers take the daemon seconds, which no request should wait for. */
    char *emulator = confinement_under(daemon).emulator;
    char *abilities = virConnectGetDomainCapabilities(daemon, emulator, "x86_64", "pc", type, 0);
    if (!abilities)
        errx(1,
             "libvirt cannot run domains of type %s: %s; it needs the package "
             "libvirt-daemon-driver-qemu, a qemu: URI, and /dev/kvm unless you use --accel tcg",
             type, virGetLastErrorMessage());
    free(abilities);
    free(emulator);

    virDomainPtr *domains;
    int count = virConnectListAllDomains(daemon, &domains, VIR_CONNECT_LIST_DOMAINS_TRANSIENT);
    if (count < 0)
        errx(1, "cannot list libvirt's domains: %s", virGetLastErrorMessage());
    for (int i = 0; i < count; i++) {
        alarm(PATIENCE_SECONDS);
        if (!strncmp(virDomainGetName(domains[i]), name_prefix, strlen(name_prefix)))
            destroy(domains[i]);
        else
            virDomainFree(domains[i]);
    }
    free(domains);
    folder_remove_all(folder_prefix);
    virConnectClose(daemon);
    return 0;
}

static bool name_was_taken(void)
{
    const virError *error = virGetLastError();
    return error && error->domain == VIR_FROM_DOMAIN && error->code == VIR_ERR_OPERATION_FAILED;
}

static virDomainPtr create(virConnectPtr daemon, const struct order *order)
{
    /* libvirt may not yet have noticed the end of the last domain in this seat. */
    virDomainPtr namesake = virDomainLookupByName(daemon, order->name);
    if (namesake)
        destroy(namesake);

    struct confinement confinement = confinement_under(daemon);
    if (confinement.chooses_user && confinement.user != geteuid())
        folder_lend(confinement.user);
    char *xml = definition_of(order, &confinement);
    free(confinement.emulator);
    /* Paused, or libvirt would take a function that ends at once for a failed start. */
    unsigned flags = VIR_DOMAIN_START_AUTODESTROY | VIR_DOMAIN_START_PAUSED;
    virDomainPtr domain = virDomainCreateXML(daemon, xml, flags);
    /* While libvirt removes a domain, no lookup finds it, but it still has its name. */
    for (int tries = 0; !domain && name_was_taken() && tries < NAME_TRIES; tries++) {
        usleep(NAME_PAUSE_US);
        domain = virDomainCreateXML(daemon, xml, flags);
    }
    free(xml);
    return domain;
}

static int run(const struct order *order)
{
    /* Outlive the agent just long enough to clear up. */
    prctl(PR_SET_PDEATHSIG, 0);
    watch_start(folder_make(order->folder));
    close(KEEPER_TEMPLATE_FD);

    virConnectPtr daemon = connect_to_daemon();
    virDomainPtr domain = create(daemon, order);
    if (!domain && watch_is_dismissed())
        return 0;
    if (!domain)
        errx(1, "libvirt cannot start %s: %s", order->name, virGetLastErrorMessage());
    folder_remove();

    if (virDomainResume(domain) == 0) {
        alarm(0);
        watch_wait();
    } else if (!watch_ends_soon()) {
        errx(1, "libvirt cannot resume %s: %s", order->name, virGetLastErrorMessage());
    }
    alarm(PATIENCE_SECONDS);
    destroy(domain);
    virConnectClose(daemon);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 5 && !strcmp(argv[1], KEEPER_CHECK))
        return check(argv[2], argv[3], argv[4]);
    /* A session's daemon may start as our child. */
    if (argc > 6 && !strcmp(argv[1], KEEPER_RUN) && !fcntl(CHANNEL_CHILD_FD, F_SETFD, FD_CLOEXEC))
        return run(&(struct order){argv[2], argv[3], argv[4], argv[5], argv + 6});
    errx(1, "this program is part of a node; start one with `sure up --vmm libvirt`");
}
