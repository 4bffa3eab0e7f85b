/* sure up */
#include "abi/bounds.h"
#include "app/build.h"
#include "app/manifest.h"
#include "app/name.h"
#include "app/text.h"
#include "cli/command.h"
#include "cli/outbound.h"
#include "cli/state.h"
#include "host/host.h"
#include "node/node.h"

#include <netdb.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_LISTEN "127.0.0.1:8080"

static struct node_options node = {.vmm = "auto", .gate = "auto", .accel = "auto"};
static const char *listen_address = DEFAULT_LISTEN;
static const char *app_name;
static struct words allow_outbound;
static const char *outbound_ca;
static bool no_timeouts;

static bool split_address(const char *address, char host[NI_MAXHOST], const char **port)
{
    const char *colon = strrchr(address, ':');
    if (!colon)
        return false;
    *port = colon + 1;
    bool bracketed = address[0] == '[' && colon[-1] == ']';
    int length = snprintf(host, NI_MAXHOST, "%.*s", (int)(colon - address) - 2 * bracketed,
                          address + bracketed);
    return length > 0 && length < NI_MAXHOST && !strpbrk(host, bracketed ? "[]/" : "[]/:") &&
           !text_has_control(host) && text_made_of(*port, TEXT_DIGITS) &&
           strtoul(*port, NULL, 10) <= UINT16_MAX;
}

static bool check_options(size_t folder_count)
{
    static char host[NI_MAXHOST];
    node.listen_host = host;
    if (!split_address(listen_address, host, &node.listen_port))
        return text_complain("--listen " TEXT_QUOTED " is not HOST:PORT; write it like "
                             "127.0.0.1:8080 or [::1]:8080, with a port up to 65535",
                             listen_address);
    if (app_name && folder_count > 1)
        return text_complain("--app names one app, but there are %zu folders; give only one",
                             folder_count);
    if (node.sanitize && strcmp(node.vmm, "native") != 0)
        return text_complain("--sanitize makes programs that no VM can run; add --vmm native");
    return (!app_name || name_check(&name_of_app, "app", app_name)) &&
           (!node.domain || name_check(&name_of_app, "domain", node.domain)) &&
           outbound_read_ranges(&node.outbound, allow_outbound);
}

static bool load_apps(struct app *apps, struct words folders)
{
    for (size_t i = 0; i < folders.count; i++) {
        if (!manifest_load(&apps[i], folders.items[i]))
            return false;
        for (size_t n = 0; no_timeouts && n < apps[i].function_count; n++)
            apps[i].functions[n].timeout = SURE_MAX_TIMEOUT;
        if (app_name) {
            free(apps[i].name);
            apps[i].name = host_format("%s", app_name);
        }
        for (size_t earlier = 0; earlier < i; earlier++)
            if (!strcmp(apps[earlier].name, apps[i].name))
                return text_complain("the apps in %s and %s are both named '%s'; change 'app' in "
                                     "one " MANIFEST_FILE,
                                     folders.items[earlier], folders.items[i], apps[i].name);
    }
    return true;
}

static int run(struct words operands)
{
    struct words folders = operands.count ? operands : (struct words){(const char *[]){"."}, 1};
    /* Before any notice: glibc gives no buffer to a stream that has been used without one. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (!check_options(folders.count))
        return COMMAND_EXIT_USAGE;
    if (!outbound_open_authorities(&node.outbound, outbound_ca))
        return EXIT_FAILURE;
    node.state = state_lock();
    if (node.state < 0 || !node_check(&node))
        return EXIT_FAILURE;

    struct app *apps = host_calloc(folders.count, sizeof *apps);
    bool ok = load_apps(apps, folders);
    for (size_t i = 0; ok && i < folders.count; i++)
        ok = state_build(&apps[i]) &&
             (!node.sanitize || build_sanitized(&apps[i], state_path_if_any()));
    int status = ok ? node_run(&node, apps, folders.count) : EXIT_FAILURE;
    for (size_t i = 0; i < folders.count; i++)
        manifest_free(&apps[i]);
    free(apps);
    return status;
}

static const struct command_option options[] = {
    {"listen", "HOST:PORT", "where to serve HTTP (default " DEFAULT_LISTEN "; port 0: any)",
     .text = &listen_address},
    {"vmm", "NAME", "what runs the functions: " NODE_VMMS, .text = &node.vmm},
    {"gate", "NAME", "what protects the sidecar: auto, mpk or paging", .text = &node.gate},
    {"accel", "NAME", "how QEMU runs: auto, kvm or tcg (emulated)", .text = &node.accel},
    {"domain", "NAME", "put all the apps in one security domain", .text = &node.domain},
    {"trusted", NULL, "drop the gate: a function sees its domain's messages",
     .flag = &node.trusted},
    {"app", "NAME", "use this name instead of the manifest's (one DIR only)", .text = &app_name},
    {"allow-outbound", "CIDR", "let `url:` functions reach this non-public range (repeatable)",
     .list = &allow_outbound},
    {"outbound-ca", "FILE", "have `url:` functions trust these PEM certificates too",
     .text = &outbound_ca},
    {"sanitize", NULL, "with --vmm native: build with ASan and UBSan", .flag = &node.sanitize},
    {"no-timeouts", NULL, "for a debugger: let every request take a day", .flag = &no_timeouts},
    {0},
};

const struct command command_up = {
    .name = "up",
    .operands = "[DIR...]",
    .summary = "Build apps and serve them until Ctrl-C",
    .max_operands = SIZE_MAX,
    .options = options,
    .run = run,
};
