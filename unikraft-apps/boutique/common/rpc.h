/* Typed calls, made side by side, whose first failure becomes a sentence for the customer. */
#ifndef BOUTIQUE_RPC_H
#define BOUTIQUE_RPC_H

#include "messages.h"

struct problem {
    int status;
    bool in_doubt; /* the callee may have done its work all the same */
    char sentence[200];
};

/* Fills in the problem and returns false. */
bool complain(struct problem *problem, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

struct rpc {
    const char *function;
    sure_msg *request;
    void *reply;
    const struct shape *shape;
    bool optional; /* if it fails, its reply is all zeros and the rest go on */
};

#define RPC(function, request, reply) \
    ((struct rpc){function, PACK(request), reply, SHAPE_OF(reply), false})
#define OPTIONAL_RPC(function, request, reply) \
    ((struct rpc){function, PACK(request), reply, SHAPE_OF(reply), true})

enum { MAX_RPCS = 6 };

/* CALL(problem, RPC(...), ...) is true once every reply is in place. */
#define CALL(problem, ...) rpc_all(problem, (struct rpc[MAX_RPCS]){__VA_ARGS__})
/* From one to MAX_RPCS; an entry without a function ends the list. */
bool rpc_all(struct problem *problem, const struct rpc *rpcs);

struct rpc cart_rpc(uint32_t operation, const char *session, const struct items *items,
                    struct items *reply);
struct rpc convert_rpc(const struct prices *usd, const char *currency, struct prices *reply);
struct prices prices_of(const struct products *products);

#endif
