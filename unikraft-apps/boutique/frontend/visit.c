#include "visit.h"

#include "../common/token.h"
#include "form.h"

#include <stdio.h>
#include <string.h>

#define SESSION_COOKIE "session"
#define CURRENCY_COOKIE "currency"

enum { COOKIE_SECONDS = 30 * 24 * 60 * 60 };

/* True if the cookie is there, and its value fills exactly `size` bytes with a NUL. */
static bool get_cookie(const char *cookies, const char *name, char *value, size_t size)
{
    size_t name_length = strlen(name);
    while (cookies && *cookies) {
        size_t length = strcspn(cookies, ";");
        if (length == name_length + size && strncmp(cookies, name, name_length) == 0 &&
            cookies[name_length] == '=') {
            memcpy(value, cookies + name_length + 1, size - 1);
            value[size - 1] = 0;
            return true;
        }
        cookies += length + strspn(cookies + length, "; ");
    }
    return false;
}

static sure_msg *with_cookie(sure_msg *reply, const char *name, const char *value, int seconds)
{
    char cookie[128];
    snprintf(cookie, sizeof cookie, "%s=%s; Path=/; Max-Age=%d; HttpOnly; SameSite=Lax", name,
             value, seconds);
    return sure_add_header(reply, "Set-Cookie", cookie) ? NULL : reply;
}

bool visit_begin(struct visit *visit, sure_msg *request)
{
    *visit = (struct visit){.request = request};
    const char *cookies = sure_header(request, "Cookie");
    char code[CODE_SIZE];
    if (get_cookie(cookies, CURRENCY_COOKIE, code, sizeof code))
        visit->currency = currency_find(code);
    if (!visit->currency)
        visit->currency = &all_currencies[0];
    visit->new_session = !get_cookie(cookies, SESSION_COOKIE, visit->session, SESSION_SIZE) ||
                         strspn(visit->session, TOKEN_ALPHABET) != SESSION_SIZE - 1;
    return !visit->new_session || token_make(visit->session, SESSION_SIZE);
}

sure_msg *visit_end(const struct visit *visit, sure_msg *reply)
{
    return visit->new_session ? with_cookie(reply, SESSION_COOKIE, visit->session, COOKIE_SECONDS)
                              : reply;
}

sure_msg *redirect(const char *path)
{
    sure_msg *reply = sure_alloc(0);
    return sure_set_status(reply, 303) || sure_set_header(reply, "Location", path) ? NULL : reply;
}

/* Anything else might lead to another site. */
static bool is_shop_page(const char *path)
{
    static const char product[] = "/product/";
    if (strncmp(path, product, strlen(product)) != 0)
        return strcmp(path, "/cart") == 0;
    const char *id = path + strlen(product);
    return strlen(id) < ID_SIZE && !id[strspn(id, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")];
}

sure_msg *set_currency(struct visit *visit)
{
    char code[16];
    if (!FORM_TEXT(visit, "currency_code", "currency", code))
        return NULL;
    if (!currency_find(code)) {
        complain(&visit->problem, 400, "We do not take the currency “%s”.", code);
        return NULL;
    }
    const char *back = sure_form(visit->request, "back");
    sure_msg *reply = redirect(back && is_shop_page(back) ? back : "/");
    return with_cookie(reply, CURRENCY_COOKIE, code, COOKIE_SECONDS);
}

sure_msg *log_out(struct visit *visit)
{
    visit->new_session = false;
    return with_cookie(with_cookie(redirect("/"), SESSION_COOKIE, "", 0), CURRENCY_COOKIE, "", 0);
}
