#include "tasks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PICK(array, random) ((array)[nrand48(random) % COUNT(array)])

#define INDEX_MARKER "<h2>All products</h2>"
#define CART_MARKER "<h1>Your cart"
#define ORDER_MARKER "<h1>Your order is complete"
/* The first is only on a product's own page, and the second only in a cart that holds it. */
#define PRODUCT_MARKER "name=product_id value=\"%s\""
#define IN_CART_MARKER "<td><a href=\"/product/%s\""

static const char *const products[] = {"0PUK6V6EV0", "1YMWWN1N4O", "2ZYFJ3GM2N",
                                       "66VCHSJNUP", "6E92ZMYYFZ", "9SIQT8TOJO",
                                       "L9ECAV7KIM", "LS4PSXUNUM", "OLJCESPC7Z"};
static const char *const currencies[] = {"EUR", "USD", "JPY", "CAD", "GBP", "TRY"};

static struct step *add_step(struct task *task, const char *path, const char *marker)
{
    struct step *step = &task->steps[task->count++];
    *(char *)mempcpy(step->path, path, strlen(path)) = 0;
    *(char *)mempcpy(step->marker, marker, strlen(marker)) = 0;
    step->form[0] = 0;
    return step;
}

static void view(struct task *task, const char *product)
{
    struct step *step = add_step(task, "", "");
    snprintf(step->path, sizeof step->path, "/product/%s", product);
    snprintf(step->marker, sizeof step->marker, PRODUCT_MARKER, product);
}

void task_index(struct task *task, dice random)
{
    (void)random;
    add_step(task, "/", INDEX_MARKER);
}

static void set_currency(struct task *task, dice random)
{
    struct step *step = add_step(task, "/setCurrency", INDEX_MARKER);
    snprintf(step->form, sizeof step->form, "currency_code=%s", PICK(currencies, random));
}

static void browse(struct task *task, dice random)
{
    view(task, PICK(products, random));
}

static void add_to_cart(struct task *task, dice random)
{
    const char *product = PICK(products, random);
    view(task, product);
    struct step *step = add_step(task, "/cart", "");
    snprintf(step->form, sizeof step->form, "product_id=%s&quantity=%ld", product,
             1 + nrand48(random) % 10);
    snprintf(step->marker, sizeof step->marker, IN_CART_MARKER, product);
}

static void view_cart(struct task *task, dice random)
{
    (void)random;
    add_step(task, "/cart", CART_MARKER);
}

static int next_year(void)
{
    struct tm today;
    return gmtime_r(&(time_t){time(NULL)}, &today)->tm_year + 1901;
}

static void check_out(struct task *task, dice random)
{
    add_to_cart(task, random);
    struct step *step = add_step(task, "/cart/checkout", ORDER_MARKER);
    snprintf(step->form, sizeof step->form,
             "email=shopper%%40example.com&street_address=12+Harbour+Road&zip_code=94043"
             "&city=Springfield&state=CA&country=United+States"
             "&credit_card_number=4111111111111111&credit_card_expiration_month=%ld"
             "&credit_card_expiration_year=%d&credit_card_cvv=123",
             1 + nrand48(random) % 12, next_year());
}

static const struct {
    void (*plan)(struct task *task, dice random);
    long weight;
} mix[] = {
    {task_index, 1},  {set_currency, 2}, {browse, 10},
    {add_to_cart, 2}, {view_cart, 3},    {check_out, 1},
};

void task_pick(struct task *task, dice random)
{
    long total = 0;
    for (size_t i = 0; i < COUNT(mix); i++)
        total += mix[i].weight;
    size_t chosen = 0;
    for (long left = nrand48(random) % total; (left -= mix[chosen].weight) >= 0;)
        chosen++;
    task->count = 0;
    mix[chosen].plan(task, random);
}
