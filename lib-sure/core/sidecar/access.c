/* Lets through only what the manifest allows: whom to call, how much to send, how many hops. */
#include "core/sidecar/sidecar.h"

static int check(const struct sidecar *sidecar, const struct sidecar_passage *passage)
{
    const struct sure_start *policy = sidecar->policy;
    bool calling = passage->point == SIDECAR_CALL_OUT;
    uint32_t callee = calling ? passage->target : policy->self;

    if (callee >= policy->target_count)
        return -ENOENT;
    if (calling && policy->targets[callee].refusal)
        return policy->targets[callee].refusal;
    if (passage->message->body_size > policy->targets[callee].max_body)
        return -EMSGSIZE;
    return passage->message->hops > CONFIG_SURE_HOP_LIMIT ? -ELOOP : 0;
}

SIDECAR_FILTER(access, .check = check);
