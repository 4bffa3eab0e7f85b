/* A node from start to end. */
#include "node/node.h"

#include "app/text.h"
#include "host/host.h"
#include "image/inspect.h"
#include "node/agent.h"
#include "node/outlet.h"
#include "node/store.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct agent agent;
static struct loader loader;

bool node_check(const struct node_options *options)
{
    loader.options = options;
    loader.backend = backend_choose(options, &loader.has_keys);
    return loader.backend;
}

static struct domain *domain_for(const char *name)
{
    for (size_t i = 0; i < agent.domain_count; i++)
        if (!strcmp(agent.domains[i].name, name))
            return &agent.domains[i];
    struct domain *domain = &agent.domains[agent.domain_count];
    int error = domain_open(domain, name, agent.domain_count++);
    if (error)
        text_complain("cannot make the pool of domain %s: %s", name, strerror(-error));
    else
        domain->cpu_group = cpu_share_add_domain(name);
    return error ? NULL : domain;
}

static bool deploy(const struct app *app)
{
    struct domain *domain = domain_for(loader.options->domain ? loader.options->domain : app->name);
    struct function **targets = host_calloc(app_target_count(app), sizeof(struct function *));
    for (size_t i = 0; domain && i < app_target_count(app); i++) {
        bool is_store = app_target_is_store(app, i);
        if (i >= app->function_count && !is_store)
            continue;
        const struct app_function *spec =
            is_store ? store_of_app(app, loader.options->state) : &app->functions[i];
        targets[i] = &agent.functions[agent.function_count];
        *targets[i] = (struct function){
            .program = {.app = app, .spec = spec},
            .targets = targets,
            .number = agent.function_count++,
            .domain = domain,
        };
        if (!spec || !function_load(targets[i], &loader))
            return false;
    }
    return domain;
}

/* Once for each app, through its first function. */
static void find_outsiders(const struct function *function)
{
    const struct app *app = function->program.app;
    for (size_t target = app->function_count; target < app_target_count(app); target++) {
        const char *name = app_target_name(app, target);
        for (size_t i = 0; i < agent.function_count; i++)
            if (function_is_named(&agent.functions[i], name))
                function->targets[target] = &agent.functions[i];
        if (!function->targets[target])
            text_complain("%s calls %s, which is not on this node", app->name, name);
    }
}

static bool load_runtime(void)
{
    char *path = host_support_file("runtime.elf");
    const char *fault = elf_read(&loader.runtime, path);
    if (!fault && !inspect_runtime(&loader.runtime))
        fault = "it holds wrpkru outside the gate's own two";
    if (fault)
        text_complain("cannot load %s: %s; install SURE again", path, fault);
    free(path);
    return !fault;
}

static bool deploy_all(const struct app *apps, size_t count)
{
    size_t function_count = 0;
    for (size_t i = 0; i < count; i++)
        function_count += apps[i].function_count + 1; /* and its store */
    agent.domains = host_calloc(count, sizeof *agent.domains);
    agent.functions = host_calloc(function_count, sizeof *agent.functions);

    bool ok = load_runtime();
    for (size_t i = 0; ok && i < count; i++)
        ok = deploy(&apps[i]);
    for (struct function *f = agent.functions; ok && f < agent.functions + agent.function_count;
         f++)
        if (f == f->targets[0])
            find_outsiders(f);
    elf_free(&loader.runtime);
    return ok;
}

static bool open_listeners(const struct node_options *options)
{
    agent.public_listener = listen_on_network(options->listen_host, options->listen_port);
    return agent.public_listener >= 0 &&
           (agent.owner_listener = listen_in_folder(options->state, NODE_INVOKE_SOCKET)) >= 0 &&
           (agent.control_listener = listen_in_folder(options->state, NODE_CONTROL_SOCKET)) >= 0;
}

static void on_stop_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)watcher, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

static bool prepare_process(void)
{
    static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
    static ev_signal watchers[sizeof stop_signals / sizeof stop_signals[0]];

    /* The usual soft limit suits select(), not a server. The gateway inherits this. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);

    if (!ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV))
        return text_complain("cannot start an event loop");
    for (size_t i = 0; i < sizeof watchers / sizeof watchers[0]; i++) {
        ev_signal_init(&watchers[i], on_stop_signal, stop_signals[i]);
        ev_signal_start(EV_DEFAULT, &watchers[i]);
    }
    return true;
}

static void shut_down(int state)
{
    unlinkat(state, NODE_CONTROL_SOCKET, 0);
    unlinkat(state, NODE_INVOKE_SOCKET, 0);
    gateway_kill();
    for (struct function *f = agent.functions; f < agent.functions + agent.function_count; f++) {
        if (!f->instance)
            continue;
        instance_kill(f->instance, NULL);
        f->instance->member.poll(&f->instance->member);
        log_flush(&f->log);
    }
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    cpu_share_close();
}

int node_run(const struct node_options *options, const struct app *apps, size_t app_count)
{
    agent.outbound = &options->outbound;
    cpu_share_open();
    bool started = prepare_process() && deploy_all(apps, app_count) && open_listeners(options) &&
                   outlet_open() && gateway_start(&agent);
    if (started) {
        control_start(&agent);
        char *url = listen_url(agent.public_listener);
        printf("ready %s\n", url);
        fflush(stdout);
        free(url);
        ev_run(EV_DEFAULT, 0);
    }
    shut_down(options->state);
    outlet_close();
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}
