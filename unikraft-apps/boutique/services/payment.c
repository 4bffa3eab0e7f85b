/* Checks a card and logs the charge. No money moves. */
#include "../common/messages.h"
#include "../common/money.h"
#include "../common/token.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

/* Dashes and spaces are ignored. */
static bool number_valid(const char *number)
{
    unsigned digits = 0, luhn_sum = 0;
    for (size_t i = strlen(number); i--;) {
        if (number[i] == '-' || number[i] == ' ')
            continue;
        if (number[i] < '0' || number[i] > '9')
            return false;
        unsigned value = (unsigned)(number[i] - '0') << (digits++ % 2);
        luhn_sum += value / 10 + value % 10;
    }
    return digits >= 12 && digits <= 19 && luhn_sum && luhn_sum % 10 == 0;
}

static bool cvv_valid(const char *cvv)
{
    size_t digits = strspn(cvv, "0123456789");
    return !cvv[digits] && (digits == 3 || digits == 4);
}

/* A card is good to the end of its month. */
static bool expired(const struct card *card)
{
    time_t now = time(NULL);
    struct tm today;
    gmtime_r(&now, &today);
    return (int)(card->year * 12 + card->month) < (today.tm_year + 1900) * 12 + today.tm_mon + 1;
}

sure_msg *sure_handle(sure_msg *request)
{
    struct payment_request asked;
    if (!UNPACK(request, &asked))
        return refuse_malformed();
    const struct currency *currency = currency_find(asked.currency);
    if (!currency)
        return refuse_malformed();
    if (!number_valid(asked.card.number))
        return refuse(400, "That card number is not valid.");
    if (!cvv_valid(asked.card.cvv))
        return refuse(400, "The security code must have 3 or 4 digits.");
    if (expired(&asked.card))
        return refuse(400, "That card has expired.");

    struct reference transaction;
    if (!token_make(transaction.text, sizeof transaction.text))
        return refuse(503, "We cannot take payments right now.");
    printf("charged %s as %s\n", money_format(asked.amount, currency).text, transaction.text);
    return PACK(&transaction);
}
