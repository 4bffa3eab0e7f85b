#include "html.h"

#include <stdarg.h>
#include <string.h>

static void flush(struct page *page)
{
    page->failed |= sure_append(page->message, page->buffer, page->used) != 0;
    page->used = 0;
}

static void put(struct page *page, const char *bytes, size_t size)
{
    if (size > sizeof page->buffer - page->used) {
        flush(page);
        page->failed |= sure_append(page->message, bytes, size) != 0;
        return;
    }
    memcpy(page->buffer + page->used, bytes, size);
    page->used += size;
}

static void put_escaped(struct page *page, const char *text)
{
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    for (;;) {
        size_t plain = strcspn(text, special);
        put(page, text, plain);
        if (!text[plain])
            return;
        const char *entity = entities[strchr(special, text[plain]) - special];
        put(page, entity, strlen(entity));
        text += plain + 1;
    }
}

static void put_number(struct page *page, unsigned number)
{
    if (number >= 10)
        put_number(page, number / 10);
    put(page, &"0123456789"[number % 10], 1);
}

void html_begin(struct page *page)
{
    page->message = sure_alloc(0);
    page->failed = false;
    page->used = 0;
}

void html(struct page *page, const char *template, ...)
{
    va_list arguments;
    va_start(arguments, template);
    for (const char *mark; (mark = strchr(template, '%')); template = mark + 2) {
        put(page, template, mark - template);
        if (mark[1] == 's')
            put_escaped(page, va_arg(arguments, const char *));
        else
            put_number(page, va_arg(arguments, unsigned));
    }
    put(page, template, strlen(template));
    va_end(arguments);
}

sure_msg *html_end(struct page *page)
{
    flush(page);
    if (page->failed ||
        sure_set_header(page->message, "Content-Type", "text/html; charset=utf-8") ||
        sure_set_header(page->message, "Cache-Control", "private, no-cache") ||
        sure_set_header(page->message, "Content-Security-Policy",
                        "default-src 'self'; frame-ancestors 'none'"))
        return NULL;
    return page->message;
}
