/* What `sure doctor` tries. Where a node has a probe of its own, a check runs that. */
#pragma once

#include <stdbool.h>

enum doctor_need {
    DOCTOR_OPTIONAL,
    DOCTOR_REQUIRED,   /* by `sure up` */
    DOCTOR_ONE_OF_VMMS /* `sure up` needs one of these */
};

struct doctor_check {
    const char *name;
    enum doctor_need need;
    /*
     * Runs in a process of its own, with an empty folder. It says on standard output what it finds,
     * and on standard error how to get what is missing.
     */
    bool (*run)(const char *scratch);
};

/* The last has no name. */
extern const struct doctor_check doctor_checks[];
