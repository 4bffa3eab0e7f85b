/* Writes a page from templates. Text can get in only through %s, which escapes it. */
#ifndef BOUTIQUE_HTML_H
#define BOUTIQUE_HTML_H

#include <stdbool.h>
#include <sure.h>

/* Small pieces gather in the buffer, so that most pages reach their message in one append. */
struct page {
    sure_msg *message;
    bool failed;
    size_t used;
    char buffer[8192];
};

void html_begin(struct page *page);
/* A template knows only %s and %u. */
void html(struct page *page, const char *template, ...) __attribute__((format(printf, 2, 3)));
/* The reply, or NULL if there was no room for it. */
sure_msg *html_end(struct page *page);

#endif
