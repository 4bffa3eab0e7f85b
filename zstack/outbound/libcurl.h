/*
 * libcurl, loaded only by a node that has a `url:`. With its thirty-odd libraries it would cost
 * every other gateway milliseconds and megabytes.
 */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

#define LIBCURL_FUNCTIONS(EACH) \
    EACH(global_init)           \
    EACH(easy_init)             \
    EACH(easy_setopt)           \
    EACH(easy_getinfo)          \
    EACH(easy_strerror)         \
    EACH(easy_cleanup)          \
    EACH(multi_init)            \
    EACH(multi_setopt)          \
    EACH(multi_add_handle)      \
    EACH(multi_remove_handle)   \
    EACH(multi_assign)          \
    EACH(multi_socket_action)   \
    EACH(multi_info_read)       \
    EACH(multi_cleanup)         \
    EACH(slist_append)          \
    EACH(slist_free_all)

#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *(name);

extern struct libcurl {
    LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
} libcurl;

/* Only the first call tries, and says on standard error why it failed. */
bool libcurl_load(void);
