#include "app/batch.h"

#include "host/host.h"

#include <search.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* Not a link, since the user may change one of two images. What is missing gets named later. */
static void copy(const char *from, const char *to)
{
    struct stat status;
    int in = open(from, JOB_OPEN_WARILY);
    if (in < 0)
        return;
    int out = !fstat(in, &status) && S_ISREG(status.st_mode) && status.st_size <= JOB_MAX_PRODUCT
                  ? open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & ACCESSPERMS)
                  : -1;
    if (out >= 0 && sendfile(out, in, NULL, status.st_size) != status.st_size)
        unlink(to);
    if (out >= 0)
        close(out);
    close(in);
}

static void leave(void *plan)
{
    (void)plan;
}

static void make_plan(struct batch *batch, struct inputs *inputs, struct job *job,
                      struct batch_plan *plan)
{
    if (!job->product || !cache_find_key(batch->cache, job, &plan->key))
        return;
    plan->maker = job;
    struct batch_plan **first = tsearch(plan, &batch->makers, digest_compare);
    if (first)
        plan->maker = (*first)->maker;
    job->is_spared = plan->maker != job || cache_fetch(batch->cache, inputs, job, &plan->key);
}

bool batch_start_early(struct batch *batch, struct job *job)
{
    batch->early.job = job;
    inputs_open(&batch->early.inputs, batch->sandbox);
    make_plan(batch, &batch->early.inputs, job, &batch->early.plan);
    inputs_start_jobs(&batch->early.inputs);
    return job->is_spared || jobs_start_early(job, batch->sandbox);
}

void batch_end(struct batch *batch)
{
    tdestroy(batch->makers, leave);
    batch->makers = NULL;
    inputs_close(&batch->early.inputs);
    batch->early = (typeof(batch->early)){0};
}

static void make_plans(struct batch *batch, struct inputs *inputs, struct job *jobs,
                       struct batch_plan *plans, size_t count)
{
    size_t needed = 0;
    for (size_t i = 0; i < count; i++) {
        if (&jobs[i] == batch->early.job) {
            plans[i] = batch->early.plan;
            continue;
        }
        make_plan(batch, inputs, &jobs[i], &plans[i]);
        if (!jobs[i].is_spared && !needed++) /* while the rest are looked at */
            jobs_get_ready(&jobs[i], batch->sandbox);
    }
}

bool batch_run(struct batch *batch, struct job *jobs, size_t count)
{
    struct batch_plan *plans = host_calloc(count, sizeof *plans);
    struct inputs inputs;
    inputs_open(&inputs, batch->sandbox);
    make_plans(batch, &inputs, jobs, plans, count);
    inputs_start_jobs(&inputs);
    bool ok = jobs_run(jobs, count, batch->sandbox);
    for (size_t i = 0; i < count; i++) {
        const struct job *maker = plans[i].maker;
        struct inputs *its_inputs = &jobs[i] == batch->early.job ? &batch->early.inputs : &inputs;
        if (maker && jobs[i].succeeded)
            cache_keep(batch->cache, its_inputs, &jobs[i], &plans[i].key);
        if (ok && maker && maker != &jobs[i])
            copy(maker->is_at_home ? maker->home : maker->product, jobs[i].product);
    }
    inputs_close(&inputs);
    batch_end(batch);
    free(plans);
    return ok;
}
