/* libcoap, loaded only by a node that has --coap or --coaps. */
#pragma once

#include <coap3/coap.h>
#include <stdbool.h>

#define LIBCOAP_FUNCTIONS(EACH)              \
    EACH(startup)                            \
    EACH(set_log_level)                      \
    EACH(new_context)                        \
    EACH(new_endpoint)                       \
    EACH(context_get_coap_fd)                \
    EACH(context_set_psk2)                   \
    EACH(context_set_max_idle_sessions)      \
    EACH(context_set_max_handshake_sessions) \
    EACH(register_event_handler)             \
    EACH(register_request_handler)           \
    EACH(resource_init)                      \
    EACH(resource_unknown_init)              \
    EACH(add_resource)                       \
    EACH(io_do_epoll)                        \
    EACH(session_disconnected)               \
    EACH(session_get_addr_remote)            \
    EACH(session_get_app_data)               \
    EACH(session_get_proto)                  \
    EACH(session_get_state)                  \
    EACH(session_get_tls)                    \
    EACH(session_max_pdu_size)               \
    EACH(session_set_app_data)               \
    EACH(session_set_nstart)                 \
    EACH(new_message_id)                     \
    EACH(send)                               \
    EACH(pdu_init)                           \
    EACH(delete_pdu)                         \
    EACH(pdu_get_code)                       \
    EACH(pdu_get_mid)                        \
    EACH(pdu_get_token)                      \
    EACH(pdu_get_type)                       \
    EACH(pdu_set_type)                       \
    EACH(add_token)                          \
    EACH(add_option)                         \
    EACH(add_data)                           \
    EACH(get_data)                           \
    EACH(check_option)                       \
    EACH(option_iterator_init)               \
    EACH(option_next)                        \
    EACH(opt_length)                         \
    EACH(opt_value)                          \
    EACH(decode_var_bytes8)                  \
    EACH(encode_var_safe8)

#define LIBCOAP_MEMBER(name) __typeof__(coap_##name) *(name);

extern struct libcoap {
    LIBCOAP_FUNCTIONS(LIBCOAP_MEMBER)
} libcoap;

/* Says on standard error why it failed. */
bool libcoap_load(void);
