/*
 * What the functions say to each other: one fixed struct per message, with NUL-ended strings.
 * A reply with a status other than 200 holds a sentence for the customer instead.
 */
#ifndef BOUTIQUE_PROTOCOL_H
#define BOUTIQUE_PROTOCOL_H

#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    MAX_PRODUCTS = 12,
    MAX_CURRENCIES = 8,
    MAX_RECOMMENDED = 4,
    MAX_QUANTITY = 9999,    /* of one product in one cart */
    MAX_PRICE = 1000000000, /* keeps every product and sum inside 64 bits */
    ID_SIZE = 12,
    NAME_SIZE = 36,
    CATEGORY_SIZE = 16,
    CODE_SIZE = 4,
    SESSION_SIZE = 33,
    REFERENCE_SIZE = 17,
};

/* Money is a count of a currency's smallest unit: cents, or whole yen. */
typedef uint64_t money;

struct items {
    uint32_t count;
    struct item {
        char id[ID_SIZE];
        uint32_t quantity;
    } at[MAX_PRODUCTS];
};

struct product {
    char id[ID_SIZE];
    char name[NAME_SIZE];
    money usd;
};

struct products {
    uint32_t count;
    struct product at[MAX_PRODUCTS];
};

struct details {
    struct product product;
    char category[CATEGORY_SIZE];
    char description[200];
};

/* LIST and FIND give products, and DESCRIBE gives the details of the first item. */
enum { CATALOG_LIST, CATALOG_FIND, CATALOG_DESCRIBE };
struct catalog_request {
    uint32_t operation;
    struct items items;
};

struct prices {
    uint32_t count;
    money at[MAX_PRODUCTS];
};

struct currencies {
    uint32_t count;
    char at[MAX_CURRENCIES][CODE_SIZE];
};

/* LIST gives currencies, and CONVERT gives prices. */
enum { CURRENCY_LIST, CURRENCY_CONVERT };
struct currency_request {
    uint32_t operation;
    char to[CODE_SIZE];
    struct prices usd;
};

/*
 * Each gives the items that the cart then holds; FIND only those that were named.
 * TAKE empties a cart if it holds exactly `items`, so only one checkout can win it.
 */
enum { CART_GET, CART_FIND, CART_ADD, CART_EMPTY, CART_TAKE };
struct cart_request {
    uint32_t operation;
    char session[SESSION_SIZE];
    struct items items;
};

struct address {
    char street[128];
    char zip[16];
    char city[64];
    char state[64];
    char country[64];
};

/* QUOTE gives one price in dollars, and SHIP gives a reference to track. */
enum { SHIPPING_QUOTE, SHIPPING_SHIP };
struct shipping_request {
    uint32_t operation;
    struct items items;
    struct address address;
};

struct reference {
    char text[REFERENCE_SIZE];
};

struct card {
    char number[40];
    char cvv[8];
    uint32_t month;
    uint32_t year;
};

/* Gives the transaction's reference. */
struct payment_request {
    struct card card;
    char currency[CODE_SIZE];
    money amount;
};

struct customer {
    char email[256];
    struct address address;
};

struct bill {
    char currency[CODE_SIZE];
    uint32_t count;
    struct line {
        struct item item;
        char name[NAME_SIZE];
        money each;
        money total;
    } lines[MAX_PRODUCTS];
    money shipping;
    money total;
};

/* Gives an order. */
struct checkout_request {
    char session[SESSION_SIZE];
    char currency[CODE_SIZE];
    struct customer customer;
    struct card card;
};

/* Also the email's request, which gives back the order's id. */
struct order {
    struct reference id;
    struct reference transaction;
    struct reference tracking; /* empty if shipping could not be reached */
    struct customer customer;
    struct bill bill;
};

/* The reply to the items that the customer has or is looking at. */
struct recommended {
    uint32_t count;
    struct product at[MAX_RECOMMENDED];
};

/* Gives an ad: for that category if there is one. */
struct ad_request {
    char category[CATEGORY_SIZE];
};

struct ad {
    char id[ID_SIZE];
    char text[100];
};

#endif
