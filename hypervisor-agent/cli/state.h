/* The state folder: a node's images and sockets. All that fail have said why on standard error. */
#pragma once

#include "app/app.h"

#include <stdbool.h>

extern const char *state_option; /* --state */

/* NULL if nothing names one. */
const char *state_path_if_any(void);

/* Ends the process instead. */
const char *state_path(void);
/* Creates the folder. NULL on failure. */
const char *state_full_path(void);
/* Creates the folder and takes it for this process's node. Returns it open, or -1. */
int state_lock(void);

/* Creates the folder, and builds the app's images in it. */
bool state_build(struct app *app);
/* Until this, or the next build, no other command replaces those images. */
void state_end_build(void);

/* Opens the folder for a client of its node, and creates nothing. Returns -1 on failure. */
int state_open(void);

/* Explains an errno from connecting to one of the node's sockets. Returns false. */
bool state_fail_to_connect(int error);
