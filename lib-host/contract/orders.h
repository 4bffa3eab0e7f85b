/*
 * What the agent and the gateway tell each other. It goes over a channel, not through a pool,
 * because the gateway serves every domain and a guest must not be able to give it orders.
 */
#pragma once

#include "abi/wire.h"
#include "contract/address.h"
#include "contract/board.h"
#include "contract/service_kind.h"
#include "contract/stack_settings.h"
#include "host/clock.h"

#include <netinet/in.h>

/* These follow enum sure_control_kind, whose messages pass here too. A seat's first LINK_UP brings
 * its doorbell. */
enum gateway_order_kind {
    GATEWAY_DOMAIN = 100, /* with the pool and the gateway's doorbell in it */
    GATEWAY_DOMAIN_END,   /* its instances and services have all ended */
    GATEWAY_SERVICE,      /* a new one, or new limits for one */
    GATEWAY_SERVICE_END,  /* nothing will use it again */
    GATEWAY_ROUTE,        /* these five stage what the next GATEWAY_APP puts in place */
    GATEWAY_HOST,
    GATEWAY_SUBSCRIPTION, /* these have a filter, or the secret, as their path */
    GATEWAY_EXPORT_IN,
    GATEWAY_EXPORT_SECRET,
    GATEWAY_APP,
    GATEWAY_DEFAULT_APP,
    GATEWAY_TRIGGER,       /* a service's schedule has come round */
    GATEWAY_LISTEN_PUBLIC, /* with the socket */
    GATEWAY_LISTEN_COAP,
    GATEWAY_LISTEN_COAPS,
    GATEWAY_LISTEN_OWNER,
    GATEWAY_LISTEN_TLS,
    GATEWAY_LISTEN_MQTT, /* these two with the state folder too */
    GATEWAY_LISTEN_MQTTS,
    GATEWAY_CERTIFICATE, /* with a file for tls_update_certificate */
    GATEWAY_CLUSTER,     /* with its key in a file, and the socket for peers */
    GATEWAY_PEER,
    GATEWAY_PLACE,
    GATEWAY_ASK_PEER, /* with a socket that brings a command for its agent, and takes the answer */
    GATEWAY_BOARD,
    GATEWAY_OUTBOUND_RANGE,
    GATEWAY_OUTBOUND_AUTHORITIES, /* with the file */
    GATEWAY_FINISH,               /* it exits once no request is open */
    GATEWAY_STACK, /* before any listener; perhaps with a pipe, which gets a byte once it is up */
    GATEWAY_THREADS,
};

/* In the node's state folder. node/node.h has the socket's protocol. */
#define NODE_CONTROL_SOCKET "control.sock"
#define MQTT_RETAINED_FOLDER "retained" /* with a file for each app */

#define GATEWAY_MAX_EXPORT SURE_MIB /* the body of an event for subscribers outside */
#define GATEWAY_MAX_THREADS 16      /* the loop's included */
#define GATEWAY_KEY_SIZE 32
#define GATEWAY_MAX_PLACES 64

/* Domains and services have numbers that are never used again. A target is a service. */
struct gateway_order {
    uint32_t kind;
    uint32_t domain;
    union {
        struct sure_control control;
        struct {
            uint32_t id, seat;
        } member;
        struct address_range range;
        struct stack_settings stack;
        uint32_t threads; /* for crew_start */
        struct gateway_cluster {
            char name[SURE_MAX_NAME + 1];
            bool encrypts;
            char control[SURE_MAX_ROUTE + 1]; /* the folder of the agent's control socket */
        } cluster;
        struct gateway_peer {
            uint32_t number;
            char name[SURE_MAX_NAME + 1];
            char address[INET6_ADDRSTRLEN]; /* empty once it has left */
            uint16_t port;
        } peer;
        /* A service's name in the cluster, and the peers that its requests go to; none for here. */
        struct gateway_place {
            uint32_t service;
            uint64_t version; /* 0 for the one that is live */
            uint32_t peer_count, peers[GATEWAY_MAX_PLACES];
        } place;
        struct board_order board;
        struct gateway_route {
            uint32_t service;
            char name[SURE_MAX_HOST + 1]; /* of a function, a host or an app */
            char path[SURE_MAX_ROUTE + 1];
        } route;
        struct gateway_service {
            uint32_t number;
            uint64_t timeout, max_body;
            char app[SURE_MAX_NAME + 1], function[SURE_MAX_NAME + 1];
            enum service_kind kind;
            uint32_t concurrency;
            bool sends_structured;
            struct board_service watch;
            char address[SURE_MAX_ROUTE + 1]; /* of a built-in one: its file or its URL */
        } service;
    };
};

/* The gateway keeps one in so many of its descriptors for doorbells, and is sent no more. */
#define GATEWAY_DOORBELL_SHARE 4

/* From the gateway. */
struct gateway_report {
    uint32_t kind;
    uint32_t domain;
    struct sure_control control;
};
