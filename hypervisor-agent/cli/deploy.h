#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Builds an app and has the node switch to it. One that is `passing` is the node's to announce. */
bool deploy_folder(const char *folder, bool passing);
/* Takes the node's answer to a deploy over, and says what it means. Returns whether there is one.
 */
bool deploy_announce(json_t *result);
