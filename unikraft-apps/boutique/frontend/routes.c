/* The front end: finds a request's handler, and turns a failure into a page. */
#include "layout.h"
#include "pages.h"

#include <string.h>

/* A path that ends in '*' is a prefix. */
static const struct route {
    const char *path;
    sure_msg *(*get)(struct visit *visit);
    sure_msg *(*post)(struct visit *visit);
} routes[] = {
    {"/product/*", show_product, NULL},
    {"/cart", show_cart, add_to_cart},
    {"/setCurrency", NULL, set_currency},
    {"/", show_home, NULL},
    {"/cart/checkout", NULL, place_order},
    {"/cart/empty", NULL, empty_cart},
    {"/logout", log_out, NULL},
    {"/static/*", send_asset, NULL},
};

static const struct route *find_route(const char *path)
{
    for (const struct route *route = routes; route < routes + COUNT(routes); route++) {
        size_t length = strcspn(route->path, "*");
        if (strncmp(path, route->path, length) == 0 && (route->path[length] || !path[length]))
            return route;
    }
    return NULL;
}

static sure_msg *wrong_method(struct visit *visit, const struct route *route)
{
    const char *allowed = !route->post ? "GET, HEAD" : route->get ? "GET, HEAD, POST" : "POST";
    complain(&visit->problem, 405, "This address takes only %s.", allowed);
    sure_msg *reply = problem_page(visit);
    sure_set_header(reply, "Allow", allowed);
    return reply;
}

static sure_msg *dispatch(struct visit *visit)
{
    const char *method = sure_method(visit->request);
    const struct route *route = find_route(sure_path(visit->request));
    if (!route) {
        complain(&visit->problem, 404, "There is no page at this address.");
        return NULL;
    }
    if (route->get && (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0))
        return route->get(visit);
    if (route->post && strcmp(method, "POST") == 0)
        return route->post(visit);
    return wrong_method(visit, route);
}

sure_msg *sure_handle(sure_msg *request)
{
    struct visit visit;
    if (!visit_begin(&visit, request))
        return NULL;
    sure_msg *reply = dispatch(&visit);
    if (!reply && visit.problem.status)
        reply = problem_page(&visit);
    return visit_end(&visit, reply);
}
