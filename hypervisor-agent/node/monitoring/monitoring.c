#include "node/monitoring/monitoring.h"

#include "app/text.h"
#include "node/agent.h"
#include "node/gateway/stack.h"
#include "node/monitoring/journal.h"
#include "node/monitoring/otlp.h"
#include "node/monitoring/survey.h"

#include <stdlib.h>

static bool open_metrics(const char *host, const char *port)
{
    int listener = listen_on_network("--metrics", host, port);
    if (listener < 0 || !stack_check_apart("--metrics", listener) || !metrics_serve(listener))
        return false;
    char *url = listen_url("http", listener);
    text_complain("metrics are at %s/metrics", url);
    free(url);
    return true;
}

bool monitoring_open(const struct node_monitoring *options)
{
    return journal_pipe() >= 0 && otlp_open(options->otlp) &&
           (!options->metrics_host || open_metrics(options->metrics_host, options->metrics_port));
}

void monitoring_close(void)
{
    otlp_close();
}
