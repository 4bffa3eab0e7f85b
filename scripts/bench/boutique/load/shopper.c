#include "shopper.h"

#include "abi/head.h"

#include <strings.h>
#include <sys/param.h>

#define EXCERPT 2000 /* bytes of a wrong page */

static void send_request(struct shopper *shopper, const char *path, const char *form)
{
    static struct bytes head;
    head.size = 0;
    bytes_add_text(&head, *form ? "POST " : "GET ");
    bytes_add_text(&head, path);
    bytes_add_text(&head, " HTTP/1.1\r\nHost: localhost");
    for (size_t i = 0; i < MAX_COOKIES && shopper->cookies[i][0]; i++) {
        bytes_add_text(&head, i ? "; " : "\r\nCookie: ");
        bytes_add_text(&head, shopper->cookies[i]);
    }
    bytes_add_text(&head,
                   *form ? "\r\nContent-Type: application/x-www-form-urlencoded\r\n" : "\r\n");
    shopper->sent_at = loop_now();
    connection_send(&shopper->connection, &head, *form ? form : NULL, strlen(form), 0);
}

static void take_step(struct shopper *shopper)
{
    if (shopper->step == shopper->task.count) {
        task_pick(&shopper->task, shopper->random);
        shopper->step = 0;
    }
    const struct step *step = &shopper->task.steps[shopper->step];
    shopper->redirected = false;
    send_request(shopper, step->path, step->form);
}

static void keep_cookie(struct shopper *shopper, const char *text)
{
    size_t name_size = strcspn(text, "=") + 1, size = strcspn(text, ";");
    for (size_t i = 0; i < MAX_COOKIES && size < sizeof *shopper->cookies; i++) {
        char *cookie = shopper->cookies[i];
        if (!*cookie || !strncmp(cookie, text, name_size)) {
            *(char *)mempcpy(cookie, text, size) = 0;
            return;
        }
    }
    errx(1, "no room for the cookie %s", text);
}

/* Keeps the cookies. Returns where the reply redirects to, or NULL. */
static const char *read_headers(struct shopper *shopper, const struct parsed *reply)
{
    const char *location = NULL, *cursor = reply->headers, *end = cursor + reply->headers_size;
    for (struct head_field field; head_next(&cursor, end, &field);) {
        if (!strcasecmp(field.name, "Set-Cookie"))
            keep_cookie(shopper, field.value);
        else if (!strcasecmp(field.name, "Location"))
            location = field.value;
    }
    return reply->status == 302 || reply->status == 303 ? location : NULL;
}

static void check_page(const struct step *step, const struct parsed *reply)
{
    if (reply->status == 200 &&
        memmem(reply->body, reply->body_size, step->marker, strlen(step->marker)))
        return;
    errx(1, "%s %s should end in a 200 with %s, but gave this %d:\n%.*s",
         step->form[0] ? "POST" : "GET", step->path, step->marker, reply->status,
         (int)MIN(reply->body_size, EXCERPT), reply->body);
}

static void on_reply(struct connection *connection, const struct parsed *reply)
{
    struct shopper *shopper = (struct shopper *)connection;
    const struct step *step = &shopper->task.steps[shopper->step];
    const char *location = read_headers(shopper, reply);
    bool follow = location && step->form[0] && !shopper->redirected;
    if (!follow)
        check_page(step, reply);
    shopper->replies++;
    if (!shopper->answered(shopper))
        return;
    if (follow) {
        shopper->redirected = true;
        send_request(shopper, location, "");
    } else {
        shopper->step++;
        take_step(shopper);
    }
}

static void on_end(struct connection *connection)
{
    (void)connection;
    errx(1, "the shop refused or closed a connection");
}

void shopper_start(struct shopper *shopper, uint16_t port, uint64_t seed)
{
    /* Spread over all bits, or neighbouring seeds would begin alike. */
    uint64_t spread = seed * 0x9e3779b97f4a7c15UL >> 16;
    memcpy(shopper->random, &spread, sizeof shopper->random);
    shopper->connection.received = on_reply;
    shopper->connection.ended = on_end;
    connection_dial(&shopper->connection, port);
    task_index(&shopper->task, shopper->random);
    take_step(shopper);
}
