/* Lets through only what the manifest allows: whom to call or publish to, how much to send, how
 * many hops. */
#include "abi/topic.h"
#include "core/sidecar/sidecar.h"

static int refusal_of(const struct sidecar *sidecar, const struct sidecar_passage *passage)
{
    if (!passage->topic)
        return sidecar->policy->targets[passage->target].refusal;
    const char *table = sidecar->subscribers;
    for (int target; (target = topic_next_subscriber(&table, passage->topic)) >= 0;)
        if ((uint32_t)target == passage->target)
            return 0;
    return -EACCES;
}

static int check(const struct sidecar *sidecar, const struct sidecar_passage *passage)
{
    const struct sure_start *policy = sidecar->policy;
    bool calling = passage->point == SIDECAR_CALL_OUT;
    uint32_t callee = calling ? passage->target : policy->self;

    if (callee >= policy->target_count)
        return -ENOENT;
    int refusal = calling ? refusal_of(sidecar, passage) : 0;
    if (refusal)
        return refusal;
    if (passage->message->body_size > policy->targets[callee].max_body)
        return -EMSGSIZE;
    return passage->message->hops > CONFIG_SURE_HOP_LIMIT ? -ELOOP : 0;
}

SIDECAR_FILTER(access, .check = check);
